"""What every command's function has in common: its signature, and how it runs."""

import inspect
import sys
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import TypeVar, cast

import numpy as np
from numpy.random import Generator
from threadpoolctl import threadpool_limits

from ribolex.api.commands import Command, RunSettings
from ribolex.core.threads import limit_threads, thread_count
from ribolex.options.base import describe, option_fields
from ribolex.options.models import check_device

Outcome = TypeVar("Outcome")  # It belongs to the decorator that is returned, not to `command`.


def command[**Options, Request: Command](
    options: Callable[Options, Request],
) -> Callable[[Callable[[Request], Outcome]], Callable[Options, Outcome]]:
    """Let a function of a request be called with the request's fields.

    So the dataclass is the one definition that `help()`, editors and type checkers all read.
    """
    kind = cast(type[Request], options)

    def decorate(run: Callable[[Request], Outcome]) -> Callable[Options, Outcome]:
        @wraps(run)
        def function(*arguments: Options.args, **keywords: Options.kwargs) -> Outcome:
            return run(kind.parse(*arguments, **keywords))

        returns = inspect.signature(run).return_annotation
        vars(function)["__signature__"] = inspect.signature(kind).replace(return_annotation=returns)
        function.__doc__ = _with_arguments(inspect.getdoc(run) or "", kind)
        return function

    return decorate


def _with_arguments(doc: str, kind: type[Command]) -> str:
    specs = sorted(option_fields(kind).values(), key=lambda spec: bool(spec.kw_only))
    output = f"where to write {kind.writes}; without it, nothing is written"
    lines = [f"{spec.name}: {describe(spec) if spec.metadata else output}" for spec in specs]
    wrapper = textwrap.TextWrapper(92, initial_indent=" " * 4, subsequent_indent=" " * 8)
    return doc.replace("Returns:", "\n".join(["Args:", *map(wrapper.fill, lines), "", "Returns:"]))


@contextmanager
def running(settings: RunSettings) -> Iterator[Generator]:
    """Apply the limit on threads, and yield the run's random generator.

    BLAS and PyTorch keep to one thread: ribolex spreads its own work, and sums then round the
    same way however many cores there are. The caller gets both back as they were.
    """
    check_device(settings.device)
    before = sys.modules["torch"].get_num_threads() if "torch" in sys.modules else thread_count()
    try:
        with limit_threads(settings.threads), threadpool_limits(1, "blas"):
            yield np.random.default_rng(settings.seed)
    finally:
        if "torch" in sys.modules:
            sys.modules["torch"].set_num_threads(before)
