"""Whether libraries fit the genes and each other, and how well they agree."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations, permutations

import numpy as np
import polars as pl

from ribolex.core.arrays import Ints
from ribolex.core.axis import Axis, chromosome_of, lay, on_minus, positions, sense_and_opposite
from ribolex.core.cdna_counts import Counts
from ribolex.core.errors import InputError
from ribolex.core.intervals import Chains, Intervals
from ribolex.core.progress import log
from ribolex.genome.reference import Annotation, name_both
from ribolex.io.crosslinks import Library

_CHECKED_CROSSLINKS, _ENOUGH_TO_JUDGE, _FEWEST_SITES = 20_000, 100, 10
_NEAR, _FARTHEST_SHIFT = 200, 10
_WHICH_MATE = (
    "Are the strands swapped? In paired-end eCLIP, mate 2 is on the RNA's strand, and in iCLIP "
    "mate 1: `ribolex count` takes --protocol eclip or iclip."
)


def check_libraries(libraries: Sequence[Library], annotation: Annotation | None) -> list[int]:
    """Stop at a library on the wrong strand or assembly. The last library has the whole axis.

    Returns how far each one's crosslinks lie downstream of the others', and warns of any that do.
    """
    for library in libraries if annotation else ():
        assert annotation
        check_genes(library, annotation)
    faults: list[tuple[int, int, str]] = []
    offsets: list[tuple[int, int, int]] = []
    for (i, first), (j, second) in combinations(enumerate(libraries), 2):
        if fault := _mismatch(first, second, libraries[-1].axis):
            faults.append((i, j, fault))
        elif offset := _offset(second.counts, first.counts):
            offsets.append((i, j, offset))
    if faults:
        odd = _odd_one(faults)
        i, j, fault = next(each for each in faults if odd in each[:2])
        other = libraries[i + j - odd].source
        raise InputError(f"{libraries[odd].source}: it does not fit {other}. {fault}")
    shifts = [0] * len(libraries)
    while offsets:
        odd = _odd_one(offsets)
        i, j, offset = next(each for each in offsets if odd in each[:2])
        shifts[odd] = offset if odd == j else -offset
        offsets = [each for each in offsets if odd not in each[:2]]
        log.warning(
            f"{libraries[odd].source}: {describe_shift(shifts[odd])} of those of "
            f"{libraries[i + j - odd].source}. Were the two trimmed and counted alike?"
        )
    return shifts


def describe_shift(shift: int) -> str:
    return f"its crosslinks are shifted {abs(shift)} nt {'downstream' if shift > 0 else 'upstream'}"


def _odd_one(pairs: Sequence[tuple[int, int, object]]) -> int:
    """The library that is in the most of these pairs, or the last such."""
    counts = Counter(index for pair in pairs for index in pair[:2])
    return max(counts, key=lambda index: (counts[index], index))


def check_strands(library: Library, genes: Intervals, source: str) -> tuple[float, float]:
    """Stop where the crosslinks lie opposite the set of places that `source` says are genes.

    Returns the shares of them that lie in a gene, and only opposite one.
    """
    places = _evenly(library.counts)
    sense, opposite = sense_and_opposite(genes, places)
    if opposite > max(2 * sense, _ENOUGH_TO_JUDGE):
        raise InputError(
            f"{library.source}: {opposite / len(places):.0%} of the crosslinks lie opposite a gene "
            f"of {source}, and {sense / len(places):.0%} in one. {_WHICH_MATE}"
        )
    return sense / len(places), opposite / len(places)


def check_genes(library: Library, annotation: Annotation) -> str:
    """Stop unless the crosslinks favour the genes' strand, and say how far they do."""
    sense, opposite = check_strands(library, annotation.transcripts.transcribed, annotation.source)
    found = (
        f"{library.source}: {sense:.0%} of the crosslinks lie in a gene of {annotation.source}, "
        f"and {opposite:.0%} opposite one."
    )
    if opposite > max(sense / 2, _ENOUGH_TO_JUDGE / len(_evenly(library.counts))):
        raise InputError(f"{found} Is it of another assembly, or without strands?")
    return found


def check_lengths(libraries: Sequence[Library], axis: Axis, lengths: Ints, genome: str) -> None:
    """Stop where reads were aligned to another assembly. A genome may hold part of a chromosome."""
    for account in (*library.reads for library in libraries):
        for name, theirs in account.lengths.items():
            ours = lengths[number] if (number := axis.number(name)) >= 0 else -1
            # The mitochondrion's sequence differs even between builds of one assembly.
            if theirs > 100_000 and ours != theirs and ours > 0.9 * theirs:
                raise InputError(
                    f"{account.source}: the reads were aligned to another assembly. Its {name} has "
                    f"{theirs:,} nt, and that of {genome} has {ours:,}."
                )


