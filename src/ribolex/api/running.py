"""What every command's function has in common: its signature, and how it runs."""

import sys
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import MISSING, Field
from functools import wraps
from inspect import Parameter, getdoc, signature
from typing import Any

import numpy as np
from numpy.random import Generator
from threadpoolctl import threadpool_limits

from ribolex.api.commands import Command
from ribolex.core.threads import limit_threads, thread_count
from ribolex.options.base import describe, is_positional, option_fields


def command[Request: Command](
    kind: type[Request],
) -> Callable[[Callable[[Request], Any]], Callable[..., Any]]:
    """Let a function of a request be called with the request's inputs and options.

    `help()` reads the signature from here. Editors and type checkers read `__init__.pyi`.
    """

    def decorate(run: Callable[[Request], Any]) -> Callable[..., Any]:
        @wraps(run)
        def function(*arguments: Any, **keywords: Any) -> Any:
            return run(kind.parse(*arguments, **keywords))

        parameters = [_parameter(spec) for spec in option_fields(kind).values()]
        vars(function)["__signature__"] = signature(run).replace(parameters=parameters)
        function.__doc__ = _with_arguments(getdoc(run) or "", kind)
        return function

    return decorate


def _parameter(spec: Field[Any]) -> Parameter:
    kind = Parameter.POSITIONAL_OR_KEYWORD if is_positional(spec) else Parameter.KEYWORD_ONLY
    default = Parameter.empty if spec.default is MISSING else spec.default
    return Parameter(spec.name, kind, default=default, annotation=spec.type)


def _with_arguments(doc: str, kind: type[Command]) -> str:
    specs = option_fields(kind).values()
    output = f"where to write {kind.writes}; without it, nothing is written"
    lines = [f"{spec.name}: {describe(spec) if spec.metadata else output}" for spec in specs]
    wrapper = textwrap.TextWrapper(92, initial_indent=" " * 4, subsequent_indent=" " * 8)
    return doc.replace("Returns:", "\n".join(["Args:", *map(wrapper.fill, lines), "", "Returns:"]))


@contextmanager
def running(request: Command) -> Iterator[Generator]:
    """Apply the limit on threads, and yield the run's random generator.

    BLAS and PyTorch keep to one thread: ribolex spreads its own work, and sums then round the
    same way however many cores there are. The caller gets both back as they were.
    """
    before = sys.modules["torch"].get_num_threads() if "torch" in sys.modules else thread_count()
    try:
        with limit_threads(request.run.threads), threadpool_limits(1, "blas"):
            yield np.random.default_rng(request.run.seed)
    finally:
        if "torch" in sys.modules:
            sys.modules["torch"].set_num_threads(before)
