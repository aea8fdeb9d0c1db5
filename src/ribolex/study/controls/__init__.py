"""Ways to set controls beside positives, each of which makes a study."""