def _evenly(counts: Counts) -> Ints:
    return counts.places[:: len(counts) // _CHECKED_CROSSLINKS + 1]


def _mismatch(first: Library, second: Library, axis: Axis) -> str:
    """Any two libraries of one kind of cell have their crosslinks in the same expressed genes."""
    thin, deep = sorted((first.counts, second.counts), key=len)
    places, chromosomes = _evenly(thin), [chromosome_of(_evenly(x.counts)) for x in (first, second)]
    if all(np.isin(ours, theirs).mean() < 0.5 for ours, theirs in permutations(chromosomes)):
        names = [[axis.names[i] for i in np.unique(each)] for each in chromosomes]
        return "They lie on different chromosomes. " + name_both(one=names[0], other=names[1])

    def near(counts: Counts, places: Ints) -> float:
        first, last = (np.searchsorted(counts.places, places + side) for side in (-_NEAR, _NEAR))
        return float((last > first).mean())

    if len(places) < _ENOUGH_TO_JUDGE:
        return ""
    single = Intervals(places, places + 1)
    mirrored = lay(chromosome_of(places), ~on_minus(places), *positions(single).sides).starts
    same, opposite = near(deep, places), near(deep, mirrored)
    found = f"Of the thinner one's crosslinks, {same:.0%} lie within {_NEAR} nt of the other's"
    if opposite > max(2 * same, 0.2):
        return f"{found}, and {opposite:.0%} opposite them. {_WHICH_MATE}"
    # The thinner library's own clusters show how much closer than chance a true partner would lie.
    elsewhere = places + np.random.default_rng(0).integers(-100_000, 100_000, len(places))
    clustered = near(thin, places + _NEAR + _FARTHEST_SHIFT) - near(thin, elsewhere)
    if clustered > 0.25 and same - near(deep, elsewhere) < clustered / 4:
        return f"{found}, which is about what chance gives. Is it of another assembly?"
    return ""


def _offset(ours: Counts, theirs: Counts) -> int:
    """Each nucleotide crosslinks as readily in any library, so their patterns should line up."""
    if len(ours) > len(theirs):
        return -_offset(theirs, ours)
    offsets = np.arange(-_FARTHEST_SHIFT, _FARTHEST_SHIFT + 1)
    sample = ours[:: len(ours) // _CHECKED_CROSSLINKS + 1]
    shared = np.log1p(theirs.at(sample.places[:, None] - offsets)) * np.log1p(sample.cdnas)[:, None]
    best = int(shared.sum(axis=0).argmax())
    gains = shared[:, best] - shared[:, _FARTHEST_SHIFT]
    clear = gains.sum() > max(5 * np.sqrt(gains @ gains), shared[:, best].sum() / 20)
    return int(offsets[best]) if clear else 0


def library_table(
    libraries: Sequence[Library], groups: Sequence[str], shifts: Sequence[int], sites: Intervals
) -> pl.DataFrame:
    """A row for each library, and last a column `r_NAME` of its correlation with each.

    Libraries of one group are replicates. `sites` is a set. Correlations are Pearson's, of
    log(1 + cDNAs) in the sites, and `agreement` is the mean of those with a library's replicates.
    """
    names = [each.name for each in libraries]
    names = [f"{x} ({i})" if names.count(x) > 1 else x for i, x in enumerate(names, 1)]
    held = np.array([each.counts.sums(Chains.single(sites)) for each in libraries])
    correlations = np.full((len(names), len(names)), np.nan)
    if len(sites) >= _FEWEST_SITES:
        with np.errstate(invalid="ignore"):  # A library may have no cDNA in any site.
            correlations[:] = np.corrcoef(np.log1p(held))
    rows = []
    for i, library in enumerate(libraries):
        reads, cdnas = library.reads, library.counts.total
        copies = sum(each.copies for each in reads)
        others = [j for j, group in enumerate(groups) if group == groups[i] and j != i]
        rows.append(
            {
                "library": names[i],
                "group": groups[i],
                "files": library.source,
                "reads": sum(each.total for each in reads) or None,
                "cdnas": cdnas if library.counted else None,
                "positions": len(library.counts),
                "duplication": copies / (copies + cdnas) if copies else None,
                "share_in_sites": held[i].sum() / cdnas,
                "agreement": correlations[i, others].mean() if others else None,
                "shift": shifts[i],
                **{f"r_{name}": r for name, r in zip(names, correlations[i], strict=True)},
            }
        )
    whole, shares = pl.col("reads", "cdnas"), pl.col("duplication", "agreement")
    return pl.DataFrame(rows).with_columns(whole.cast(int), shares.cast(float)).fill_nan(None)
