"""A CSV or TSV of reference sequences, each beside a mutant of it."""

import re

from ribolex.core.alphabet import RNA
from ribolex.core.sequences import Sequences
from ribolex.io.sequence_table import column_sequences
from ribolex.io.table import read_table
from ribolex.io.text import Source
from ribolex.io.vcf import is_bcf

_ROLES = {
    "reference": [f"(reference|ref|wt|wildtype){end}" for end in ("(sequence|seq|exon)", "")],
    "mutant": [f"(mutant|mut|alt|alternative|variant){end}" for end in ("(sequence|seq|exon)", "")],
    "name": ("name", "id", "variantid"),
}


def is_mutant_table(source: Source) -> bool:
    """Whether the file is such a table rather than a VCF, whose columns include REF too."""
    if is_bcf(source):
        return False
    text = source.head_text()
    is_vcf = re.search(r'(?im)^"?(##fileformat=VCF|#?CHROM\W+POS\W+ID\W+REF\W+ALT\b)', text)
    return not is_vcf and "reference" in read_table(source, _ROLES, sample=True)


def read_mutant_table(source: Source) -> tuple[Sequences, Sequences]:
    """The references and the mutants, named by the table, or else by their row's number."""
    table = read_table(source, _ROLES)
    table.require("reference", "mutant")
    before, after = (
        column_sequences(table, table.text(role).str.replace_all("-", ""), RNA)
        for role in ("reference", "mutant")
    )
    return before, after
