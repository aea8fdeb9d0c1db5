"""The matrices of a `scaffolds.json`."""

import json
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from ribolex.core.alphabet import RNA
from ribolex.core.errors import InputError
from ribolex.core.motif import Pwm
from ribolex.io.motifs import MAX_WIDTH
from ribolex.io.text import Source


def is_scaffold_file(source: Source) -> bool:
    return source.head().lstrip().startswith(b"{")


def read_scaffold_motifs(source: Source, *, above: float) -> list[Pwm]:
    """See `scaffold_motifs`."""
    try:
        scaffolds = json.loads(source.read_text())["scaffolds"]
        listed = [(s["weight"], [motif["matrix"] for motif in s["motifs"]]) for s in scaffolds]
        return scaffold_motifs(listed, above=above)
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        raise InputError(
            f"{source}: this is not a whole scaffolds.json, as `discover --model scaffolds` writes."
        ) from None


def scaffold_motifs(
    scaffolds: Iterable[tuple[float, Iterable[ArrayLike]]], *, above: float
) -> list[Pwm]:
    """The matrices of the scaffolds whose weight is `above` this, named as `scaffold3.2`."""
    return [
        _motif(f"scaffold{number}.{part}", matrix)
        for number, (weight, matrices) in enumerate(scaffolds, 1)
        for part, matrix in enumerate(matrices, 1)
        if weight > above
    ]


def _motif(name: str, matrix: ArrayLike) -> Pwm:
    rows = np.array(matrix, float)
    shaped = rows.shape[1:] == (RNA.size,) and len(rows) <= MAX_WIDTH
    if not (shaped and ((rows >= 0) & (rows <= 1)).all() and rows.sum(axis=1).all()):
        raise ValueError(f"{name} is no matrix of probabilities.")
    return Pwm(name, rows / rows.sum(axis=1, keepdims=True))
