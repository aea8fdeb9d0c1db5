"""Telling from its first lines what a file holds."""

import re
from typing import Literal

from ribolex.core.errors import InputError
from ribolex.io import peak_formats, sequence_table
from ribolex.io.rows import is_binary_table
from ribolex.io.source import Source
from ribolex.io.table import Table, coordinates, parse_columns, read_table

_OTHER_KINDS = {
    "a VCF": r"\A##fileformat=VCF",
    "a gene annotation": r"^\S+\t.*\t(gene|transcript|mRNA|exon|CDS)\t\d+\t\d+\t\S*\t[-+.?]\t",
    "a motif file": r"^MEME version",
    "FASTQ": r"\A@.*\n[A-Za-z]+\n\+",
    "SAM, with reads to call peaks on": r"\A@(HD|SQ)\t",
    "a wiggle track, with coverage to call peaks on": r"^(fixed|variable)Step\s",
}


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
    for kind, pattern in _OTHER_KINDS.items():
        if re.search(pattern, text, re.MULTILINE):
            raise InputError(f"{source}: this is {kind}, where sequences or peaks are needed.")
    roles = {**peak_formats.ROLES, **sequence_table.ROLES, "plain": (sequence_table.SEQUENCE,)}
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
        return not is_bed and bool(sequence_table.nucleotide_columns(table))
    if "start" in table and "end" in table:
        plain = (table.column(index) for index in table.fits.get("plain", ()))
        return any(cells.str.contains(r"^(?i:[ACGTUN]{4,}|[A-Z]{8,})").any() for cells in plain)
    return "sequence" in table or bool(sequence_table.nucleotide_columns(table))
