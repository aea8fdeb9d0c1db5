"""A table with a column of sequences, and perhaps their labels."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from ribolex.core.alphabet import Alphabet
from ribolex.core.arrays import Bools, offsets_of
from ribolex.core.errors import InputError
from ribolex.core.sequences import Column, Sequences, describe_invalid
from ribolex.io.fasta import UNAVAILABLE, with_tags
from ribolex.io.source import PathLike
from ribolex.io.table import Roles, Table, read_table

SEQUENCE = r"(rna|dna)?seq(uences?)?"
ROLES: Roles = {
    "sequence": (SEQUENCE, r".*(sequence|seq)|rna|dna|oligo|probe|peptide"),
    "name": ("name", "id", r"seq(uence)?(name|id)|identifier"),
    "label": (r"labels?", r"(is)?bound", "class"),
    "chrom": (r"chr(om(osome)?)?",),
    "gene": ("gene",),
    "phase": ("phase",),
}
_LABELS = {
    **dict.fromkeys(("1", "+1", "true", "t", "yes", "bound", "positive", "pos"), True),
    **dict.fromkeys(
        ("0", "-1", "false", "f", "no", "unbound", "negative", "neg", "control"), False
    ),
}
_LIKELY_LABELS = r"target|y|group|type|set|status|condition|category"
_NO_LABELS = r"strand|chr(om(osome)?)?|start|end|rep(licate)?|phase|len(gth)?|width"
"""Headings of columns that may well have two values, and yet say nothing of binding."""


def read_sequence_table(
    path: PathLike, alphabet: Alphabet, columns: str | None = None
) -> tuple[Sequences, Table]:
    """Every row's sequence, in order, and the table that they came from."""
    table = read_table(path, ROLES, columns)
    if not len(table):
        raise InputError(f"{table.source}: the table has no rows.")
    if not table.headings and len(found := nucleotide_columns(table)) == 1:
        table = table.assuming({"sequence": found[0]} | ({"name": 0} if found[0] else {}))
    table.require("sequence")
    sequences = column_sequences(table, table.text("sequence"), alphabet)
    cells = {"chrom": _whole(table.text("chrom")), "phase": _whole(table.text("phase"))}
    rows = pl.DataFrame({**cells, "gene": table.text("gene")}).iter_rows(named=True)
    tags = [{key: cell for key, cell in row.items() if cell} for row in rows]
    return with_tags(sequences, tags), table


def nucleotide_columns(table: Table) -> list[int]:
    """The columns whose first cell is a run of nucleotides."""
    firsts = (table.column(i).drop_nulls().head(1) for i in range(table.width))
    return [i for i, first in enumerate(firsts) if first.str.contains("^(?i)[ACGTUN]{6,}$").any()]


def column_sequences(table: Table, cells: pl.Series, alphabet: Alphabet) -> Sequences:
    """The `cells` of one column as records, named by the table or else by their row's number."""
    letters = cells.fill_null("").str.replace_all(r"\s", "")
    strings = letters.replace(UNAVAILABLE.decode(), "").to_list()
    names = (name or f"seq{row}" for row, name in enumerate(table.text("name"), 1))
    offsets = offsets_of([len(each) for each in strings])
    sequences = Sequences.pack(alphabet.encode("".join(strings)), offsets, alphabet, names)
    if (fault := sequences.first_invalid()) is not None:
        row, position = fault
        cause = describe_invalid(strings[row][position], alphabet)
        raise InputError.at(table.source, int(table.lines[row]), cause)
    return replace(sequences, lines=table.lines)


def read_labels(table: Table) -> Bools | None:
    """True for each bound row, or None where the table has no labels."""
    if "label" not in table:
        if "label" not in table.given:
            _refuse_unnamed_labels(table)
        return None
    cells = _whole(table.text("label")).str.to_lowercase()
    labels = cells.replace_strict(_LABELS, default=None, return_dtype=pl.Boolean)
    cause = "the label {label} is none of 1/0, true/false, bound/unbound."
    table.refuse(labels.is_null(), cause + " If every row is bound, pass --columns label=none")
    return np.array(labels)


def _refuse_unnamed_labels(table: Table) -> None:
    """A column of two values may part bound from unbound, whatever it is called."""
    used = {
        index
        for role, fit in table.fits.items()
        for index in fit
        if table.headings or role != "name"
    }
    for index, heading in enumerate(table.headings or [""] * table.width):
        if index in used or re.fullmatch(_NO_LABELS, heading.lower()):
            continue
        values = set(_whole(table.column(index)).str.to_lowercase().drop_nulls().unique().head(4))
        has_unbound = any(_LABELS.get(value) is False for value in values)
        if re.fullmatch(_LIKELY_LABELS, heading.lower()):
            may_be_labels = len(values) == 2 or (has_unbound and len(values) <= 3)
        else:  # Two rows have two values in almost any column.
            may_be_labels = len(values) == 2 and (has_unbound or len(table) > 2)
        if may_be_labels and (heading or values != {"+", "-"}):
            cause = (
                f"{Column('label', index + 1, heading)} holds nothing but "
                f"{' and '.join(sorted(values))}, so it may say which rows are bound. If all are, "
                "pass --columns label=none."
            )
            raise table.unsettled(cause, {"label": index})


def _whole(cells: pl.Series) -> pl.Series:
    """A column with one empty cell comes back from pandas as 1.0 and 0.0."""
    return cells.str.replace(r"^([+-]?\d+)[.,]0+$", "$1")
