"""Cross-fitting, calibration, sites and variant effects, for any model."""
