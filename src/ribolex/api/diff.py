"""`diff`: the sites that change between two conditions, and what sets them apart."""

from collections import Counter
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from ribolex.api.commands import Diff
from ribolex.api.results import DiffResult
from ribolex.api.running import Delivery, command, running, start_checksums
from ribolex.core.arrays import Floats, label_codes, mostly
from ribolex.core.axis import Axis
from ribolex.core.cdna_counts import Counts
from ribolex.core.errors import InputError, UsageError
from ribolex.core.intervals import Chains, Intervals
from ribolex.core.progress import log, task
from ribolex.core.sequences import Ledger
from ribolex.genome.abundance import Abundance, candidate_sites
from ribolex.genome.libraries import check_lengths, check_libraries, library_table
from ribolex.genome.peak_selection import Selection
from ribolex.genome.reference import Reference, open_reference, some_names
from ribolex.genome.regions import RegionMap
from ribolex.genome.windows import Placer
from ribolex.inference.changed_sites import FEWEST, Contrast
from ribolex.inference.differential import design_of, find_changes
from ribolex.io.alignments import ReadOptions
from ribolex.io.crosslinks import Library, read_crosslinks
from ribolex.io.motifs import read_motifs
from ribolex.io.sample_sheet import Sample
from ribolex.io.source import Source, as_source
from ribolex.options.study import PeakSettings, ReferenceSettings
from ribolex.report.diff import diff_page
from ribolex.results.analysis import MotifTables
from ribolex.results.diff import WAYS, Cause, Comparison, DiffTables
from ribolex.results.outputs import When
from ribolex.results.study import Account
lazy from ribolex.inference.analysis import Analysis, with_structure
lazy from ribolex.models.atlas.atlas import open_atlas, word_atlas
lazy from ribolex.motif_engine.study_motifs import find_motifs

__all__ = ["diff"]

_STEADY_P = 0.1
"""A site with a smaller p value may have changed, and so is no control."""


@command(Diff)
def diff(request: Diff) -> DiffResult:
    """Find the sites whose binding changes relative to their RNA, and what they have in common.

    Returns:
        The tables, figures and sentence, whether or not they were written.
    """
    samples, sheet = request.sheet, as_source(request.samples, "samples")
    conditions, design = _design(samples, request.reference, sheet)
    run = When.SEARCH if request.genome else When.ALWAYS
    run |= When.GENES if request.annotation else When.ALWAYS
    delivery = Delivery(DiffResult, request, request.report, run)
    if request.search.known:
        read_motifs(request.search.known)
    with running(request) as rng:
        start_checksums(request.inputs)
        settings = ReferenceSettings.of(genome=request.genome, annotation=request.annotation)
        reference = open_reference(settings)
        peaks = _read_peaks(request, reference)
        axis = peaks.axis if peaks else reference.axis_of(())
        libraries, inputs, axis = _read_libraries(samples, axis, request)
        axis = axis.including(peaks.axis.names) if peaks else axis
        every = [*libraries, *dict.fromkeys(inputs)]
        shifts = check_libraries([replace(x, axis=axis) for x in every], reference.annotation)
        if request.genome:
            check_lengths(every, axis, reference.lengths_on(axis), str(reference.genome))

        counts, annotation = [each.counts for each in libraries], reference.annotation
        regions = annotation.regions if annotation else None
        sites = _sites(counts, peaks, regions)
        # One input for both conditions cannot show how their RNA differs.
        fed = {(each, sample.condition) for each, sample in zip(inputs, samples, strict=False)}
        inputs = inputs if len(inputs) == len(samples) and len(fed) == len(set(inputs)) else []
        with task("Testing the sites"):
            abundance = Abundance.of(sites, counts, [each.counts for each in inputs], regions)
            sharers = [inputs.count(each) for each in inputs] or [1]
            changes = find_changes(abundance, design, np.array(sharers))
        held = Counts.added([each.inside(sites)[0] for each in counts])
        summits = held.strongest(Chains.single(sites))
        if peaks and mostly(summits < 0):
            raise InputError(
                f"{peaks.source}: {(summits < 0).sum():,} of {len(sites):,} peaks hold no "
                "crosslink. Are they of one experiment and assembly, on the same strands?"
            )
        placer = Placer(PeakSettings.window, "genomic", annotation)
        windows = placer.around(np.where(summits < 0, sites.starts, summits))
        tested = (annotation, abundance, windows, changes, request.max_fdr)
        comparison = Comparison(samples, conditions, libraries, axis, *tested)

        groups = [each.condition for each in samples] + ["input"] * (len(every) - len(samples))
        account = Account(peaks.ledger(), len(peaks)) if peaks else Account(Ledger(), len(sites))
        tables = DiffTables(
            comparison,
            _causes(comparison, reference, request, rng),
            library_table(every, groups, shifts, sites),
            {"peak" if peaks else "site": account},
        )
        title = request.report.name or f"{conditions[1]} against {conditions[0]}"
        return delivery.deliver(tables, diff_page(title, tables))


