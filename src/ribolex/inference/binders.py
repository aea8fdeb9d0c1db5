"""Which proteins have more sites in an RNA than chance would give it.

Sites are those of `Panel.for_counting`. Nothing here is drawn at random, and an RNA's result does
not depend on the others.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from scipy.special import betainc, xlogy

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Codes, Floats, Ints, label_codes, offsets_of
from ribolex.core.jit import kernel
from ribolex.core.kmers import number_words
from ribolex.core.progress import track
from ribolex.core.sequences import Sequences
from ribolex.core.statistics import false_discovery_rates
from ribolex.inference.panels import Panel, binder_table
from ribolex.inference.scanning import Scan
from ribolex.inference.sites import Sites

MOST_FALSE_DISCOVERIES = 0.05
CLUSTER = 150
"""Sites are counted in the whole RNA, and in its richest stretch of this many nucleotides."""

_LEVELS = 5 / 2.0 ** np.arange(8)
"""They are counted at each of these control rates, so that a few strong sites count, and so do
many weak ones."""
_TRIES = 3
"""What the levels and the two lengths are worth in independent tests."""
_LONG = 6000
"""Beyond this length, RNAs meet decayed repeats and transposons far more often than any tail that
fits short ones would have it. p is raised by the square of how many times longer they are."""
_SHAPES = (30.0, 3.0)
"""Real RNAs differ in more than composition. The rate of sites is taken to vary about what is
expected by a gamma distribution of these shapes, between RNAs and along one."""
_RUN, _CONTEXT, _COMPARED = 24, 32, 16
"""A site repeats others if it touches one, or is the third within `_RUN` nucleotides, or if its
context is like that of one of the last few."""
_COPY, _DECAYED, _SIMPLE = 26, 21, 17
"""Nucleotides that like contexts share. Fewer will do within a cluster, where repeats decay, and in
simple sequence: that which shares `_SIMPLE` with itself two nucleotides on."""
_SAME_SITE = 5
_STRETCH, _WORD, _RANDOM_LETTERS = 500, 8, 1 << 18
_BATCH_LETTERS, _BATCH_CELLS = 1 << 17, 1 << 16
_CLUSTER_WEIGHT, _LEAST_SCORE = 1.25, 0.1


@dataclass(frozen=True, eq=False)
class Annotated:
    """RNAs, with a row of `proteins` for each RNA and listed protein, best first."""

    sequences: Sequences
    scan: Scan
    proteins: pl.DataFrame
    sites: Sites
    """Those of the binder that stands for each protein in each RNA."""
    site_log_odds: Floats
    """The network's, for the window around each site; NaN for a binder that has none."""


