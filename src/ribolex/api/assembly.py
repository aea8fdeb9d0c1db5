"""From what users give to a study: the one place that chooses how controls are made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

from numpy.random import Generator

from ribolex.api.commands import COMMANDS
from ribolex.api.inputs import SequenceInput, is_path, load_labelled
from ribolex.api.options import Options, option_types
from ribolex.api.settings import InputSettings
from ribolex.core.alphabet import ALPHABETS, RNA, Alphabet
from ribolex.core.errors import InputError, UsageError
from ribolex.core.progress import log, task
from ribolex.core.records import Ledger, Records
from ribolex.core.study import Study
from ribolex.genome.exons import coding_exons
from ribolex.genome.reference import Reference, open_reference
from ribolex.genome.windows import peak_records, peak_windows
from ribolex.io.kinds import kind_of
from ribolex.io.text import PathLike, Source
from ribolex.options.base import LONGEST, MAX_LETTERS, SHORTEST, flag
from ribolex.options.study import ControlSettings, ExonSettings, PeakSettings, ReferenceSettings
from ribolex.study.controls.conditions import two_condition_study
from ribolex.study.controls.genomic import coding_study, genomic_study
from ribolex.study.controls.neutral import neutral_contrast
from ribolex.study.controls.registry import make_study
from ribolex.study.splits.redundancy import remove_redundant

Positives: TypeAlias = SequenceInput | Sequence[PathLike] | None
"""Sequences, or a file of peaks; replicates are a list of `Path`s; None for coding exons."""


@dataclass(frozen=True)
class Request:
    """A command's inputs and options, before anything is read."""

    command: str
    files: list[PathLike]
    """The files of positives, unless they are in memory."""
    in_memory: SequenceInput | None
    control: SequenceInput | None
    options: Options

    @classmethod
    def of(cls, command: str, positives: Positives, keywords: Mapping[str, Any]) -> Self:
        control = keywords.get("control")
        named = {**keywords, "control": control if is_path(control) else None}
        options = COMMANDS[command].parse(named)
        files: list[Any] = [positives] if is_path(positives) else []
        # In a list, a str is a sequence, unless there is a genome to cut peaks from.
        if isinstance(positives, list | tuple) and (
            options[ReferenceSettings].genome
            or any(is_path(each) and not isinstance(each, str) for each in positives)
        ):
            files = list(positives)
        if options[InputSettings].coding_exons == (positives is not None):
            raise UsageError("Give a file of positives, or else pass --coding-exons.")
        in_memory: Any = None if files else positives
        return cls(command, files, in_memory, options[ControlSettings].control or control, options)

    @property
    def inputs(self) -> list[PathLike]:
        """Every file that is read, and so must not be overwritten."""
        return [*self.files, *self.options.files()]

    @property
    def alphabet(self) -> Alphabet:
        return ALPHABETS[self.options[InputSettings].alphabet]


def assemble(request: Request, rng: Generator, reference: Reference | None = None) -> Study:
    """Read the inputs and set controls beside the positives."""
    options = request.options
    reference = reference or open_reference(options[ReferenceSettings])
    settings, peaks = options[ControlSettings], _peak_sources(request.files, request)
    method = settings.control_method
    other = _peak_sources([request.control] if is_path(request.control) else [], request)
    if not peaks and not other:
        _warn_of_peak_options(options)
    with task("Reading"):
        if peaks and other and method is None:
            study = two_condition_study(peaks, other[0], reference, options[PeakSettings], rng=rng)
        elif peaks and request.control is None and method in (None, "genomic"):
            study = genomic_study(peaks, reference, options[PeakSettings], rng=rng)
        elif peaks and request.control is None and method == "neutral":
            coding = coding_study(peaks, reference, options[PeakSettings], rng=rng)
            study = neutral_contrast(coding, settings, rng=rng)
        elif peaks and request.control is None and method == "dicodon":
            coding = coding_study(peaks, reference, options[PeakSettings], rng=rng)
            bound = Records(coding.positives, coding.positive_ledger)
            study = _from_records(bound, None, options, rng)
        elif method == "genomic":
            raise UsageError("--control-method genomic needs peaks as positives, and no --control.")
        elif peaks:
            windows = peak_windows(peaks, reference, options[PeakSettings])
            given = _read_controls(request, reference)
            study = windows.annotate(_from_records(windows.records, given, options, rng))
        else:
            study = _from_records(*read_sides(request, reference), options, rng)
    _log_account(study)
    return study


