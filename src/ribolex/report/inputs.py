"""What a result was made from, and what became of its input."""

import shlex
from collections.abc import Iterable
from typing import Any

from ribolex._version import __version__
from ribolex.core.sequences import Reading
from ribolex.core.study import Study
from ribolex.genome.peak_windows import PeakWindows
from ribolex.options.base import flag
from ribolex.plot.motifs import anchor_label
from ribolex.report.page import Cell, Item, Section, Table, Verbatim
from ribolex.results.study import InputTables, Provenance
from ribolex.study.controls.conditions import Overlap


def rerun_section(provenance: Provenance) -> Section:
    words = ["ribolex", provenance.command]
    subject, in_memory = provenance.subject, provenance.in_memory
    files = [each.path for each in provenance.inputs if each.role == subject]
    words += [subject.upper()] if subject in in_memory else files
    words += [word for role in in_memory if role != subject for word in (flag(role), role.upper())]
    for name, value in provenance.options.items():
        if name in provenance.given and value is not None:
            words += option_words(name, value)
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
    return Section("How to rerun", items)


def option_words(name: str, value: Any) -> list[str]:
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


def input_section(tables: InputTables, *lead: str, labels: Iterable[str] = ()) -> Section:
    """Without `labels`, each input is called by its key in the plural."""
    accounts = tables.accounts.values()
    shown = [capitalized(each) for each in labels or (f"{key}s" for key in tables.accounts)]
    fates = [each.counts for each in accounts]
    counts = {fate.capitalize(): [each[fate] for each in fates] for fate in fates[0]}
    if not any(counts["Merged"]):
        del counts["Merged"]
    items: list[Item] = [*lead, Table.of({"": shown, **counts})]
    named = zip(shown, accounts, strict=True)
    if reasons := [(name, *each) for name, (ledger, _) in named for each in ledger.reasons()]:
        items.append(Table(("", "Why skipped", "Number"), reasons, "skipped.tsv lists each."))
    if tables.readings:
        items.append(_columns_section(tables.readings))
    return Section("What became of the input", items)


_ROLES = {
    "chrom": "chromosome",
    "pos": "position",
    "log2fc": "log2 fold change",
    "fold": "fold change",
    "log10p": "−log10 p",
    "p": "p value",
    "fdr": "adjusted p value",
    "thick_start": "start of the summit",
    "thick_end": "end of the summit",
}


def _columns_section(readings: Iterable[Reading]) -> Section:
    items: list[Item] = []
    for reading in readings:
        columns = reading.columns
        table: dict[str, list[Cell]] = {
            "Read as": [_ROLES.get(each.role, each.role.replace("_", " ")) for each in columns],
            "Column": [each.number for each in columns],
            "Heading": [each.heading for each in columns],
        }
        items += [_describe(reading), Table.of(table)]
    items.append("If a column was mistaken, name the right one with --columns.")
    return Section("How the columns were read", items)


def _describe(reading: Reading) -> str:
    sentences = [f"{reading.source} was read as {reading.format}."]
    if reading.base is not None and reading.base_assumed:
        sentences += [
            "It does not show whether positions count from 0 or from 1, so they were taken to "
            f"count from {reading.base}. If that is wrong, pass --columns base={1 - reading.base}."
        ]
    elif reading.base is not None:
        sentences += [f"Its positions count from {reading.base}."]
    if reading.strength:
        direction = "lower" if reading.lower_is_stronger else "higher"
        sentences += [f"A {direction} value in {reading.strength} marks a stronger peak."]
    return " ".join(sentences)
