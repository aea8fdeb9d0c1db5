"""What the commands that make a folder return, and `load`, which opens such a folder again."""

import html
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self
lazy from xml.etree.ElementTree import ParseError

import polars as pl
lazy from matplotlib.axes import Axes

from ribolex.core.alphabet import PROTEIN, RNA
from ribolex.core.errors import InputError, Named, UsageError
from ribolex.core.motif import Pwm
from ribolex.core.sequences import Ledger, Records
from ribolex.core.study import Control, Study
from ribolex.io.folder import FIGURES, ResultFolder
from ribolex.io.output import Destination
from ribolex.io.source import MODEL_NAME
from ribolex.options.results import ReportSettings
from ribolex.plot.figure import Figure, SavedFigure
from ribolex.report.page import Page, notebook_card, report_page
from ribolex.results.outputs import (
    FIGURE_NUMBERS,
    INDEX_NAME,
    REPORT_NAME,
    SUMMARY_FORMAT,
    SUMMARY_NAME,
    AnnotateOutputs,
    BatchOutputs,
    DiffOutputs,
    File,
    MapOutputs,
    StudyOutputs,
    Table,
    When,
    files_of,
)
lazy from ribolex.api.predictor import Predictor, load_model
lazy from ribolex.io.fasta import read_fasta
lazy from ribolex.io.manifest import check_name
lazy from ribolex.io.motifs import read_motifs
lazy from ribolex.plot.logos import logo

__all__ = [
    "Annotation",
    "BatchResult",
    "DiffResult",
    "Discovery",
    "MapResult",
    "Motif",
    "Output",
    "Result",
    "load",
]

_INLINE_FIGURE = re.compile(r"(<svg .*?</svg>)(?:</div>\s*<figcaption>([^<]*))?", re.DOTALL)
_CAPTION = re.compile(r'<figcaption>([^<]*) <span class="downloads"><a [\w-]+="([^"]*)\.svg"')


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
    """The contents of a result folder, whether or not it was written.

    [Each of its files](reference.md#result-folders) is also an attribute.
    """

    _page_name: ClassVar[str] = REPORT_NAME

    _contents: Mapping[str, str | bytes | pl.DataFrame]
    """By the name of the file. What `_page` gives is not here."""
    _page: Page | None = None
    _formats: Sequence[str] = ()

    @classmethod
    def of(
        cls,
        tables: object,
        run: When,
        summary: str | None,
        page: Page | None,
        report: ReportSettings | None,
        **held: Any,
    ) -> Self:
        # `tables` has an attribute for each entry of the list of outputs, under the same name.
        made = {file.name: getattr(tables, str(file.attrname)) for file in files_of(cls, run)}
        made[SUMMARY_NAME] = summary
        contents = {name: content for name, content in made.items() if content is not None}
        return (
            cls(contents, page, report.figure_formats, **held) if report else cls(contents, **held)
        )

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.summary.get('answer', ', '.join(self._contents))}>"

    def _repr_html_(self) -> str | None:
        return notebook_card(self._page) if self._page else None

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The contents of `summary.json`."""
        text = self._contents.get(SUMMARY_NAME)
        return dict(json.loads(text)) if isinstance(text, str | bytes) else {}

    @cached_property
    def tables(self) -> Mapping[str, pl.DataFrame]:
        """Every table as a Polars frame, by the name of its file."""
        return Named({n: table.frame(self._contents[n]) for n, table in self._listed.items()})

    @cached_property
    def figures(self) -> Mapping[str, Figure]:
        """Every figure of the report, by the stem of its files in `figures/`."""
        if self._page:
            return Named(self._page.figures)
        saved = {name: each for name, each in self._contents.items() if isinstance(each, bytes)}
        return Named(_saved_figures(saved, saved.get(self._page_name, b"").decode()))

    @cached_property
    def files(self) -> Mapping[str, str | bytes]:
        """The contents of each file, by name. The figures are drawn when this is first read."""
        files = {
            name: self._listed[name].format(content)
            if isinstance(content, pl.DataFrame)
            else content
            for name, content in self._contents.items()
        }
        if self._page:
            for name, figure in self.figures.items():
                stem, others = (
                    f"{FIGURES}/{name}",
                    (kind for kind in self._formats if kind != "svg"),
                )
                files |= {f"{stem}.svg": figure.svg, f"{stem}.tsv": figure.tsv}
                files |= {f"{stem}.{kind}": figure.render(kind) for kind in others}
            files[self._page_name] = report_page(self._page)
        return files

    def save(self, folder: Destination) -> None:
        """Write the folder, as `output` would have.

        Args:
            folder: Its name. An earlier result in it is replaced.
        """
        ResultFolder(folder).write(self.files)

    @cached_property
    def _listed(self) -> dict[str, Table]:
        held = (file for file in files_of(type(self)) if file.name in self._contents)
        return {file.name: file for file in held if isinstance(file, Table)}

    def _content_of(self, file: File[Any]) -> object:
        if file.name not in self._contents:
            raise _NoTableError(f"This result has no {file.name}. It has {', '.join(self.tables)}.")
        return self.tables.get(file.name, self._contents[file.name])


@dataclass(frozen=True, eq=False, repr=False)
class Result(Output, StudyOutputs):
    """What `motifs` and `dataset` return. It has those of the tables that its folder would.

    Attributes:
        motifs: The significant motifs, best first.
        model: The model, which only `discover` fits.

    Example:
        >>> result = ribolex.motifs(bound, control=unbound)
        >>> result.motif_table["share"][0] > 0.9
        True
        >>> result.figures["logo"].save("logo.pdf")
    """

    _study: Study | None = None
    motifs: Sequence[Motif] = ()
    model: Predictor | None = None

    @property
    def study(self) -> Study:
        """Its `positives` and `controls` are the sequences that were compared."""
        if self._study is None:
            raise _NoTableError("This folder holds no sequences. The command dataset writes them.")
        return self._study


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Discovery(Result):
    """What `discover` returns: a `Result` that has a model."""

    model: Predictor | Any
    """None only where `crosslinks` gave no sites, which is too rare to make every caller check."""


class Annotation(Output, AnnotateOutputs):
    """What `annotate` returns. Its sentence is `summary["answer"]`."""


class DiffResult(Output, DiffOutputs):
    """What `diff` returns. Its sentence is `summary["answer"]`."""


class MapResult(Output, MapOutputs):
    """What `rnamap` returns. Its sentence is `summary["answer"]`, and its figure `rna_map`."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BatchResult(Output, BatchOutputs):
    """The index of a batch, as `load` opens it. It has no summary, and `save` omits the rows."""

    _page_name = INDEX_NAME

    folder: Path

    @cached_property
    def rows(self) -> Mapping[str, Discovery]:
        """The result of each row that did not fail, by its name."""
        names = self.index.filter(pl.col("error").is_null())["name"].to_list()
        for name in names:
            check_name(name)
        return {name: load(self.folder / name) for name in names}


