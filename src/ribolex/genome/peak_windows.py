"""The sequences around peaks, once the peaks are seen to fit the genome and its genes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Bools, Codes, Floats, Ints, Texts, texts
from ribolex.core.axis import chromosome_of, sense_and_opposite
from ribolex.core.errors import InputError
from ribolex.core.loci import Region
from ribolex.core.progress import log
from ribolex.core.sequences import Ledger, Records, Sequences
from ribolex.core.study import Control, Detail, Doubt, Study
from ribolex.genome.clip_library import Experiment
from ribolex.genome.peak_selection import Selection, anchor_positions
from ribolex.genome.reference import (
    MOSTLY_UNKNOWN,
    NO_CHROMOSOME,
    PAST_END,
    Reference,
    name_both,
)
from ribolex.io.source import Source
from ribolex.options.study import PeakSettings

_NEAR_END = "its window runs off the chromosome"
_ENOUGH = 30
_FEWEST_OPPOSITE = 10
_SWAPPED, _UNSTRANDED, _NOTABLE = 0.7, 0.25, 0.15
"""Shares of the peaks. ENCODE's experiments have under 0.05 opposite a gene, or in none."""


@dataclass(frozen=True, eq=False)
class PeakWindows(Detail):
    """The records cut around peaks, and the peaks behind them."""

    records: Records
    anchors: dict[str, Floats]
    selection: Selection

    def annotate(self, study: Study) -> Study:
        """Add anchors and this detail to a study whose positives are some of these records."""
        # A window that was cropped to the controls' length has lost its first nucleotides.
        rows, lost = self.rows_of(study), study.sequences.origins
        anchors = {name: np.append(at, np.nan)[rows] - lost for name, at in self.anchors.items()}
        doubts = (*study.doubts, *_strand_doubts(self.selection))
        return replace(study, anchors=anchors, doubts=doubts, details=(self, *study.details))

    def beside(self, controls: Records, control: Control) -> Study:
        """A study of these and of controls that were matched to them on region type."""
        study, selection = Study.of(self.records, controls, control), self.selection
        if selection.reference.annotation is None:
            study = replace(study, doubts=(Doubt.NO_ANNOTATION,))
        elif (selection.windows.genes < 0).mean() > _NOTABLE:
            study = replace(study, doubts=(Doubt.OUTSIDE_GENES,))
        return study

    def unmatched(self, source: object, matched: Bools, reason: str) -> Ledger:
        """The ledger of controls from `source`: the peaks for which it had none."""
        names, lines = self.records.sequences.names, self.records.sequences.lines
        return Ledger(str(source)).skipping(names[~matched], lines[~matched], reason)

    def rows_of(self, study: Study) -> Ints:
        """Which of these records each of the study's is; -1 for all but its positives."""
        row_of = {name: row for row, name in enumerate(self.records.sequences.names)}
        rows = np.array([row_of.get(name, -1) for name in study.sequences.names], np.int64)
        return np.where(study.bound, rows, -1)

    def regions_at(self, sequences: Sequences, records: Ints, positions: Ints) -> Ints:
        """The region type of each position itself, which may not be that of its window's anchor."""
        if (annotation := self.selection.reference.annotation) is None:
            return np.full(len(records), -1, np.int8)
        points = self.selection.axis.chains(sequences.loci.cut(records, positions, positions + 1))
        return annotation.regions.at(points.hulls.starts)[0]

    def region_counts(self) -> tuple[Ints, Floats]:
        """The peaks of each region type, and as many spread evenly over the genes that hold one."""
        regions = self.selection.reference.require_annotation("Counting region types").regions
        windows = self.selection.windows
        held = np.isin(regions.genes, windows.genes)
        lengths = np.bincount(regions.regions[held], regions.stretches.lengths[held], len(Region))
        expected = lengths / max(lengths.sum(), 1) * (windows.genes >= 0).sum()
        return np.bincount(windows.regions, minlength=len(Region)), expected


def peak_windows(
    sources: Sequence[Source],
    reference: Reference,
    settings: PeakSettings,
    experiment: Experiment | None = None,
) -> PeakWindows:
    with reference.opening():
        selection = Selection(sources, reference, settings, experiment=experiment)
        codes = selection.letters(selection.windows)
    return finish(selection, skip_unreadable(selection, codes))


def finish(selection: Selection, codes: Codes) -> PeakWindows:
    """Join the windows that are still in use to their letters."""
    rows, peaks, windows = selection.rows, selection.peaks, selection.windows
    sequences = selection.sequences(windows, codes)
    return PeakWindows(
        Records(replace(sequences, lines=peaks.lines[rows]), selection.ledger()),
        anchor_positions(windows.chains, selection.chains[rows], peaks.summits[rows]),
        selection,
    )


