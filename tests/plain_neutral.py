"""The exon paper's sampler in plain Python: the slow twin of `ribolex.study.controls.codons`."""

import random
from collections import Counter, defaultdict
from itertools import product

from Bio.Seq import translate

AMINO_ACID = {codon: translate(codon) for codon in map("".join, product("ACGU", repeat=3))}
SYNONYMS = defaultdict(list)
for _codon, _amino_acid in AMINO_ACID.items():
    SYNONYMS[_amino_acid].append(_codon)


def context(exon, start):
    """The codon at `start`, with the base before it and the base after it."""
    return exon[start - 1 : start], exon[start : start + 3], exon[start + 3 : start + 4]


def plain_neutralize(exons, phases, cycles_per_codon, seed=0):
    """One pooled table of equation 1, and the Metropolis–Hastings rule of equation 2."""
    rng = random.Random(seed)
    starts = [range(phase, len(exon) - 2, 3) for exon, phase in zip(exons, phases, strict=True)]
    counts = Counter(context(e, i) for e, each in zip(exons, starts, strict=True) for i in each)

    def probability(before, codon, after):
        total = sum(counts[before, other, after] + 1 for other in SYNONYMS[AMINO_ACID[codon]])
        return (counts[before, codon, after] + 1) / total

    flanks = ["", *"ACGU"]
    table = {key: probability(*key) for key in product(flanks, AMINO_ACID, flanks)}
    rewritten = []
    for exon, positions in zip(exons, starts, strict=True):
        for _ in range(cycles_per_codon * len(positions)):
            start = rng.choice(positions)
            before, old, after = context(exon, start)
            new = rng.choice(SYNONYMS[AMINO_ACID[old]])
            if rng.random() < table[before, new, after] / table[before, old, after]:
                exon = exon[:start] + new + exon[start + 3 :]
        rewritten.append(exon)
    return rewritten
