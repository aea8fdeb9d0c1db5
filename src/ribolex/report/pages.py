"""Laying out a page: one file that opens offline, in which users' text is always escaped."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import groupby
from numbers import Integral, Real
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ribolex._version import __version__
from ribolex.report.part import Page


def report_page(page: Page) -> str:
    return render("report.html", title=page.title, answer=page.answer, sections=page.part.sections)


def notebook_card(page: Page) -> str:
    """The first screen, as a notebook shows it."""
    return render("card.html", answer=page.answer)


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(version=__version__, **values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("ribolex.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(kind=_kind, runs=_runs, number=_number)
    environment.tests["number"] = lambda value: isinstance(value, Real)
    return environment


def _kind(item: object) -> str:
    return type(item).__name__


def _runs(items: Sequence[object]) -> list[tuple[str, list[object]]]:
    """Neighbouring items of a kind, so that figures can stand side by side."""
    return [(kind, list(run)) for kind, run in groupby(items, _kind)]


def _number(value: float) -> str:
    if not math.isfinite(value):
        return "–"
    if isinstance(value, Integral) or abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{value:#.3g}" if value else "0"