def skip_unreadable(selection: Selection, codes: Codes) -> Codes:
    """Skip the windows that the genome could not supply. Returns the others' letters, one a row."""
    reference, windows = selection.reference, selection.windows
    faults = reference.misfits(selection.axis, selection.chains[selection.rows])
    faults[_NEAR_END] = reference.runs_off(selection.axis, windows.chains)
    reasons = first_faults(faults | {MOSTLY_UNKNOWN: mostly_unknown(codes)})
    _check_genome(selection, reasons)
    readable: Codes = codes[reasons == ""]
    for reason in sorted(set(reasons) - {""}):
        selection.skip(reasons == reason, reason)
        reasons = reasons[reasons != reason]
    _check_annotation(selection)
    return readable


def first_faults(faults: dict[str, Bools]) -> Texts:
    """The name of the first fault that each record has; "" where it has none."""
    return np.select(list(faults.values()), list(texts(faults)[:, None]), "")


def unknown_counts(codes: Codes) -> Ints:
    return np.asarray(np.count_nonzero(codes == RNA.size, axis=1))


def mostly_unknown(codes: Codes) -> Bools:
    return np.greater(2 * unknown_counts(codes), codes.shape[1])


def _check_genome(selection: Selection, reasons: Texts) -> None:
    """Where most peaks have a fault, the cause lies in the pairing of the files."""
    if 2 * selection.peaks_behind(reasons != "") <= (total := selection.peaks_behind()):
        return
    genome, masked = selection.reference.genome, selection.peaks_behind(reasons == MOSTLY_UNKNOWN)
    # Counts cover whole chromosomes, of which the genome may be a chosen part.
    others = selection.peaks_behind(reasons != "") - masked
    others_fit = 2 * others <= total - masked and (reasons == "").sum() >= _ENOUGH
    if selection.on_crosslinks and others_fit:
        cause = f"{masked:,} of {total:,} peaks lie where {genome} has only N"
        log.warning(f"{selection.source}: {cause}. The result holds for the others alone.")
        return
    lacking = selection.peaks.loci.chroms[selection.rows[reasons == NO_CHROMOSOME]]
    both = name_both(peaks=lacking, genome=selection.reference.lengths)
    causes = {
        NO_CHROMOSOME: f"on chromosomes that {genome} lacks. {both} Is it the whole assembly?",
        PAST_END: f"past the end of their chromosome in {genome}. Are they from another assembly?",
        _NEAR_END: f"too near an end of their chromosome in {genome}. Pass a smaller --window.",
        MOSTLY_UNKNOWN: f"where {genome} has only N. Is it hard-masked, or another assembly?",
    }
    count, cause = max((selection.peaks_behind(reasons == key), causes[key]) for key in causes)
    raise InputError(f"{selection.source}: {count:,} of {total:,} peaks lie {cause}")


def _check_annotation(selection: Selection) -> None:
    if (annotation := selection.reference.annotation) is None:
        return
    annotated = annotation.transcripts.axis.names
    lacking = chromosome_of(selection.windows.places) >= len(annotated)
    count, total = selection.peaks_behind(lacking), selection.peaks_behind()
    if 2 * count > total:
        names = selection.peaks.loci.chroms[selection.rows[lacking]]
        raise InputError(
            f"{selection.source}: {count:,} of {total:,} peaks lie on chromosomes that "
            f"{annotation.source} lacks. {name_both(peaks=names, annotation=annotated)} "
            "Is it for this genome?"
        )
    opposite, held = _opposite_genes(selection)
    if opposite >= _FEWEST_OPPOSITE:
        fault = f"{selection.source}: {opposite:,} of the {held:,} peaks at genes lie opposite them"
        advice = "Correct the strands, or write . for each to take it from the gene."
        if opposite > _SWAPPED * held:
            raise InputError(
                f"{fault}, so the strands seem to be swapped. {advice} If the protein does bind "
                "antisense RNA, leave out --annotation."
            )
        if opposite > _UNSTRANDED * held and _one_strand(selection):
            raise InputError(f"{fault}, and every peak has the same strand. {advice}")
    if 2 * (outside := (selection.windows.genes < 0).sum()) > len(selection):
        log.warning(
            f"{selection.source}: {outside / len(selection):.0%} of the peaks lie in no gene on "
            "their strand. Is the annotation whole, and of the peaks' assembly?"
        )


def _strand_doubts(selection: Selection) -> tuple[Doubt, ...]:
    if selection.reference.annotation is None:
        return (Doubt.ONE_STRAND,) * (len(selection) > _FEWEST_OPPOSITE and _one_strand(selection))
    opposite, held = _opposite_genes(selection)
    return (Doubt.ANTISENSE,) * (opposite >= max(_FEWEST_OPPOSITE, _NOTABLE * held))


def _one_strand(selection: Selection) -> bool:
    return not np.ptp(selection.peaks.loci.strands[selection.rows])


def _opposite_genes(selection: Selection) -> tuple[int, int]:
    """How many peaks lie only opposite a gene, and how many in or opposite one."""
    genes = selection.reference.require_annotation("Checking strands").transcripts.transcribed
    outside = selection.windows.places[selection.windows.genes < 0]
    opposite = sense_and_opposite(genes, outside)[1]
    return opposite, len(selection) - len(outside) + opposite
