"""The sample sheet of `diff` and `view`: a row for each library."""

from pathlib import Path
from typing import NamedTuple

from ribolex.core.errors import InputError
from ribolex.io.manifest import cell_paths
from ribolex.io.source import PathLike
from ribolex.io.table import read_table

_ROLES = {
    "sample": ("sample(name|id)?", "name|library|id"),
    "condition": ("condition", "group|treatment|genotype"),
    "crosslinks": ("(clip)?crosslinks?", "bams?|reads|files?|paths?"),
    "input": ("(sm)?inputs?(crosslinks?|bam)?",),
    "batch": ("batch",),
}
_NEEDED = ("sample", "condition", "crosslinks")


class Sample(NamedTuple):
    name: str
    condition: str
    crosslinks: list[Path]
    """The files of one library, such as those of its two strands."""
    input: list[Path]
    """Empty where it has none. Samples may share an input."""
    batch: str | None
    """Every sample has one, or none has."""


def read_sample_sheet(path: PathLike) -> list[Sample]:
    """The samples in the sheet's order. Their files exist, and no two share a name or a library."""
    table = read_table(path, _ROLES)
    if missing := [role for role in _NEEDED if role not in table]:
        lack = f"no column {missing[0]!r}" if len(table) and table.headings else "none of that"
        raise InputError(
            f"{table.source}: a sample sheet needs the headings sample, condition and crosslinks, "
            f"and rows under them. This one has {lack}."
        )
    for role in _ROLES:
        if not table.is_settled(role) and role in table:
            twins = " and ".join(repr(table.headings[index]) for index in table.fits[role])
            raise InputError(f"{table.source}: {twins} may each hold the {role}. Rename one.")
        empty = table.text(role).is_null()
        if role in _NEEDED or (role == "batch" and not empty.all()):
            table.refuse(empty, f"the cell for the {role} is empty.")

    home, samples = table.source.path.parent, list[Sample]()
    first_lines: dict[str | Path, int] = {}
    spellings: dict[str, str] = {}
    rows = zip(table.lines.tolist(), *map(table.text, _ROLES), strict=True)
    for line, name, condition, crosslinks, background, batch in rows:
        files = (cell_paths(cell, home) if cell else [] for cell in (crosslinks, background))
        sample = Sample(name, condition, next(files), next(files), batch)
        for file in (*sample.crosslinks, *sample.input):
            if not file.exists() or file.is_dir():
                raise InputError.at(table.source, line, f"there is no file {file}.")
        shown = {name.casefold(): f"the sample {name!r}"}
        shown |= {file.resolve(): f"the file {file.name}" for file in sample.crosslinks}
        for key, what in shown.items():
            if (first := first_lines.setdefault(key, line)) != line:
                cause = f"line {first} has {what} already. Give each library one row of its own."
                raise InputError.at(table.source, line, cause)
        if (other := spellings.setdefault(condition.casefold(), condition)) != condition:
            cause = f"the conditions {other!r} and {condition!r} differ only in letter case."
            raise InputError.at(table.source, line, cause)
        samples.append(sample)
    return samples
