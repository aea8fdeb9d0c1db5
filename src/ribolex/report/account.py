"""What a result was made from, and what became of its input."""

import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from ribolex._version import __version__
from ribolex.core.sequences import Ledger
from ribolex.core.study import Study
from ribolex.genome.peak_windows import PeakWindows
from ribolex.options.base import flag
from ribolex.plot.motifs import anchor_label
from ribolex.report.columns import columns_part
from ribolex.report.part import Item, Part, Section, Table, Verbatim
from ribolex.study.controls.conditions import Overlap

SUMMARY_FORMAT = 1

_FATES = ("read", "used", "merged", "skipped")
_SKIPPED = {"set": pl.String, "name": pl.String, "line": pl.Int64, "reason": pl.String}


class Account(NamedTuple):
    """One input's ledger, and how many of its records were used."""

    ledger: Ledger
    used: int


class Input(NamedTuple):
    role: str
    path: str
    sha256: str


@dataclass(frozen=True)
class Provenance:
    """All that decides a result: where these are equal, so are the files."""

    command: str
    subject: str
    """The role of the input that follows the command's name."""
    options: dict[str, Any]
    given: Collection[str]
    inputs: Sequence[Input]
    in_memory: Sequence[str]
    """The roles of the inputs that were no files."""

    @property
    def summary(self) -> dict[str, Any]:
        return {
            "format": SUMMARY_FORMAT,
            "version": __version__,
            "command": self.command,
            "seed": self.options["seed"],
            "options": self.options,
            "inputs": [each._asdict() for each in self.inputs],
        }


def provenance_part(provenance: Provenance) -> Part:
    words = ["ribolex", provenance.command]
    subject, in_memory = provenance.subject, provenance.in_memory
    files = [each.path for each in provenance.inputs if each.role == subject]
    words += [subject.upper()] if subject in in_memory else files
    words += [word for role in in_memory if role != subject for word in (flag(role), role.upper())]
    for name, value in provenance.options.items():
        if name in provenance.given and value is not None:
            words += _option_words(name, value)
    inputs = [
        (role.replace("positives", "peaks or sequences"), path, digest[:16])
        for role, path, digest in provenance.inputs
    ]
    items: list[Item] = [
        f"Made by ribolex {__version__} with seed {provenance.options['seed']}. "
        "summary.json has the value of every option.",
        Verbatim(shlex.join([*words, "-o", "out"])),
        *([Table(("Input", "File", "SHA-256 begins"), inputs)] if inputs else []),
    ]
    return Part([Section("How to rerun", items)], provenance.summary)


def _option_words(name: str, value: Any) -> list[str]:
    if isinstance(value, bool):
        # Of the switches, only this one has a default that can be turned off.
        return [flag(name)] if value else ["--no-nonredundant"] * (name == "nonredundant")
    return [flag(name), *map(str, value if isinstance(value, list) else [value])]


def capitalized(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the capitals of names alone."""
    return text[0].upper() + text[1:]


def listed(names: Iterable[str]) -> str:
    """Such as "A, B and C"."""
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last


def subjects_of(study: Study) -> str:
    """What the user calls a study's positives."""
    return "peaks" if study.detail(PeakWindows) else "sequences"


def describe_windows(study: Study) -> str:
    """What was searched, such as "101 nt around each peak's 5′ end"."""
    if study.detail(PeakWindows) is None:
        return "sequences"
    length = study.sequences.lengths[study.bound].max()
    return f"{length:,} nt around each {describe_centre(study)}"


def describe_centre(study: Study) -> str:
    """What a study's sequences are centred on, such as "peak's 5′ end"."""
    peaks = study.detail(PeakWindows)
    return f"peak's {anchor_label(peaks.selection.anchor)}" if peaks else "sequence's middle"


def describe_sides(study: Study) -> tuple[str, str]:
    """What is compared with what, such as "peaks" and "controls"."""
    if overlap := study.detail(Overlap):
        return f"peaks of {overlap.first.name}", f"peaks of {overlap.second.name}"
    return subjects_of(study), "controls"


def account_lines(study: Study) -> list[str]:
    """The account as the terminal shows it."""
    positives, controls, subjects = study.bound.sum(), study.unbound.sum(), subjects_of(study)
    lines = [
        f"{positives:,} {subjects}, against {controls:,} controls: {study.control.description}."
    ]
    for side, ledger in ((subjects, study.positive_ledger), ("controls", study.control_ledger)):
        lines += [f"  {ledger.merged:,} {side} merged into others"] * bool(ledger.merged)
        lines += [f"  {count:,} {side} skipped: {reason}" for reason, count in ledger.reasons()]
    return lines


def account_part(study: Study) -> Part:
    control = study.control
    sides = {
        "positive": Account(study.positive_ledger, int(study.bound.sum())),
        "control": Account(study.control_ledger, int(study.unbound.sum())),
    }
    made = {
        "method": control.method,
        "description": control.description,
        "made_up": control.made_up,
    }
    labels = dict(zip(sides, describe_sides(study), strict=True))
    lead = f"The {labels['positive']} are compared with {control.description}."
    part = ledger_part(sides, lead, labels=labels)
    return Part.join([part, Part(summary={"control": made})])


def ledger_part(
    sides: Mapping[str, Account], *lead: str, labels: Mapping[str, str] | None = None
) -> Part:
    """`skipped.tsv`, and the counts in which every record read appears once.

    The page calls each side by its key in the plural, unless it has one of the `labels`.
    """
    shown = {side: capitalized((labels or {}).get(side, f"{side}s")) for side in sides}
    records = {
        side: {
            "read": used + ledger.merged + len(ledger.skipped),
            "used": used,
            "merged": ledger.merged,
            "skipped": len(ledger.skipped),
        }
        for side, (ledger, used) in sides.items()
    }
    skipped = [
        (side, skip.name, int(skip.line) or None, skip.reason)
        for side, (ledger, _) in sides.items()
        for skip in sorted(ledger.skipped, key=lambda skip: skip.line)
    ]
    counts = {key.capitalize(): [each[key] for each in records.values()] for key in _FATES}
    if not any(counts["Merged"]):
        del counts["Merged"]
    items: list[Item] = [*lead, Table.of({"": list(shown.values()), **counts})]
    if reasons := [(shown[s], *each) for s in sides for each in sides[s].ledger.reasons()]:
        items.append(Table(("", "Why skipped", "Number"), reasons, "skipped.tsv lists each."))
    columns = columns_part(each for ledger, _ in sides.values() for each in ledger.readings)
    return Part(
        [Section("What became of the input", [*items, *columns.sections])],
        {"records": records, **columns.summary},
        tables={"skipped.tsv": pl.DataFrame(skipped, _SKIPPED, orient="row")},
    )
