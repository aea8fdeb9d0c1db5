"""Which column of each table was read as what."""

from collections.abc import Iterable

from ribolex.core.sequences import Reading
from ribolex.report.part import Cell, Item, Part, Section, Table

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


def columns_part(readings: Iterable[Reading]) -> Part:
    """A section for the files that are tables, and `tables_read` in the summary."""
    if not (distinct := list(dict.fromkeys(readings))):
        return Part()
    items: list[Item] = []
    for reading in distinct:
        columns = reading.columns
        table: dict[str, list[Cell]] = {
            "Read as": [_ROLES.get(each.role, each.role.replace("_", " ")) for each in columns],
            "Column": [each.number for each in columns],
            "Heading": [each.heading for each in columns],
        }
        items += [_describe(reading), Table.of(table)]
    items.append("If a column was mistaken, name the right one with --columns.")
    summary = {"tables_read": [_summary(reading) for reading in distinct]}
    return Part([Section("How the columns were read", items)], summary)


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


def _summary(reading: Reading) -> dict[str, object]:
    strength = reading.strength
    return {
        "path": reading.source,
        "format": reading.format,
        "columns": {column.role: column.heading or column.number for column in reading.columns},
        "base": reading.base,
        "base_assumed": reading.base_assumed,
        "strength": strength and strength.role,
        "stronger": strength and ("lower" if reading.lower_is_stronger else "higher"),
    }
