"""Sequences from FASTA, a table, a frame or a collection; and telling those from peaks."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Literal

import numpy as np
import polars as pl

from ribolex.core.alphabet import PROTEIN, RNA, Alphabet
from ribolex.core.arrays import Bools, offsets_of
from ribolex.core.errors import InputError, UsageError
from ribolex.core.sequences import Column, Ledger, Records, Sequences, describe_invalid
from ribolex.io import peak_formats
from ribolex.io.fasta import UNAVAILABLE, read_fasta, stream_fasta, with_tags
from ribolex.io.rows import is_binary_table
from ribolex.io.source import PathLike, Source, as_source, is_readable
from ribolex.io.table import Roles, Table, announce, coordinates, parse_columns, read_table


def load_sequences(given: object, alphabet: Alphabet, columns: str | None = None) -> Sequences:
    """Every record, in order, whatever its label. `columns` is the text of `--columns`."""
    return _load(given, alphabet, columns, labelled=False)[0].sequences


def sequence_batches(
    given: object, alphabet: Alphabet, columns: str | None = None
) -> Iterator[Sequences]:
    """The records of `load_sequences`. FASTA of RNA is read only as far as it is asked for."""
    if is_readable(given) and alphabet == RNA:
        given = as_source(given, "sequences")
        if kind_of(given, columns) == "fasta":
            return stream_fasta(given, alphabet)
    return iter([load_sequences(given, alphabet, columns)])


def join_within(
    batches: Iterable[Sequences], source: str, *, count: int, nucleotides: int, advice: str
) -> Sequences:
    """All the batches, unless they pass a limit: the rest are then never read."""
    parts, counted, length = [], 0, 0
    for batch in batches:
        counted, length = counted + len(batch), length + len(batch.codes)
        if counted > count or length > nucleotides:
            passed = f"{count:,} sequences" if counted > count else f"{nucleotides:,} nucleotides"
            raise InputError(f"{source}: over the limit of {passed}. {advice}")
        parts.append(batch)
    return Sequences.concatenate(parts)


def load_labelled(
    given: object, alphabet: Alphabet, columns: str | None = None, name: str = ""
) -> tuple[Records, Bools | None]:
    """Every record, in order, and the labels where a table has them.

    Messages call sequences that come from no file by `name`.
    """
    records, labels = _load(given, alphabet, columns, labelled=True)
    return records if records.ledger.source else Records(records.sequences, Ledger(name)), labels


def _load(
    given: object, alphabet: Alphabet, columns: str | None, *, labelled: bool
) -> tuple[Records, Bools | None]:
    if not is_readable(given):
        return Records(_from_memory(given, alphabet)), None
    source, labels, readings = as_source(given, "sequences"), None, []
    match kind_of(source, columns):
        case "fasta":
            sequences = read_fasta(source, alphabet)
        case "table":
            sequences, table = read_sequence_table(source, alphabet, columns)
            labels = read_labels(table) if labelled else None
            readings = [announce(table.reading("a table of sequences", *ROLES))]
        case "peaks":
            raise InputError(
                f"{source}: these are peaks, where sequences are needed. "
                "`ribolex dataset` cuts their windows from a genome."
            )
    sample = alphabet.decode(sequences.codes[:10_000]) if alphabet == PROTEIN else ""
    if len(sample) > 200 and set(sample) <= set("ACGTNX"):
        raise InputError(f"{source}: these are nucleotides, where protein is needed.")
    return Records(sequences, Ledger(str(source), readings=readings)), labels


def _from_memory(given: object, alphabet: Alphabet) -> Sequences:
    if isinstance(given, Sequences):
        if given.alphabet != alphabet:
            raise InputError(f"The sequences are {given.alphabet.name}, not {alphabet.name}.")
        return given
    if not isinstance(given, Iterable):
        raise UsageError(f"Expected a path or sequences, not {type(given).__name__}.")
    names = [str(name) for name in given] if isinstance(given, Mapping) else None
    strings = list(given.values() if isinstance(given, Mapping) else given)
    for each in strings:
        if not isinstance(each, str):
            raise UsageError(f"Each sequence must be a str, not {type(each).__name__}.")
    return Sequences.from_strings(("".join(each.split()) for each in strings), alphabet, names)


_OTHER_KINDS = {
    "FASTA": r"\A>",
    "a VCF": r"\A##fileformat=VCF",
    "a gene annotation": r"^\S+\t.*\t(gene|transcript|mRNA|exon|CDS)\t\d+\t\d+\t\S*\t[-+.?]\t",
    "a motif file": r"^MEME version",
    "FASTQ": r"\A@.*\n[A-Za-z]+\n\+",
    "SAM, with reads to call peaks on": r"\A@(HD|SQ)\t",
    "a wiggle track, with coverage to call peaks on": r"^(fixed|variable)Step\s",
}


def refuse_other_kinds(source: Source, needed: str, *, but: str = "") -> None:
    """Name a file that is plainly no table of what is `needed`."""
    text = "" if is_binary_table(source) else source.head_text()
    for kind, pattern in _OTHER_KINDS.items():
        if kind != but and re.search(pattern, text, re.MULTILINE):
            raise InputError(f"{source}: this is {kind}, where {needed} are needed.")


def kind_of(source: Source, columns: str | None = None) -> Literal["fasta", "table", "peaks"]:
    """Which of the three kinds of positives a file is; anything else is an error."""
    text = "" if is_binary_table(source) else source.head_text()
    if re.match(r"(?:[ \t]*(?:[#;].*)?\n)*[ \t]*>", text):
        return "fasta"
    given = parse_columns(columns)
    if given.keys() & {"start", "end", "position", "locus"}:
        return "peaks"
    if given.get("sequence", "none") != "none":
        return "table"
    refuse_other_kinds(source, "sequences or peaks")
    roles = {**peak_formats.ROLES, **ROLES, "plain": (SEQUENCE,)}
    table = read_table(source, roles, given.get("sheet") and f"sheet={given['sheet']}", sample=True)
    if not len(table):
        raise InputError(
            f"{source}: this is not FASTA (which starts with '>'), and has no rows of sequences or "
            "of peaks (chromosome, start, end)."
        )
    return "table" if "sequence" not in given and _holds_sequences(table) else "peaks"


def _holds_sequences(table: Table) -> bool:
    """Beside positions, only a column that is plainly called `sequence` makes it so."""
    if not table.headings:
        whole = max(len(table) - 1, 1)  # The sample's last row may be cut short.
        is_bed = not coordinates(table.column(2).head(whole)).has_nulls() and table.width > 3
        return not is_bed and bool(nucleotide_columns(table))
    if "start" in table and "end" in table:
        plain = (table.column(index) for index in table.fits.get("plain", ()))
        return any(cells.str.contains(r"^(?i:[ACGTUN]{4,}|[A-Z]{8,})").any() for cells in plain)
    return "sequence" in table or bool(nucleotide_columns(table))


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
