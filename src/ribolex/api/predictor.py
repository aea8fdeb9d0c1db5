"""A trained model as users hold it, and `inspect`: its view of one sequence."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from html import escape
from typing import Any, Concatenate, Self

import numpy as np
import polars as pl

import ribolex
from ribolex.api.commands import ModelInput, MotifInput
from ribolex.api.inputs import named_models, open_panel, trained_model
from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Floats
from ribolex.core.errors import InputError, UsageError
from ribolex.core.sequences import Sequences
from ribolex.inference.panels import Panel
from ribolex.inference.predictor import TrainedModel
from ribolex.inference.sites import DEFAULT_RATE
from ribolex.io.output import Destination, output_file
from ribolex.io.sequences import load_sequences
from ribolex.io.source import PathLike
from ribolex.options.running import check_device
lazy from ribolex.inference.scanning import strongest
lazy from ribolex.inference.variants import mutagenesis
lazy from ribolex.motif_engine.structure import local_pairing
lazy from ribolex.plot.figure import Figure, line_chart
lazy from ribolex.plot.logos import letter_table, mutation_map

__all__ = ["Inspection", "Predictor", "inspect", "load_model"]

_MOST_SHOWN = 1000
_MOST_POINTS = 400


@dataclass(frozen=True, eq=False, repr=False)
class Inspection:
    """A model's view of one sequence. Each part is worked out when first asked for.

    It shows its figures in a notebook.
    """

    panel: Panel
    sequence: Sequences

    def __repr__(self) -> str:
        unit = "nt" if self.sequence.alphabet.name == "rna" else "residues"
        return f"<Inspection: {len(self.sequence.codes):,} {unit}, {self.panel.binders[0].name}>"

    @cached_property
    def scores(self) -> Floats:
        """One score a nucleotide, peaking in the middle of a site: what `scan --track` writes."""
        return self.panel.scores(self.sequence)[:, 0]

    @cached_property
    def sites(self) -> pl.DataFrame:
        """`start`, `end`, `score` and `control_rate` of the sites that `scan` reports."""
        sites = self.panel.sites(self.sequence, DEFAULT_RATE, self.scores[:, None])
        columns = (sites.starts, sites.ends, sites.scores, sites.control_rates)
        return pl.DataFrame(columns, ["start", "end", "score", "control_rate"], orient="col")

    @cached_property
    def deltas(self) -> Floats:
        """Position × nucleotide: what each substitution does to the score, as in `variants`."""
        return mutagenesis(self.panel, self.sequence)

    @cached_property
    def paired(self) -> Floats:
        """How likely each nucleotide is to pair with one nearby, as ViennaRNA predicts it."""
        if self.sequence.alphabet != RNA:
            raise UsageError("Only RNA has base pairs, and this sequence is protein.")
        return local_pairing(self.sequence.codes)

    def table(self) -> pl.DataFrame:
        """`position` (from 0), `letter`, `score`, each substitution's change, and `paired`."""
        table = letter_table(self.deltas, self.sequence.alphabet)
        table.insert_column(1, pl.Series("letter", list(self.sequence.strings()[0])))
        table.insert_column(2, pl.Series("score", self.scores))
        return table.with_columns(paired=self.paired) if self.sequence.alphabet == RNA else table

    def plot_scores(self) -> Figure:
        """The score along the sequence."""
        # The best of each stretch is drawn, so that thinning a long sequence loses no peak.
        stretches = np.array_split(np.arange(len(self.scores)), min(len(self.scores), _MOST_POINTS))
        best = np.array([each[self.scores[each].argmax()] for each in stretches])
        return line_chart(
            "scores",
            pl.DataFrame({"position": best, "score": self.scores[best]}),
            x_label="Position",
            y_label="Site score",
            caption="The model's score along the sequence.",
            width=9,
        )

    def plot_mutagenesis(self) -> Figure:
        """A map of what each substitution does."""
        caption = (
            "What each substitution does to the score. Dots mark the sequence itself, which is "
            "written tall where changing it lowers the score."
        )
        return mutation_map(self.table(), self.sequence.alphabet, caption=caption)

    def plot_pairing(self) -> Figure:
        """The predicted pairing along the sequence."""
        return line_chart(
            "pairing",
            pl.DataFrame({"position": np.arange(len(self.paired)), "paired": self.paired}),
            x_label="Position",
            y_label="Probability of being paired",
            caption="Base pairing within 40 nt, as ViennaRNA predicts it.",
            y_range=(0, 1),
            width=9,
        )

    def _repr_html_(self) -> str:
        figures = [self.plot_scores()]
        if len(self.scores) <= _MOST_SHOWN:
            figures.append(self.plot_mutagenesis())
            figures += [self.plot_pairing()] if self.sequence.alphabet == RNA else []
        return "".join(
            f'<figure style="background:white;color:black">{figure.svg}'
            f"<figcaption>{figure.caption}</figcaption></figure>"
            for figure in figures
        )


