"""Choosing among peaks, with an account of every row, and the point of each that is its site."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Bools, Codes, Floats, Ints, Texts, label_codes, texts
from ribolex.core.axis import Axis, both_strands, chromosome_of, lay, on_minus, positions
from ribolex.core.errors import InputError, UsageError
from ribolex.core.intervals import Chains, Intervals
from ribolex.core.sequences import Ledger, Sequences
from ribolex.genome.clip_library import Experiment
from ribolex.genome.reference import Reference, name_both
from ribolex.genome.regions import named_regions
from ribolex.genome.windows import Placer, Windows
from ribolex.io.crosslinks import Library
from ribolex.io.peaks import Peaks, read_peaks
from ribolex.io.source import Source
from ribolex.options.base import MAX_LETTERS, flag
from ribolex.options.study import SITE_MERGE_DISTANCE, PeakSettings

LEAST_PEAK_WIDTH = 10
"""In narrower peaks, one anchor is as good as another."""

_REACH = 8
_FEWEST_PEAKS, _MOST_PEAKS = 100, 5_000
_TELLING_EXCESS = 55
"""A chi-square this far above its 48 degrees of freedom comes by chance once in 100,000."""


def anchor_places(peaks: Chains, summits: Ints) -> dict[str, Ints]:
    """Each kind of anchor's place in each peak. All lie in the peak's blocks.

    `summits` are positions on the chromosome; where one is -1, the midpoint stands in for it.
    """
    ranks, firsts = peaks.ranks, peaks.hulls.starts
    minus = on_minus(firsts)
    # Of two middle letters, the midpoint is the one that (start + end) // 2 gives on either strand.
    midpoints = peaks.blocks.at(ranks.starts + (ranks.lengths - minus) // 2)
    called = lay(chromosome_of(firsts), minus, summits, summits + 1).starts
    return {
        "summit": np.where(summits >= 0, called, midpoints),
        "midpoint": midpoints,
        "5prime": firsts,
    }


def anchor_positions(windows: Chains, peaks: Chains, summits: Ints) -> dict[str, Floats]:
    """Where each kind of anchor lies in each peak's window, counted from its 5′ end.

    An anchor of a long peak may lie outside the window. Summits are left out where no peak has one.
    """
    found = {
        name: windows.locate(places).astype(float)
        for name, places in anchor_places(peaks, summits).items()
    }
    found["summit"][summits < 0] = np.nan
    return {name: each for name, each in found.items() if not np.isnan(each).all()}


def starts_at_crosslinks(peaks: Chains, axis: Axis, reference: Reference) -> bool:
    """Whether the nucleotides at the peaks' 5′ ends are far more particular than elsewhere.

    cDNAs stop at the crosslink, which favours some nucleotides. A nuclease or a splice site marks
    3′ ends as much. No control is looked at, so held-out figures gain nothing from the choice.
    """
    if len(peaks) < _FEWEST_PEAKS:
        return False
    peaks = peaks[np.arange(0, len(peaks), -(-len(peaks) // _MOST_PEAKS))]
    anchors = anchor_places(peaks, np.full(len(peaks), -1))
    places = np.concatenate([anchors["5prime"], anchors["midpoint"], peaks.hulls.ends - 1])
    around = Intervals(places - _REACH, places + _REACH + 1)
    letters = reference.letters(axis, around).reshape(3, len(peaks), -1)
    counts = (letters[..., None] == np.arange(RNA.size)).sum(axis=1) + 0.5
    shares = counts.sum(axis=1, keepdims=True) / counts.sum(axis=(1, 2), keepdims=True)
    expected = counts.sum(axis=2, keepdims=True) * shares
    chi_squares = ((counts - expected) ** 2 / expected).sum(axis=(1, 2))
    start, *others = chi_squares - 2 * _REACH * (RNA.size - 1)
    return bool(start > max(_TELLING_EXCESS, 2 * max(others)))


_ALL = slice(None)
_REPLICATE = re.compile(r"(?<![a-z])rep(?:licate)?[_-]?0*(\d+)", re.IGNORECASE)


class Selection:
    """The peaks still in use, which `skip` narrows, and the fate of all the others."""

    rows: Ints
    """The rows of `peaks` that are in use, in order."""
    windows: Windows
    """One for each of `rows`."""
    called: Intervals
    """The set of peaks that passed the thresholds, used or not."""
    avoided: Intervals
    """The set of places, on both strands, that no control may touch."""

    def __init__(
        self,
        sources: Sequence[Source],
        reference: Reference,
        settings: PeakSettings,
        *,
        coding: bool = False,
        axis: Axis | None = None,
        experiment: Experiment | None = None,
    ) -> None:
        """Read, filter and merge the peaks, and lay their windows. The genome is not read."""
        files = [read_peaks(source, settings.columns) for source in sources]
        self.sources, self.reference, self.settings = sources, reference, settings
        self.source = ", ".join(map(str, sources))
        self.peaks = Peaks.concatenate(files)
        self._files = np.repeat(np.arange(len(files)), [len(file) for file in files])
        self._reasons = np.full(len(self.peaks), "", object)
        # For each row, the row that stands for it: the strongest of those it was merged with.
        self._leaders = np.arange(len(self.peaks))
        self.rows = np.arange(len(self.peaks))

        if coding or reference.space == "spliced" or settings.regions:
            purpose = "--regions" if settings.regions else "--space spliced"
            reference.require_annotation("--control-method neutral" if coding else purpose)
        annotation = reference.annotation
        self.placer = Placer(settings.window, "coding" if coding else reference.space, annotation)
        self._apply_thresholds()
        # ENCODE's insignificant peaks mark RNA that is present and not bound: fair controls.
        bound = ~self.peaks.insignificant
        bound[self.rows] = True
        known = experiment.axis if experiment else reference.axis_of(())
        self.axis = (axis or known).including(self.peaks.loci.chroms[bound])
        if axis:
            self.axis = self.axis.including(axis.names)
        self._find_strands()
        self.chains = self.axis.chains(self.peaks.loci)
        self.called = self.chains[self.rows].blocks.union()
        excluded = self._excluded()
        self._drop(self.chains[self.rows].touch(excluded), "in a place given by --exclude")
        self.avoided = both_strands(self.chains[bound].blocks | excluded)
        self._merge()
        self.on_crosslinks = experiment is not None
        if experiment:
            self._find_summits(experiment.clip)
        self.anchor = self._choose_anchor() if settings.anchor == "auto" else settings.anchor
        self._lay_windows()

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def occupied(self) -> Intervals:
        """`avoided`, with the windows on both strands."""
        return both_strands(self.avoided | self.windows.chains.blocks)

    def letters(self, *windows: Windows) -> Codes:
        """A row for each of the windows, all cut in one pass over the genome."""
        blocks = Intervals.concatenate([each.chains.blocks for each in windows])
        return self.reference.letters(self.axis, blocks).reshape(-1, self.placer.width)

    def sequences(self, windows: Windows, codes: Codes) -> Sequences:
        return windows.sequences(codes, self.axis, self.reference.annotation)

    def skip(self, unwanted: Bools, reason: str, advice: str = "") -> None:
        """Give up the marked windows, and with each the peaks that were merged into it."""
        self._drop(unwanted, reason, advice)
        self.windows = self.windows[~unwanted]

    def merge_into(self, leaders: Ints) -> Bools:
        """Let window `leaders[i]` stand for window `i`. Returns which windows are left."""
        successors = np.arange(len(self.peaks))
        successors[self.rows] = self.rows[leaders]
        self._leaders = successors[self._leaders]
        kept: Bools = leaders == np.arange(len(self))
        self.rows, self.windows = self.rows[kept], self.windows[kept]
        return kept

    def peaks_behind(self, chosen: Bools | slice = _ALL) -> int:
        """How many rows of the input the chosen windows stand for."""
        return int(np.bincount(self._leaders, minlength=len(self.peaks))[self.rows[chosen]].sum())

    def footprints(self) -> Chains:
        """Each window, joined with its peaks and with the places that would merge with them."""
        members = np.flatnonzero(np.isin(self._leaders, self.rows))
        peaks, windows = self.chains[members], self.windows.chains
        blocks = [windows.blocks, peaks.blocks.widen(self.merge_distance, self.merge_distance)]
        owners = [windows.owners, np.searchsorted(self.rows, self._leaders[members])[peaks.owners]]
        return Chains.gather(Intervals.concatenate(blocks), np.concatenate(owners), len(self))

    def ledger(self) -> Ledger:
        reasons = self._reasons[self._leaders]
        lost = np.flatnonzero(reasons != "")
        names, uses = self.peaks.names[lost], Counter(self.peaks.names)
        places = self.peaks.loci.take(lost).describe()
        # Peak callers often give every row the same name.
        labels = [
            n if n and uses[n] == 1 else place for n, place in zip(names, places, strict=True)
        ]
        if len(self.sources) > 1:
            files = texts(source.path.name for source in self.sources)[self._files[lost]]
            labels = [f"{file}:{label}" for file, label in zip(files, labels, strict=True)]
        readings = [file.reading for file in self.peaks.files]
        ledger = Ledger(self.source, len(self.peaks) - len(lost) - len(self), readings=readings)
        return ledger.skipping(labels, self.peaks.lines[lost], reasons[lost])

    def _drop(self, unwanted: Bools, reason: str, advice: str = "") -> None:
        if unwanted.all():
            cause = f"no peak is left. The last {self.peaks_behind(unwanted):,} were skipped"
            raise InputError(f"{self.source}: {cause}: {reason}. {advice}".rstrip())
        self._reasons[self.rows[unwanted]] = reason
        self.rows = self.rows[~unwanted]

    def _apply_thresholds(self) -> None:
        peaks, filters = self.peaks, self.settings.filters
        if not filters.all_peaks and filters.min_log2fc is filters.min_log10p is None:
            advice = "Pass --all-peaks to use them."
            is_marked = (peaks.scores[peaks.insignificant] == 200).all()
            rule = "score 200" if is_marked else "rule: log2 fold change or -log10 p under 3"
            self._drop(peaks.insignificant, f"not significant (ENCODE's {rule})", advice)
        for name, least, figure, values in (
            ("min_log2fc", filters.min_log2fc, "log2fc", peaks.log2fc),
            ("min_log10p", filters.min_log10p, "log10p", peaks.log10p),
            ("min_peak_score", filters.min_peak_score, "score", peaks.scores),
        ):
            if least is not None:
                peaks.require(figure, flag(name))
                self._drop(~(values[self.rows] >= least), f"below {flag(name)}")

    def _find_strands(self) -> None:
        loci, annotation = self.peaks.loci, self.reference.annotation
        lacking = loci.strands[self.rows] == 0
        if not lacking.any():
            return
        rows = self.rows[lacking]
        if annotation is None:
            cause = "this peak has no strand. Pass --annotation to take it from the gene, or give "
            source, line = self.sources[self._files[rows[0]]], int(self.peaks.lines[rows[0]])
            raise InputError.at(
                source, line, cause + "+ or - in column 6, or in one that --columns names."
            )
        blocks = loci.chains[rows]
        middles = blocks.blocks.at(blocks.ranks.starts + blocks.ranks.lengths // 2)
        plus, minus = annotation.strands_at(loci.chroms[rows], middles)
        strands = loci.strands.copy()
        strands[rows] = plus.astype(np.int8) - minus
        self.peaks = replace(self.peaks, loci=replace(loci, strands=strands))
        if 2 * (lost := int((plus == minus).sum())) > len(self):
            both = name_both(peaks=loci.chroms, annotation=annotation.transcripts.axis.names)
            raise InputError(
                f"{self.source}: {lost:,} of {len(self):,} peaks have no strand, and the genes of "
                f"{annotation.source} give them none. {both} Are they of one assembly?"
            )
        self._drop(np.isin(self.rows, rows[plus & minus]), "no strand, and genes on both strands")
        self._drop(strands[self.rows] == 0, "no strand, and in no gene")

    def _excluded(self) -> Intervals:
        """The places of `--exclude`: on the strand that a row gives, else on both."""
        if self.settings.exclude is None:
            return self.called[:0]
        loci = read_peaks(self.settings.exclude).loci
        loci = loci.take(self.axis.numbers(loci.chroms) >= 0)
        chains = self.axis.chains(loci)
        return chains.blocks | both_strands(chains[loci.strands == 0].blocks)

    def _merge(self) -> None:
        """Let the strongest of each cluster stand for it; among equals, the first."""
        chains, least = self.chains[self.rows], self.settings.min_replicates
        are_sites = 2 * (chains.ranks.lengths == 1).sum() > len(chains)
        given = self.settings.merge_distance
        self.merge_distance = SITE_MERGE_DISTANCE * int(are_sites) if given is None else given
        rows, cluster = self.rows, chains.clusters(self.merge_distance)
        order = self._strongest_first()
        _, firsts = np.unique(cluster[order], return_index=True)
        self._leaders[rows] = rows[order[firsts]][cluster]
        self.rows = np.sort(rows[order[firsts]])
        if least > 1:
            replicates = replicate_numbers(self._files, self.peaks.names)
            if (count := int(replicates.max()) + 1) < least:
                cause = f"--min-replicates is {least}, but the peaks come from {count}."
                raise UsageError(f"{cause} Give one peak file for each replicate.")
            seen = np.unique(self._leaders[rows] * count + replicates[rows]) // count
            self._drop(np.bincount(seen)[self.rows] < least, "in fewer than --min-replicates")

    def _find_summits(self, library: Library) -> None:
        """Let the strongest crosslink in any of a locus's peaks be its summit."""
        members = np.flatnonzero(np.isin(self._leaders, self.rows))
        chains, loci = self.chains[members], np.searchsorted(self.rows, self._leaders[members])
        places = library.counts.strongest(
            Chains.gather(chains.blocks, loci[chains.owners], len(self))
        )
        if 2 * (bare := self.peaks_behind(places < 0)) > len(members):
            raise InputError(
                f"{self.source}: {bare:,} of {len(members):,} peaks hold no crosslink of "
                f"{library.source}. Are they of one experiment and assembly, on the same strands?"
            )
        summits = np.full(len(self.peaks), -1)
        summits[self.rows] = positions(Intervals(places, places + 1)).starts
        self.peaks = replace(self.peaks, summits=summits)
        self._drop(places < 0, "holds no crosslink")

    def _strongest_first(self) -> Ints:
        return np.argsort(-self.peaks.strengths[self.rows], kind="stable")

    def _choose_anchor(self) -> str:
        """Where the file says that the sites are, or failing that, where the nucleotides do."""
        if (self.peaks.summits[self.rows] >= 0).any():
            return "summit"
        chains = self.chains[self.rows]
        if np.median(chains.ranks.lengths) < LEAST_PEAK_WIDTH:
            return "midpoint"
        at_start = self.peaks.eclip or starts_at_crosslinks(chains, self.axis, self.reference)
        return "5prime" if at_start else "midpoint"

    def _lay_windows(self) -> None:
        chains, settings = self.chains[self.rows], self.settings
        places = anchor_places(chains, self.peaks.summits[self.rows])[self.anchor]
        self.windows = self.placer.around_peaks(places, chains)
        if self.placer.space != "genomic":
            self._merge_equal_windows()
        if self.placer.space == "coding":
            self.skip(self.windows.phases < 0, "not in a coding sequence of known frame")
        if settings.regions:
            outside = ~np.isin(self.windows.regions, named_regions(settings.regions))
            self.skip(outside, "outside --regions")
        if settings.top is not None and settings.top < len(self):
            self.peaks.require("strength", "--top")
            self.skip(np.argsort(self._strongest_first()) >= settings.top, "not among the --top")
        if len(self) * settings.window > MAX_LETTERS:
            raise InputError(
                f"{self.source}: {len(self):,} windows of {settings.window:,} nt are over the "
                f"limit of {MAX_LETTERS:,} nt. Pass --top or a smaller --window."
            )

    def _merge_equal_windows(self) -> None:
        """Windows that slide in from a transcript's end may come to rest in one place."""
        order = self._strongest_first()
        sides = (side[order].tolist() for side in self.windows.chains.hulls.sides)
        same = label_codes(zip(*sides, strict=True))
        leaders = np.empty(len(self), np.int64)
        leaders[order] = order[np.unique(same, return_index=True)[1]][same]
        self.merge_into(leaders)


def replicate_numbers(files: Ints, names: Texts) -> Ints:
    """Each file is a replicate. A lone file may hold several, named as in `QKI_HepG2_rep01`."""
    if files.any():
        return files
    tags = {name: _REPLICATE.search(name) for name in set(names)}
    numbers = {name: tag[1] for name, tag in tags.items() if tag}
    return label_codes(map(numbers.get, names)) if len(numbers) == len(tags) else files
