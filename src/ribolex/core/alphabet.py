"""Letters and their codes. The code after the last letter stands for any unknown letter."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ribolex.core.arrays import Codes

INVALID = 255
"""The code of a byte that is neither a letter nor an unknown letter of the alphabet."""

IUPAC = {
    "A": "A", "C": "C", "G": "G", "U": "U", "R": "AG", "Y": "CU", "S": "CG", "W": "AU",
    "K": "GU", "M": "AC", "B": "CGU", "D": "AGU", "H": "ACU", "V": "ACG", "N": "ACGU",
}  # fmt: skip


@dataclass(frozen=True)
class Alphabet:
    """`letters` get the codes 0 to `size - 1`, and each of `unknowns` gets the code `size`."""

    name: str
    letters: str
    unknowns: str
    file_letters: str
    """How sequence files spell the letters: with T for U, which every other tool reads."""

    @property
    def size(self) -> int:
        return len(self.letters)

    @property
    def units(self) -> str:
        """What users call the letters."""
        return "nucleotides" if self.name == "rna" else "residues"

    @cached_property
    def _table(self) -> bytes:
        table = bytearray([INVALID]) * 256
        known = [*enumerate(self.letters), *enumerate(self.file_letters)]
        for code, letter in [*known, *((self.size, letter) for letter in self.unknowns)]:
            table[ord(letter)] = table[ord(letter.lower())] = code
        return bytes(table)

    def encode(self, text: str | bytes | memoryview, *, drop: bytes = b"") -> Codes:
        """One code a letter, in either case, leaving out the bytes of `drop`."""
        raw = text.encode("ascii", "replace") if isinstance(text, str) else text
        return np.frombuffer(bytearray(raw).translate(self._table, drop), np.uint8)

    def decode(self, codes: Codes, *, for_file: bool = False) -> str:
        letters = (self.file_letters if for_file else self.letters) + self.unknowns[0]
        return np.frombuffer(letters.encode(), np.uint8)[codes].tobytes().decode()


RNA = Alphabet("rna", "ACGU", "NRYSWKMBDHVX-.", "ACGT")
PROTEIN = Alphabet("protein", "ACDEFGHIKLMNPQRSTVWY", "XBZJUO*-.", "ACDEFGHIKLMNPQRSTVWY")
ALPHABETS = {alphabet.name: alphabet for alphabet in (RNA, PROTEIN)}

COMPLEMENT = np.array([3, 2, 1, 0, 4], np.uint8)


def reverse_complement(codes: Codes) -> Codes:
    return COMPLEMENT[codes[::-1]]