def inspect(
    model: MotifInput, sequence: str, *, device: str = "auto", atlas: PathLike | None = None
) -> Inspection:
    """See how a model scores one sequence, and which nucleotides the score rests on.

    Args:
        model: A `Predictor`, a model file, the folder that `discover` wrote, `atlas`, `atlas:NAME`
            or motifs. Of several experiments or motifs, the one that scores highest here is shown.
        sequence: The sequence itself, 5′ to 3′.
        device: Has no effect, since every model scores on the CPU.
        atlas: Another atlas than the packaged one.
    """
    if not isinstance(sequence, str):
        raise UsageError(f"Expected one sequence as a string, not {type(sequence).__name__}.")
    check_device(device)
    (name, given), *others = named_models(model).items()
    if others or not (panel := open_panel(name, given, atlas=atlas)):
        raise UsageError("inspect takes one model, one atlas or one library of motifs.")
    record = load_sequences([sequence], panel.alphabet)
    if record.known_lengths[0] < (least := panel.min_length):
        raise InputError(f"The model needs a sequence with at least {least} known positions.")
    return Inspection(strongest(panel, record), record)


def _method[**Options, Outcome](
    function: Callable[Concatenate[Any, Options], Outcome],
) -> Callable[Concatenate[TrainedModel, Options], Outcome]:
    """Tell type checkers that a function's first argument, the model, is `self`."""
    return function


class Predictor(TrainedModel):
    """A model from `train`, `discover` or `load_model`.

    Its methods `predict`, `scan` and `inspect` are the functions of those names, with this model.

    Attributes:
        kind: `locator`, `contexts`, `scaffolds` or `hmm`; `experiment` for one of an atlas.
        recipe: How it was made, and its held-out accuracy.

    Example:
        >>> model = ribolex.train(bound, control=unbound)
        >>> model.predict({"site": "AGGCUAGCUUGCAUGUAGCUAGGAC"}).columns
        ['name', 'score', 'best_position']
        >>> model.save("fox.safetensors")
        >>> ribolex.load_model("fox.safetensors").recipe.control
        'given'
    """

    predict = _method(ribolex.predict)  # The package's stub spells out their keywords.
    scan = _method(ribolex.scan)
    inspect = _method(inspect)

    @classmethod
    def of(cls, model: TrainedModel) -> Self:
        return cls(**{spec.name: getattr(model, spec.name) for spec in fields(model)})

    def save(self, path: Destination) -> None:
        """Write the model file, which holds all that scoring needs.

        Args:
            path: The file's name. One that exists is replaced.
        """
        with output_file(path) as stream:
            stream.write(self.to_bytes())

    def _repr_html_(self) -> str:
        known = {key: value for key, value in vars(self.recipe).items() if value not in (None, "")}
        rows = (
            f"<tr><th>{key}</th><td>{escape(str(each))}</td></tr>" for key, each in known.items()
        )
        return f"<table><caption>A {escape(self.kind)} model</caption>{''.join(rows)}</table>"


def load_model(given: ModelInput, *, device: str = "auto") -> Predictor:
    """Open a trained model.

    Args:
        given: A model file, the folder that `discover` wrote, or a name such as `atlas:QKI_K562`.
        device: Has no effect, since every model scores on the CPU.
    """
    check_device(device)
    model = trained_model(given)
    return model if isinstance(model, Predictor) else Predictor.of(model)
