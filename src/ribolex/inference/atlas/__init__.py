"""Building an atlas, and putting it to work."""
