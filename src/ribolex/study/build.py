"""From what users give to a study: the one place that chooses positives and controls."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import ALPHABETS
from ribolex.core.errors import InputError, UsageError
from ribolex.core.progress import log, task
from ribolex.core.sequences import Records
from ribolex.core.study import Control, Study
from ribolex.genome.clip_library import Experiment, read_experiment
from ribolex.genome.gene_sequences import coding_exons
from ribolex.genome.peak_selection import Selection
from ribolex.genome.peak_windows import PeakWindows, peak_windows
from ribolex.genome.reference import Reference
from ribolex.io.sequences import kind_of, load_labelled
from ribolex.io.source import Source
from ribolex.options.base import LONGEST, MAX_LETTERS, SHORTEST
from ribolex.options.study import ControlSettings, StudySettings
from ribolex.study.controls import codons, twins
from ribolex.study.controls.conditions import two_condition_study
from ribolex.study.controls.crosslinks import FEWEST_SITES, crosslink_study, empty_study
from ribolex.study.controls.genomic import genomic_study
from ribolex.study.controls.given import gc_study, given_study
from ribolex.study.redundancy import remove_redundant

_TWINNINGS: dict[str, tuple[Control, Callable[..., Study]]] = {
    "shuffle": (twins.SHUFFLE, twins.shuffle_study),
    "segment": (twins.SEGMENT, twins.segment_study),
    "neutral": (codons.NEUTRAL, codons.neutral_study),
    "dicodon": (codons.DICODON, codons.dicodon_study),
}
"""The methods that make one control from each positive."""


def build_study(
    positives: object,
    settings: StudySettings,
    reference: Reference,
    *,
    rng: Generator,
    scorable: int | None = None,
) -> Study:
    """Read the inputs, and set controls beside the positives.

    With `scorable`, the study only tests a model that needs this many known letters, and sequences
    that come with their own controls may have any length.
    """
    if settings.counts.crosslinks:
        return _from_crosslinks(positives, settings, reference, rng)
    return _build(positives, settings, reference, rng, scorable=scorable)


def _from_crosslinks(
    positives: object, settings: StudySettings, reference: Reference, rng: Generator
) -> Study:
    """Windows on the strongest crosslinks of the peaks, or of sites picked from the counts.

    Where next to no site can be picked, the study is empty: that is an answer, and no error.
    """
    if settings.reference.genome is None:
        raise UsageError("--crosslinks needs the genome that they lie on. Pass --genome.")
    if positives is not None and not peak_sources(positives, settings):
        raise UsageError("--crosslinks goes with peaks or stands alone, but not with sequences.")
    if peak_sources(settings.controls.control, settings):
        raise UsageError(
            "--crosslinks would centre the windows of only one condition. To compare two "
            "conditions, give their peaks without it."
        )
    if positives is None and settings.peaks.min_replicates > 1:
        raise UsageError("--min-replicates needs peaks: a site of --crosslinks needs two anyway.")
    clip, background = map(_sources, (settings.counts.crosslinks, settings.counts.input_crosslinks))
    experiment = read_experiment(clip, background, reference, need_counts=positives is None)
    picked = experiment.pick_sites(settings.counts.site_fdr) if positives is None else None
    if picked and len(picked.table) < FEWEST_SITES:
        study = empty_study(experiment)
    else:
        if picked:
            positives = picked.source
            settings = replace(settings, peaks=replace(settings.peaks, columns=None))
        study = _build(positives, settings, reference, rng, experiment=experiment)
    if picked:  # How their columns were read is no concern of the user's.
        study = replace(study, positive_ledger=replace(study.positive_ledger, readings=()))
    peaks = study.detail(PeakWindows)
    sites = picked.windows if picked else peaks.selection.called if peaks else None
    assert sites is not None
    return study.with_details(experiment.digest(study.positives.loci, sites, picked, rng=rng))


def _build(
    positives: object,
    settings: StudySettings,
    reference: Reference,
    rng: Generator,
    *,
    scorable: int | None = None,
    experiment: Experiment | None = None,
) -> Study:
    wanted = settings.controls
    method, own = wanted.control_method, wanted.control is not None
    peaks, other = peak_sources(positives, settings), peak_sources(wanted.control, settings)
    unique = bool(wanted.nonredundant)
    with task("Reading"):
        if experiment and not own and method in (None, "crosslinks"):
            selection = Selection(peaks, reference, settings.peaks, experiment=experiment)
            return crosslink_study(selection, experiment, nonredundant=unique, rng=rng)
        if method == "crosslinks":
            raise UsageError("--control-method crosslinks needs --crosslinks, and no --control.")
        if peaks and other and method is None:
            return two_condition_study(
                peaks, other[0], reference, settings.peaks, nonredundant=unique, rng=rng
            )
        if peaks and not own and method in (None, "genomic", "neutral", "dicodon"):
            coding = method in ("neutral", "dicodon")
            study = genomic_study(
                peaks,
                reference,
                settings.peaks,
                coding=coding,
                nonredundant=unique,
                experiment=experiment,
                rng=rng,
            )
            if method == "dicodon" and (windows := study.detail(PeakWindows)):
                return windows.annotate(add_controls(windows.records, None, wanted, rng=rng))
            return codons.neutral_contrast(study, wanted, rng=rng) if coding else study
        if method == "genomic":
            raise UsageError("--control-method genomic needs peaks, and no --control.")
        if peaks:
            windows = peak_windows(peaks, reference, settings.peaks, experiment)
            controls = _read_controls(settings, reference)
            return windows.annotate(_from_records(windows.records, controls, wanted, rng))
        bound, controls = _read_sides(positives, settings, reference)
        if scorable is not None and controls is not None and method is None:
            sides = (_long_enough(each, scorable) for each in (bound, controls))
            return given_study(*sides, rng=rng)
        return _from_records(bound, controls, wanted, rng)


def add_controls(
    positives: Records, given: Records | None, settings: ControlSettings, *, rng: Generator
) -> Study:
    """Put the positives beside the `given` controls, or beside those of the chosen method."""
    for records in (positives, given):
        if records is not None and not len(records):
            raise InputError(f"{records.ledger.source or 'The input'}: no sequence can be used.")
    if given is not None and settings.control_method is None:
        # Controls that `dataset` made from these positives are still their twins, and made up.
        if (earlier := twins.twinning_method(positives.sequences, given.sequences)) in _TWINNINGS:
            return Study.of(positives, given, _TWINNINGS[earlier][0], twins=True)
        return given_study(positives, given, rng=rng)
    method = settings.control_method or "shuffle"
    if method == "genomic":
        raise UsageError("--control-method genomic needs peaks and --genome, not sequences.")
    if method != "shuffle" and positives.sequences.alphabet.name != "rna":
        raise UsageError(f"--control-method {method} is for RNA. Use shuffle, or --control.")
    with task("Making controls"):
        if method == "gc":
            if given is None:
                raise UsageError("--control-method gc draws from --control. Pass that too.")
            return gc_study(positives, given, rng=rng)
        if settings.control is not None:
            raise UsageError(
                f"--control-method {method} makes its own controls. Leave out that or --control."
            )
        _, make_twins = _TWINNINGS[method]
        return _set_aside(make_twins(positives, settings, rng=rng), given)


def peak_sources(given: object, settings: StudySettings) -> list[Source]:
    """The files or frames, if they hold peaks."""
    sources = _sources(given)
    peaks = [source for source in sources if kind_of(source, settings.peaks.columns) == "peaks"]
    if not peaks:
        return []
    if len(peaks) < len(sources):
        raise UsageError("Peaks and sequences cannot be mixed. Pass controls with --control.")
    if settings.reference.genome is None:
        raise UsageError(f"{peaks[0]} holds peaks. Pass the genome that they lie on as --genome.")
    if settings.controls.alphabet != "rna":
        raise InputError(f"{peaks[0]}: peaks give RNA, where protein sequences are needed.")
    return peaks


def _sources(given: object) -> Sequence[Source]:
    listed = given if isinstance(given, tuple) else [given]
    return [each for each in listed if isinstance(each, Source)]


def _from_records(
    positives: Records, given: Records | None, settings: ControlSettings, rng: Generator
) -> Study:
    if settings.coding_exons and settings.control_method is None and given is None:
        settings = replace(settings, control_method="neutral")
    if settings.coding_exons if settings.nonredundant is None else settings.nonredundant:
        positives = remove_redundant(positives, rng=rng)
    if given is not None and settings.control_method is None:
        given = _trainable(given)
    return add_controls(_trainable(positives), given, settings, rng=rng)


def _read_sides(
    given: object, settings: StudySettings, reference: Reference
) -> tuple[Records, Records | None]:
    """Positives that are not peaks, and the user's own controls if there are any."""
    if settings.controls.coding_exons:
        exons = coding_exons(reference, settings.controls)
        return exons, _read_controls(settings, reference)
    if len(files := _sources(given)) > 1:
        raise UsageError("Only peak files can be replicates. Pass controls with --control.")
    given, alphabet = files[0] if files else given, ALPHABETS[settings.controls.alphabet]
    records, labels = load_labelled(given, alphabet, settings.peaks.columns, "the sequences")
    sequences, ledger = records.sequences, records.ledger
    if labels is None or labels.all():
        return records, _read_controls(settings, reference)
    if not labels.any():
        raise InputError(f"{ledger.source}: no row is labelled as bound.")
    if settings.controls.control is not None:
        raise UsageError("The table's label column gives controls already. Leave out --control.")
    return Records(sequences.take(labels), ledger), Records(sequences.take(~labels), ledger)


