"""The atlas: one network for many CLIP experiments. docs/methods/atlas.md describes it."""
