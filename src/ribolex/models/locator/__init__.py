"""The default model: a small network that judges a bag of positions, and its fast scanner."""
