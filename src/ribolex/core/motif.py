"""A position weight matrix."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from ribolex.core.alphabet import IUPAC, RNA, Alphabet
from ribolex.core.arrays import Floats

_SYMBOLS = {letters: symbol for symbol, letters in IUPAC.items()}


@dataclass(frozen=True, eq=False)
class Pwm:
    """`matrix` is position × letter, and each row sums to 1."""

    name: str
    matrix: Floats
    alphabet: Alphabet = RNA
    alias: str = ""
    """A second name, such as the protein's."""
    sites: int = 20
    log10_evalue: float = 0.0

    @property
    def width(self) -> int:
        return len(self.matrix)

    @property
    def best_word(self) -> str:
        """The most probable letter of each position."""
        return self.alphabet.decode(self.matrix.argmax(axis=1).astype(np.uint8))

    @property
    def consensus(self) -> str:
        """IUPAC symbols for the letters that are at least half as probable as the best."""
        if self.alphabet != RNA:
            return self.best_word
        close = self.matrix >= self.matrix.max(axis=1, keepdims=True) / 2
        return "".join(_SYMBOLS["".join(compress(RNA.letters, row))] for row in close.tolist())


def information(matrix: Floats) -> Floats:
    """Bits at each position of a position × letter matrix, against uniform letters."""
    bits: Floats = (matrix * np.log2(np.maximum(matrix * matrix.shape[-1], 1e-12))).sum(axis=-1)
    return bits
