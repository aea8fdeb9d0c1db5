"""A trained model as users hold it."""

from collections.abc import Callable
from dataclasses import fields
from html import escape
from typing import Any, Concatenate, Self

import ribolex
from ribolex.api.commands import ModelInput
from ribolex.api.inputs import trained_model
from ribolex.api.inspect import inspect
from ribolex.inference.predictor import TrainedModel
from ribolex.io.output import Destination, output_file
from ribolex.options.running import check_device

__all__ = ["Predictor", "load_model"]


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
