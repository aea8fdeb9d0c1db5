"""Word models from RNA Bind-n-Seq, and which proteins can stand for which."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import polars as pl

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Floats
from ribolex.core.errors import InputError
from ribolex.core.kmers import kmer_text
from ribolex.io.source import PathLike
from ribolex.io.table import numbers, read_table

WORD = 5

_SCALE = 0.25
"""The best word then counts for about as much as that of an eCLIP model with a clear motif."""
_BEST_WORDS, _AGREEING_SHARE = 10, 1 / 8

PARALOGUES = {
    "CELF1": "CELF2", "ELAVL4": "ELAVL1 ELAVL2 ELAVL3", "ESRP1": "ESRP2", "HNRNPD0": "HNRNPD",
    "HNRNPH2": "HNRNPH1", "MBNL1": "MBNL2 MBNL3", "MSI1": "MSI2", "NOVA1": "NOVA2",
    "PABPC4": "PABPC1", "PTBP1": "PTBP2", "RBFOX2": "RBFOX1", "LIN28B": "LIN28A", "DAZ3": "DAZL",
    "RBM24": "RBM38", "RC3H1": "RC3H2", "YBX3": "YBX1", "STAU2": "STAU1",
}  # fmt: skip
"""Close paralogues that the packaged atlas lacks, by the protein that it has. HNRNPD0 is only
another name of HNRNPD."""
_WELL_KNOWN = "ADAR AGO2 DICER1 HNRNPR RBMX SRSF3 SRSF6 SYNCRIP YTHDC1 YTHDF1 YTHDF2"
_KNOWN_AS = {"ELAVL1": "HuR", "ZFP36": "TTP", "HNRNPD0": "AUF1", "TARDBP": "TDP-43"}


def familiar(protein: str) -> str:
    """With the name that most papers use, where that is another."""
    return f"{protein} ({_KNOWN_AS[protein]})" if protein in _KNOWN_AS else protein


def not_tried(proteins: Collection[str]) -> list[str]:
    """The well-known proteins that are not among these, and have no close paralogue there."""
    return [name for name in _WELL_KNOWN.split() if name not in proteins]


def stand_in(wanted: str, proteins: Collection[str]) -> str | None:
    """The protein that `wanted` is another name of, or a close paralogue of."""
    symbol = next((s for s, name in _KNOWN_AS.items() if name.upper() == wanted.upper()), wanted)
    families = ((each, [each, *PARALOGUES.get(each, "").split()]) for each in proteins)
    return next((each for each, family in families if symbol.upper() in family), None)


class InVitro(NamedTuple):
    proteins: list[str]
    ranks: Floats
    """5-mer × protein, from 1 for the most enriched. Tables are often rescaled, so only the order
    of their values is used."""

    @classmethod
    def read(cls, path: PathLike) -> InVitro:
        table = read_table(path, {"word": (r"motif|word|[k5]?mer",)})
        words = table.column(0).str.to_uppercase().str.replace_all("T", "U")
        every = [kmer_text(word, WORD) for word in range(RNA.size**WORD)]
        values = pl.DataFrame({str(i): numbers(table.column(i)) for i in range(table.width)})[:, 1:]
        proteins = table.headings[1:]
        is_whole = words.sort().to_list() == every and not any(map(pl.Series.has_nulls, values))
        if not (is_whole and 0 < len(proteins) == len(set(proteins))):
            raise InputError(
                f"{table.source}: expected each of the {len(every):,} 5-mers under the heading "
                "Motif, and then one column of enrichments under each protein's name."
            )
        return cls(
            proteins, values[words.arg_sort()].select(pl.all().rank(descending=True)).to_numpy()
        )

    def best_word(self, protein: str) -> str:
        return kmer_text(int(self._of(protein).argmin()), WORD)

    def effects(self, protein: str) -> Floats:
        """For each 6-mer, the mean over its two 5-mers. The worse half of those count nothing."""
        ranks = self._of(protein)
        own = _SCALE * np.log(np.maximum(len(ranks) / 2 / ranks, 1))
        return np.asarray(np.repeat(own, RNA.size) + np.tile(own, RNA.size)) / 2

    def agrees(self, protein: str, effects: Floats) -> bool:
        """Whether most of the protein's best 5-mers are among the best by these 6-mer effects."""
        own = effects.reshape(-1, RNA.size).mean(axis=1) + effects.reshape(RNA.size, -1).mean(
            axis=0
        )
        best = np.argsort(self._of(protein), stable=True)[:_BEST_WORDS]
        return bool((own > np.median(own[best])).mean() <= _AGREEING_SHARE)

    def _of(self, protein: str) -> Floats:
        return self.ranks[:, self.proteins.index(protein)]