def _design(
    samples: list[Sample], reference: str | None, sheet: Source
) -> tuple[tuple[str, str], Floats]:
    """The reference and the other condition, and the regression that tells them apart."""
    names = list(dict.fromkeys(each.condition for each in samples))
    if len(names) != 2:
        found = f"{len(names)}: {some_names(names)}" if names[1:] else f"only {names[0]}"
        raise InputError(f"{sheet}: diff compares two conditions, and this sheet has {found}.")
    if reference not in (None, *names):
        raise UsageError(f"--reference is {reference}, but {sheet} has {names[0]} and {names[1]}.")
    first, second = names[::-1] if reference == names[1] else names
    treated = np.array([each.condition == second for each in samples])
    design = design_of(treated, label_codes(each.batch for each in samples))
    if np.linalg.matrix_rank(design) < design.shape[1]:
        raise InputError(
            f"{sheet}: no batch holds both conditions, so a change cannot be told from the effect "
            "of a batch. To take that risk, leave out the column batch."
        )
    return (first, second), design


def _read_peaks(request: Diff, reference: Reference) -> Selection | None:
    settings = PeakSettings.whole(request.filters, request.columns)
    files = [each for role, each in request.sources() if role == "peaks"]
    return Selection(files, reference, settings) if files else None


def _read_libraries(
    samples: list[Sample], axis: Axis, request: Diff
) -> tuple[list[Library], list[Library], Axis]:
    """Each sample's library, the input of each that has one, and the axis of them all.

    A sample without an input takes its condition's, if that has exactly one.
    """
    offered = {(each.condition, tuple(each.input)) for each in samples if each.input}
    choices = Counter(condition for condition, _ in offered)
    lone = {condition: files for condition, files in offered if choices[condition] == 1}
    inputs = [tuple(each.input) or lone.get(each.condition, ()) for each in samples]
    names = {tuple(each.crosslinks): each.name for each in samples}
    for files, sample in zip(inputs, samples, strict=True):
        names.setdefault(files, f"{sample.name} input")
    options, read = ReadOptions(genome=Source.of(request.genome) if request.genome else None), {}
    for files in filter(None, names):
        read[files] = replace(read_crosslinks(files, axis, options), name=names[files])
        axis = read[files].axis
    return [read[tuple(x.crosslinks)] for x in samples], [read[x] for x in inputs if x], axis


def _sites(counts: list[Counts], peaks: Selection | None, regions: RegionMap | None) -> Intervals:
    if peaks:  # Single crosslink sites grow until those that count as one locus meet.
        return peaks.called.widen(peaks.merge_distance // 2, peaks.merge_distance // 2).union()
    with task("Picking sites"):
        sites = candidate_sites(counts, regions)
    if not len(sites):
        raise InputError("No site stands out in these libraries. Give the sites with --peaks.")
    log.info(f"Picked {len(sites):,} sites from all the libraries, blind to their conditions.")
    return sites


def _causes(
    comparison: Comparison, reference: Reference, request: Diff, rng: Generator
) -> dict[str, Cause]:
    windows, annotation, changes = comparison.windows, comparison.annotation, comparison.changes
    unchanged = (changes.p > _STEADY_P) & (changes.q > request.max_fdr)
    causes, sequences = {}, None
    for way, condition in zip(WAYS, comparison.conditions, strict=True):
        if min((changed := comparison.going(way)).sum(), unchanged.sum()) < FEWEST:
            continue
        own = [each.condition == condition for each in comparison.samples]
        contrast = Contrast(windows, changed, unchanged, comparison.abundance.cdnas @ own)
        motifs = None
        if request.genome and sequences is None:
            codes = reference.letters(comparison.axis, windows.chains.blocks)
            sequences = windows.sequences(codes, comparison.axis, annotation)
        if sequences and (study := contrast.study(sequences, rng=rng)):
            atlas = open_atlas(request.atlas)
            words = word_atlas(atlas.words, atlas.names, atlas.proteins) if atlas else None
            analysis = Analysis(study, find_motifs(study, request.search, words, rng=rng))
            analysis = analysis if request.report.no_report else with_structure(analysis, rng=rng)
            motifs = MotifTables(analysis.found, study)
        causes[way] = Cause(contrast.places(annotation) if annotation else [], motifs)
    return causes
