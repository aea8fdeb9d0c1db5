"""The network's sizes, apart from PyTorch: scanning loads a model without importing it."""

POOL = 4
"""Letters averaged into one cell. A frame can lie on the cells in this many phases."""
FILTER_WIDTH = 9
DILATIONS = (1, 2, 4)
HEADS = 4
WORD = 7
"""Letters in the words of the bag-of-words term."""
CENTRAL_PAIRS = 11
"""Dinucleotides around the frame's middle that each have weights of their own."""
PAIR_CODES = 4**2 + 1

LEAST_WIDTH = 16
MOST_WIDTH = 2048


def cell_count(width: int) -> int:
    """How many cells hold a frame in any phase."""
    return -(-(width + POOL - 1) // POOL)


def weight_shapes(width: int, channels: int) -> dict[str, tuple[int, ...]]:
    """Every array of a network, by name."""
    shapes: dict[str, tuple[int, ...]] = {
        "filters": (channels, 4, 1, FILTER_WIDTH),
        "thresholds": (channels,),
        "heads": (2 * HEADS + 1, channels),
        "prior": (HEADS, cell_count(width)),
        "words": (4**WORD + 1,),
        "pairs": (CENTRAL_PAIRS * PAIR_CODES,),
        "word_pace": (1,),
        "intercepts": (2,),
    }
    for layer in range(len(DILATIONS) + 1):
        shapes |= {f"{name}{layer}": (channels,) for name in ("gain", "shift", "mean", "variance")}
        if layer:
            shapes[f"block{layer}"] = (channels, channels, 1, 3)
    return shapes