_KINDS: dict[str, type[Output]] = {
    "discover": Discovery,
    "motifs": Result,
    "dataset": Result,
    "annotate": Annotation,
    "diff": DiffResult,
    "rnamap": MapResult,
}


def load(folder: Destination) -> Any:
    """Open a result folder again, also one that an earlier version wrote.

    Args:
        folder: What a command such as `discover`, `diff` or `batch` wrote.

    Returns:
        What that command returned, or for a batch a `BatchResult`.

    Example:
        >>> ribolex.motifs(bound, control=unbound).save("saved")
        >>> ribolex.load("saved").motif_table["word"][0]
        'UGCAUGU'
    """
    path = ResultFolder(folder).path
    if not path.is_dir():
        raise InputError(f"{path}: there is no such folder. Give the one that a command wrote.")
    with _undamaged(path):
        result = _open(path)
        _ = result.tables  # So that damage shows here, and not in the middle of the user's work.
    return result


@contextmanager
def _undamaged(subject: object) -> Iterator[None]:
    faults = (OSError, ValueError, TypeError, KeyError, ParseError, pl.exceptions.PolarsError)
    try:
        yield
    except faults as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{subject}: this is damaged, or cannot be read: {cause}") from None


def _open(path: Path) -> Output:
    if (path / SUMMARY_NAME).is_file():
        summary = dict(json.loads((path / SUMMARY_NAME).read_bytes()))
    elif (path / BatchResult.index.name).is_file():
        files = ResultFolder(path).read([BatchResult.index.name], INDEX_NAME)
        return BatchResult(files, folder=path.absolute())
    else:
        raise InputError(f"{path}: this is no result of ribolex, since it has no {SUMMARY_NAME}.")
    if not {"format", "version", "command"} <= summary.keys():
        raise InputError(f"{path}: this is no result, since ribolex did not write its summary.")
    if summary["format"] > SUMMARY_FORMAT or summary["command"] not in _KINDS:
        raise InputError(f"{path}: ribolex {summary['version']} wrote this. Upgrade to open it.")
    kind, fitted = _KINDS[summary["command"]], "model" in summary
    names = [SUMMARY_NAME, *(f.name for f in files_of(kind) if fitted or f.name != MODEL_NAME)]
    files = ResultFolder(path).read(names, REPORT_NAME)
    if not fitted:  # A run that fits no model leaves an earlier one in the folder.
        files.pop(MODEL_NAME, None)
    if not issubclass(kind, Result):
        return kind(files)
    if summary["command"] == "dataset":
        return kind(files, _study=_saved_study(path, summary))
    motifs = [Motif.of(each) for each in read_motifs(path / Result.motif_meme.name)]
    return kind(files, motifs=motifs, model=load_model(path / MODEL_NAME) if fitted else None)


def _saved_study(path: Path, summary: Mapping[str, Any]) -> Study | None:
    if not summary["records"]["positive"]["used"]:
        return None
    alphabet = PROTEIN if summary["options"]["alphabet"] == "protein" else RNA
    files = (path / file.name for file in (Result.positive_fasta, Result.control_fasta))
    positives, controls = (Records(read_fasta(each, alphabet), Ledger(str(each))) for each in files)
    return Study.of(positives, controls, Control(**summary["control"]))


def _saved_figures(files: dict[str, bytes], page: str) -> dict[str, Figure]:
    figures: dict[str, Figure] = {}
    captions = {html.unescape(name): html.unescape(text) for text, name in _CAPTION.findall(page)}
    for stem in (name.removesuffix(".svg") for name in files if name.endswith(".svg")):
        name, numbers = stem.removeprefix(f"{FIGURES}/"), files.get(f"{stem}.tsv")
        pictures = {
            k: files[f"{stem}.{k}"] for k in ("svg", "pdf", "png") if f"{stem}.{k}" in files
        }
        with _undamaged(stem):
            table = FIGURE_NUMBERS.frame(numbers) if numbers else pl.DataFrame()
            figures[name] = SavedFigure.of(name, table, captions.get(name, ""), pictures)
    if 'class="downloads"' not in page:
        # Version 0.1.0 kept its figures only in the page, without names or numbers.
        for number, (svg, caption) in enumerate(_INLINE_FIGURE.findall(page), 1):
            name, pictures = f"figure_{number}", {"svg": svg.encode()}
            figures[name] = SavedFigure.of(name, pl.DataFrame(), html.unescape(caption), pictures)
    return figures
