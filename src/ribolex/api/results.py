"""What the commands that make a folder return."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import polars as pl
lazy from matplotlib.axes import Axes

from ribolex.api.commands import Command
from ribolex.core.errors import UsageError
from ribolex.core.motif import Pwm
from ribolex.core.progress import log
from ribolex.core.study import Study
from ribolex.io.folder import ResultFolder
from ribolex.io.output import Destination
from ribolex.plot.figure import Figure
from ribolex.plot.logos import logo
from ribolex.report.files import REPORT_NAME, format_json, result_files
from ribolex.report.part import Page, Part
lazy from ribolex.api.predictor import Predictor
lazy from ribolex.report.pages import notebook_card

__all__ = ["Discovery", "Motif", "Output", "Result"]


class _NoTableError(UsageError, AttributeError):
    """So that `hasattr(result, "genes")` answers."""


class Motif(Pwm):
    """A position weight matrix, which shows its logo in a notebook.

    Attributes:
        name: Such as `1-UGCAUG`.
        matrix: Position × nucleotide probabilities, in the order A, C, G, U.
        alias: The name of the closest known motif, if any is close.

    Example:
        >>> motif = ribolex.motifs(bound, control=unbound).motifs[0]
        >>> "UGCAUG" in motif.consensus
        True
        >>> motif.plot().get_ylabel()
        'bits'
    """

    @classmethod
    def of(cls, motif: Pwm) -> Self:
        return cls(**{spec.name: getattr(motif, spec.name) for spec in fields(motif)})

    def __repr__(self) -> str:
        return f"<Motif: {' '.join(filter(None, [self.name, self.alias]))}>"

    def _repr_svg_(self) -> str:
        return self.logo.svg

    @cached_property
    def logo(self) -> Figure:
        return logo("logo", self.matrix, self.alphabet)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the logo.

        Args:
            ax: Your own Matplotlib axes. By default, those of a new figure.
        """
        return self.logo.plot(ax)


@dataclass(frozen=True, eq=False, repr=False)
class Output:
    """The contents of a result folder, whether or not it was written."""

    _part: Part
    _page: Page | None
    _formats: Sequence[str]

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.summary.get('answer', ', '.join(self.files))}>"

    def _repr_html_(self) -> str | None:
        return notebook_card(self._page) if self._page else None

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The contents of `summary.json`."""
        return dict(json.loads(format_json(self._part.summary)))

    @property
    def tables(self) -> Mapping[str, pl.DataFrame]:
        """Every table as a Polars frame, by the name of its file."""
        return self._part.tables

    @property
    def figures(self) -> Mapping[str, Figure]:
        """Every figure of the report, by the stem of its files in `figures/`."""
        return self._page.figures if self._page else {}

    @cached_property
    def files(self) -> Mapping[str, str | bytes]:
        """The contents of each file, by name. The figures are drawn when this is first read."""
        return result_files(self._part, self._page, self._formats)

    def save(self, folder: Destination) -> None:
        """Write the folder, as `output` would have.

        Args:
            folder: Its name. An earlier result in it is replaced.
        """
        ResultFolder(folder).write(self.files)

    def _table(self, name: str) -> pl.DataFrame:
        if name not in self.tables:
            raise _NoTableError(f"This result has no {name}. It has {', '.join(self.tables)}.")
        return self.tables[name]


def table(name: str, holds: str) -> cached_property[pl.DataFrame]:
    """A result's attribute for one of its tables."""

    def read(result: Output) -> pl.DataFrame:
        return result._table(name)

    read.__doc__ = f"`{name}` as a Polars frame: {holds}."
    return cached_property(read)


@dataclass(frozen=True, eq=False, repr=False)
class Result(Output):
    """What `motifs` and `dataset` return. It has those of the tables that its folder would.

    Attributes:
        study: Its `positives` and `controls` are the sequences that were compared.
        motifs: The significant motifs, best first.
        model: The model, which only `discover` fits.

    Example:
        >>> result = ribolex.motifs(bound, control=unbound)
        >>> result.motif_table["share"][0] > 0.9
        True
        >>> result.figures["logo"].save("logo.pdf")
    """

    study: Study
    motifs: Sequence[Motif] = ()
    model: Predictor | None = None

    motif_table = table("motifs.tsv", "each motif's figures")
    contexts = table("context.tsv", "what is enriched on each side of each motif")
    pairs = table("pairs.tsv", "motifs that keep an order and a spacing")
    structure = table("structure.tsv", "the predicted pairing around each leading motif")
    control_motif_table = table("control_motifs.tsv", "the motifs of the second condition")
    control_contexts = table("control_context.tsv", "their contexts")
    control_pairs = table("control_pairs.tsv", "their pairs")
    motif_sites = table("motif_sites.bed", "every occurrence of each motif")
    words = table("words.tsv", "each 5-mer's enrichment and place")
    peaks = table("peaks.tsv", "each locus with its gene, region, score and motifs")
    genes = table("genes.tsv", "each gene that holds a peak")
    repeats = table("repeats.tsv", "the peaks in each family of repeats")
    profiles = table("profiles.tsv", "the peaks around each landmark of their genes")
    motif_profiles = table("motif_profiles.tsv", "the same for each motif's sites")
    shared = table("shared.bed", "the loci that both conditions have")
    only_positive = table("only_positive.bed", "the loci of the first condition alone")
    only_control = table("only_control.bed", "the loci of the second condition alone")
    crosslink_sites = table("crosslink_sites.bed", "the sites that were picked from the counts")
    skipped = table("skipped.tsv", "each peak or sequence that was not used, and why")
    scores = table("scores.tsv", "each sequence's held-out score")
    sites = table("sites.bed", "the model's held-out sites")
    model_contexts = table("contexts.tsv", "the contexts that the `contexts` model scored")
    regions = table("regions.bed", "the stretches that the `contexts` model scores as bound")
    stages = table("stages.tsv", "the `contexts` model's accuracy at each stage")
    tuning = table("tuning.tsv", "the trials of `tune`")
    branches = table("branches.tsv", "the branches of the `hmm` that each sequence takes")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Discovery(Result):
    """What `discover` returns: a `Result` that has a model."""

    model: Predictor | Any
    """None only where `crosslinks` gave no sites, which is too rare to make every caller check."""


def open_folder(request: Command, names: Iterable[str]) -> ResultFolder | None:
    """The folder at `output`, once it is known to be able to take these files."""
    if request.output is None:
        return None
    if request.output in ("", "-"):
        raise UsageError("This command writes a folder. Give -o the folder's name.")
    folder = ResultFolder(request.output, request.inputs)
    folder.check([*names, "summary.json"])
    return folder


def deliver[Delivered: Output](result: Delivered, folder: ResultFolder | None) -> Delivered:
    """Write the result if there is a folder for it, and say what it found."""
    if folder:
        folder.write(result.files)
    if answer := result.summary.get("answer"):
        log.info("%s", "\n  ".join([answer, *result.summary.get("caveats", ())]))
    if folder and REPORT_NAME in result.files:
        log.info("The report is %s", folder.path / REPORT_NAME)
    return result