def annotate_sequences(
    sequences: Sequences, panels: Sequence[Panel], max_rate: float, *, top: int | None
) -> Annotated:
    """With `top`, only so many proteins are listed for an RNA, beside any enriched ones."""
    scan = Scan([panel.for_counting() for panel in panels], max(max_rate, _LEVELS[0]))
    composition, described = _Composition(scan), binder_table(scan.binders)
    # A short RNA costs as much as its counts, a row for each binder.
    costs = np.maximum(sequences.lengths, _BATCH_LETTERS * len(described) // _BATCH_CELLS)
    cuts = np.flatnonzero(np.diff(offsets_of(costs)[:-1] // _BATCH_LETTERS)) + 1
    tables, found, log_odds = [], [], []
    for records in track(np.split(np.arange(len(sequences)), cuts), "Annotating"):
        rnas = sequences.take(records)
        sites = scan.sites(rnas)
        table = _ranked(scan, rnas, sites, composition)
        table = table.filter(pl.col("enriched") | (pl.col("rank") <= (top or len(described))))
        listed = np.zeros((len(rnas), len(described)), bool)
        listed[table["record"], table["binder"]] = True
        sites = sites.take((sites.control_rates <= max_rate) & listed[sites.records, sites.binders])
        letters = rnas.offsets[sites.records] + sites.peaks
        log_odds.append(scan.surroundings(rnas, letters, sites.binders))
        tables.append(table.with_columns(pl.col("record") + records[0]))
        found.append(sites.moved(sites.records + records[0]))
    table = pl.concat(tables)
    table = table.with_columns(
        *described[table["binder"]], group=described["protein"][table["group"]]
    )
    return Annotated(sequences, scan, table, Sites.concatenate(found), np.concatenate(log_odds))


class _Composition:
    """The sites to expect of an RNA's dinucleotides alone.

    The sites of one fixed, even sequence show which words each binder takes at each level. Those
    words' chances then follow from a Markov chain for each stretch of the RNA.
    """

    def __init__(self, scan: Scan) -> None:
        codes = np.random.default_rng(0).integers(RNA.size, size=_RANDOM_LETTERS, dtype=np.uint8)
        sites = scan.sites(Sequences.pack(codes, offsets_of([len(codes)])))
        sites = sites.take(sites.control_rates <= _LEVELS[0])
        words = number_words(codes, _WORD, base=RNA.size, dtype=np.int32)
        cells = sites.binders * len(_LEVELS) + _levels(sites)
        places = cells, words.take(sites.peaks - _WORD // 2, mode="clip")
        shape = len(scan.binders) * len(_LEVELS), RNA.size**_WORD
        self._words = csr_array((np.full(len(sites), shape[1] / len(codes)), places), shape)

    def expected(self, rna: Codes) -> Floats:
        """Binder × level."""
        size, chances = RNA.size, np.zeros(RNA.size**_WORD)
        for stretch in np.array_split(rna, max(len(rna) // _STRETCH, 1)):
            counts = np.bincount(stretch[:-1] * (size + 1) + stretch[1:], minlength=(size + 1) ** 2)
            pairs = counts.reshape(size + 1, -1)[:size, :size] + 1e-9
            steps = pairs / pairs.sum(axis=1, keepdims=True)
            heads, tails = pairs, np.ones(size)
            for _ in range(_WORD // 2 - 1):
                heads = heads.reshape(-1, size, 1) * steps
                tails = tails.reshape(-1, size, 1) * steps
            # Each word is a head of five letters, and the three that follow its last.
            chances += (heads.reshape(-1, size, 1) * tails.reshape(size, -1)).ravel()
        return _at_least((self._words @ chances).reshape(-1, len(_LEVELS)))


def _levels(sites: Sites) -> Ints:
    """The strictest level that each site passes; -1 for none."""
    return np.searchsorted(-_LEVELS, -sites.control_rates, side="right") - 1


def _at_least(by_level: Floats) -> Floats:
    return by_level[..., ::-1].cumsum(axis=-1)[..., ::-1]


class _Counts(NamedTuple):
    """RNA × binder × level."""

    sites: Floats
    distinct: Floats
    """Those that repeat no other."""
    cluster: Floats
    """The most sites within `CLUSTER` nucleotides."""
    distinct_cluster: Floats
    scores: Floats
    """Summed over the sites."""


def _ranked(scan: Scan, rnas: Sequences, sites: Sites, composition: _Composition) -> pl.DataFrame:
    """A row for each RNA and protein, by its best binder, in order."""
    levels, support = _levels(sites), np.array([each.support for each in scan.binders])
    tallies = np.zeros((len(_Counts._fields), len(rnas), len(support), len(_LEVELS)))
    places = sites.records, sites.binders, sites.peaks, levels
    _count(rnas.codes, rnas.offsets, *places, sites.scores.astype(float), tallies)
    counts, lengths = _Counts(*tallies), rnas.known_lengths[:, None, None]
    usual = _LEVELS * lengths / 1000
    expected = np.maximum(usual, [composition.expected(rnas[i]) for i in range(len(rnas))])
    chances = _chances(counts, expected, lengths)
    excess = _excess(counts, np.sqrt(expected * usual), lengths)
    p, evidence = chances.min(axis=2), excess.max(axis=2) * support
    q = np.clip(false_discovery_rates(p * support.mean() / support), p, 1)
    telling = np.where(q <= MOST_FALSE_DISCOVERIES, chances.argmin(axis=2), excess.argmax(axis=2))

    proteins, groups = label_codes(b.protein for b in scan.binders), np.full(p.shape, -1)
    counted = np.flatnonzero(levels >= telling[sites.records, sites.binders])
    lanes = sites.records[counted] * len(support) + sites.binders[counted]
    peaks = sites.peaks[counted[np.argsort(lanes, stable=True)]]
    bounds = offsets_of(np.bincount(lanes, minlength=p.size))
    _group(np.argsort(-evidence, stable=True), proteins, rnas.lengths, peaks, bounds, groups)

    # A leader speaks for its group's sites, so it has the group's best p and q.
    records, members = np.nonzero(groups >= 0)
    for each in (p, q):
        np.minimum.at(each, (records, groups[records, members]), each[records, members])
    enriched = q <= MOST_FALSE_DISCOVERIES
    order = np.lexsort((-evidence, np.where(enriched, q, 1), groups < 0))[:, : proteins.max() + 1]
    at = np.arange(len(rnas))[:, None], order
    at_level = *at, telling[at]
    columns = {
        **dict(zip(("record", "binder"), np.broadcast_arrays(*at), strict=True)),
        "rank": np.indices(order.shape)[1] + 1,
        **{name: getattr(counts, name)[at_level].astype(np.int64) for name in _Counts._fields[:3]},
        "group": groups[at],
        "enriched": enriched[at],
        "evidence": evidence[at],
        "expected": expected[at_level],
        "control_rate": _LEVELS[telling[at]],
        "p": p[at],
        "q": np.maximum.accumulate(q[at], axis=1),  # None is surer than one that ranks above it.
    }
    return pl.DataFrame({name: each.ravel() for name, each in columns.items()})


def _chances(counts: _Counts, expected: Floats, lengths: Ints) -> Floats:
    """The p-value of each count of distinct sites, in the whole RNA or else in a cluster."""
    windows = np.maximum(lengths / CLUSTER, 1)
    # A cluster may start at any site, and the last factor is for the same reason as `_LONG`.
    tries = np.maximum(counts.distinct_cluster, 1) * windows * np.maximum(lengths / 1000, 1) ** 1.5
    in_cluster = tries * _tail(counts.distinct_cluster, expected / windows, _SHAPES[1])
    in_whole = _tail(counts.distinct, expected, _SHAPES[0])
    factor = _TRIES * np.maximum(lengths / _LONG, 1) ** 2
    return np.asarray(np.minimum(factor * np.minimum(in_whole, in_cluster), 1))


def _excess(counts: _Counts, expected: Floats, lengths: Ints) -> Floats:
    """What binders are ranked by. Repeats count in full, since a protein does bind them."""
    windows = np.maximum(lengths / CLUSTER, 1)
    in_cluster = _CLUSTER_WEIGHT * (_surprise(counts.cluster, expected / windows) - np.log(windows))
    # Many proteins mildly like a word that one binds. Its higher scores single that one out.
    scores = np.maximum(counts.scores / np.maximum(counts.sites, 1), _LEAST_SCORE)
    return np.asarray(np.maximum(_surprise(counts.sites, expected), in_cluster) * np.sqrt(scores))


def _tail(counts: Floats, means: Floats, shape: float) -> Floats:
    """The negative binomial's chance of so many or more; 1 for no excess or a lone site."""
    chances, over = np.ones(counts.shape), counts > np.maximum(means, 1)
    chances[over] = betainc(counts[over], shape, means[over] / (means[over] + shape))
    return chances


def _surprise(counts: Floats, means: Floats) -> Floats:
    """Poisson's log-likelihood ratio for an excess."""
    return np.where(counts > means, xlogy(counts, counts / means) - counts + means, 0)


@kernel
def _count(
    codes: Codes,
    offsets: Ints,
    records: Ints,
    binders: Ints,
    peaks: Ints,
    levels: Ints,
    scores: Floats,
    tallies: Floats,
) -> None:
    """Fill the fields of `_Counts`, from sites in order along each record."""
    latest, earlier = np.full(tallies.shape[1:3], -1), np.full(len(peaks), -1)
    repeated = np.full(len(peaks), -1)  # The strictest level at which a site repeats another.
    near = np.zeros((2, tallies.shape[3]))
    for site in range(len(peaks)):
        record, binder, level = records[site], binders[site], levels[site]
        rna, own = codes[offsets[record] : offsets[record + 1]], tallies[:, record, binder]
        other = earlier[site] = latest[record, binder]
        latest[record, binder], near[:], compared = site, 0, 0
        is_simple = _shared(rna, peaks[site] - 1, peaks[site] + 1) >= _SIMPLE
        while other >= 0:
            gap = peaks[site] - peaks[other]
            if gap >= CLUSTER and compared >= _COMPARED:
                break
            if gap < CLUSTER:
                near[0, : levels[other] + 1] += 1
                near[1, repeated[other] + 1 : levels[other] + 1] += 1
            in_run = gap <= _WORD or (compared > 0 and gap <= _RUN)
            least = _DECAYED if is_simple or gap < CLUSTER else _COPY
            if in_run or _shared(rna, peaks[other], peaks[site]) >= least:
                repeated[site] = max(repeated[site], levels[other])
            other, compared = earlier[other], compared + 1
        for each in range(level + 1):
            is_new = each > repeated[site]
            own[0, each] += 1
            own[1, each] += is_new
            own[2, each] = max(own[2, each], near[0, each] + 1)
            own[3, each] = max(own[3, each], near[1, each] + is_new)
            own[4, each] += scores[site]


@kernel
def _shared(rna: Codes, first: int, second: int) -> int:
    """How many letters the contexts of two ascending positions have in common."""
    low, high = max(-_CONTEXT // 2, -first), min(_CONTEXT // 2, len(rna) - second)
    one, other, same = rna[first + low :], rna[second + low :], 0
    for i in range(high - low):
        same += one[i] == other[i]
    return same


@kernel
def _group(
    orders: Ints, proteins: Ints, lengths: Ints, peaks: Ints, bounds: Ints, groups: Ints
) -> None:
    """Give each protein's first binder a leader: the one that holds half of its sites, or itself.

    A leader takes hold of those of its sites that no earlier one has.
    """
    count = len(proteins)
    for record in range(len(orders)):
        holders, seen = np.full(lengths[record], count), np.zeros(count, np.bool_)
        for binder in orders[record]:
            if seen[proteins[binder]]:
                continue
            seen[proteins[binder]] = True
            own = peaks[bounds[record * count + binder] : bounds[record * count + binder + 1]]
            votes = np.bincount(holders[own], minlength=count + 1)[:count]
            if len(own) and 2 * votes.max() >= len(own):
                groups[record, binder] = votes.argmax()
                continue
            groups[record, binder] = binder
            for peak in own:
                for at in range(
                    max(peak - _SAME_SITE, 0), min(peak + _SAME_SITE + 1, len(holders))
                ):
                    holders[at] = binder if holders[at] == count else holders[at]