def _warn_of_peak_options(options: Options) -> None:
    """No error, since the options of a batch reach rows of every kind."""
    names = [*option_types(PeakSettings), *["genome"] * (not options[InputSettings].coding_exons)]
    if idle := [flag(name) for name in names if name in options.given]:
        log.warning("Only peaks take %s. These sequences are used as they are.", ", ".join(idle))


def _from_records(
    positives: Records, given: Records | None, options: Options, rng: Generator
) -> Study:
    settings, inputs = options[ControlSettings], options[InputSettings]
    if inputs.coding_exons and settings.control_method is None and given is None:
        settings = replace(settings, control_method="neutral")
    if inputs.coding_exons if inputs.nonredundant is None else inputs.nonredundant:
        positives = remove_redundant(positives, rng=rng)
    if given is not None and settings.control_method is None:
        given = _trainable(given)
    return make_study(_trainable(positives), given, settings, rng=rng)


def read_sides(request: Request, reference: Reference) -> tuple[Records, Records | None]:
    """Positives that are not peaks, and the user's own controls if there are any."""
    options, given = request.options, None
    if options[InputSettings].coding_exons:
        code = options[ControlSettings].genetic_code
        positives = coding_exons(reference, options[ExonSettings], genetic_code=code)
    elif len(request.files) > 1:
        raise UsageError("Only peak files can be replicates. Pass controls with --control.")
    else:
        positives, given = _sequence_sides(request)
    if given is not None and request.control is not None:
        raise UsageError("The table's label column gives controls already. Leave out --control.")
    return positives, _read_controls(request, reference) if given is None else given


def _read_controls(request: Request, reference: Reference) -> Records | None:
    if request.control is None:
        return None
    if is_path(request.control) and (peaks := _peak_sources([request.control], request)):
        return peak_records(peaks, reference, request.options[PeakSettings])
    sequences, labels = load_labelled(request.control, request.alphabet)
    controls = Records(sequences, Ledger(_name(request.control, "the controls")))
    # Where every row is bound, the table is a second condition, and the user means all of it.
    return (
        controls if labels is None or labels.all() else controls.skip(labels, "labelled as bound")
    )


def _sequence_sides(request: Request) -> tuple[Records, Records | None]:
    given = request.files[0] if request.files else request.in_memory
    sequences, labels = load_labelled([] if given is None else given, request.alphabet)
    ledger = Ledger(_name(given, "the positives"))
    if labels is None or labels.all():
        return Records(sequences, ledger), None
    if not labels.any():
        raise InputError(f"{ledger.source}: no row is labelled as bound.")
    return Records(sequences.take(labels), ledger), Records(sequences.take(~labels), ledger)


def _peak_sources(files: Sequence[PathLike], request: Request) -> list[Source]:
    """The files, if they hold peaks."""
    sources = [Source.of(each) for each in files]
    peaks = [source for source in sources if kind_of(source) == "peaks"]
    if not peaks:
        return []
    if len(peaks) < len(sources):
        raise UsageError("Peaks and sequences cannot be mixed. Pass controls with --control.")
    if request.options[ReferenceSettings].genome is None:
        raise UsageError(f"{peaks[0]} holds peaks. Pass the genome that they lie on as --genome.")
    if request.alphabet != RNA:
        raise InputError(f"{peaks[0]}: peaks give RNA, where protein sequences are needed.")
    return peaks


def _trainable(records: Records) -> Records:
    sequences, source = records.sequences, records.ledger.source
    if not len(records):
        raise InputError(f"{source}: there are no sequences.")
    if len(sequences.codes) > MAX_LETTERS:
        raise InputError(f"{source}: over the limit of {MAX_LETTERS:,} letters. Take a sample.")
    records = records.skip_unusable(
        sequences.known_lengths < SHORTEST,
        f"fewer than {SHORTEST} known letters",
        "Give each site with its flanks.",
    )
    return records.skip_unusable(
        records.sequences.lengths > LONGEST,
        f"longer than {LONGEST:,} letters",
        "Give windows around the sites, or give peaks and --genome.",
    )


def _name(given: object, otherwise: str) -> str:
    return str(Source.of(given)) if is_path(given) else otherwise


def _log_account(study: Study) -> None:
    positives, controls = f"{study.bound.sum():,}", f"{study.unbound.sum():,}"
    log.info(
        "%s positives, against %s controls: %s.", positives, controls, study.control.description
    )
    for side, ledger in (("positives", study.positive_ledger), ("controls", study.control_ledger)):
        if ledger.merged:
            log.info("  %s %s merged into others", f"{ledger.merged:,}", side)
        for reason, count in ledger.reasons():
            log.info("  %s %s skipped: %s", f"{count:,}", side, reason)