def _read_controls(settings: StudySettings, reference: Reference) -> Records | None:
    if (given := settings.controls.control) is None:
        return None
    if peaks := peak_sources(given, settings):
        return peak_windows(peaks, reference, settings.peaks).records
    alphabet = ALPHABETS[settings.controls.alphabet]
    controls, labels = load_labelled(given, alphabet, settings.peaks.columns, "the controls")
    # Where every row is bound, the table is a second condition, and the user means all of it.
    if labels is None or labels.all():
        return controls
    return controls.skip(labels, "labelled as bound")


def _trainable(records: Records) -> Records:
    sequences, source = records.sequences, records.ledger.source
    units = sequences.alphabet.units
    if not len(records):
        raise InputError(f"{source}: there are no sequences.")
    if len(sequences.codes) > MAX_LETTERS:
        raise InputError(f"{source}: over the limit of {MAX_LETTERS:,} {units}. Take a sample.")
    records = _long_enough(records, SHORTEST, "Give each site with its flanks.")
    return records.skip_unusable(
        records.sequences.lengths > LONGEST,
        f"longer than {LONGEST:,} {units}",
        "Give windows around the sites, or give peaks and --genome.",
    )


def _long_enough(records: Records, least: int, advice: str = "") -> Records:
    short = records.sequences.known_lengths < max(least, 1)
    reason = f"fewer than {least} known {records.sequences.alphabet.units}"
    return records.skip_unusable(short, reason, advice)


def _set_aside(study: Study, given: Records | None) -> Study:
    """List the controls that came in the positives' own table, now that others replace them."""
    if given is None:
        return study
    reason = f"replaced by --control-method {study.control.method}"
    log.warning(f"{len(given):,} controls of {given.ledger.source} are {reason}.")
    return replace(study, control_ledger=given.skip(np.ones(len(given), bool), reason).ledger)
