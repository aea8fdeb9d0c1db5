"""A table of the binding sites of many experiments, from which an atlas is built."""

import polars as pl

from ribolex.core.alphabet import RNA
from ribolex.core.errors import InputError
from ribolex.io.rows import LineLimit
from ribolex.io.table import CHROM, STRAND, read_table
from ribolex.io.text import PathLike

MOST_SITES = 5_000_000
FEWER_SITES = "Keep only the strongest sites of each experiment."

_ROLES = {
    "experiment": ("experiment", "name"),
    "protein": ("protein|rbp",),
    "chrom": CHROM,
    "position": (r"pos(ition)?", r"pos(ition)?\w+", "site|start"),
    "strand": STRAND,
    "sequence": ("seq(uence)?",),
}
_NEEDED = ("experiment", "chrom", "position", "strand", "sequence")


def is_site_table(path: PathLike) -> bool:
    return "sequence" in read_table(path, _ROLES, sample=True)


def read_site_table(path: PathLike, window: int) -> pl.DataFrame:
    """`experiment`, `protein` (null where not given), `chrom`, `position`, `strand`, `sequence`.

    Positions only tell which sites are close. So where a table has them on several assemblies,
    the first column will do.
    """
    table = read_table(path, _ROLES, limit=LineLimit(MOST_SITES, FEWER_SITES))
    if missing := [role for role in _NEEDED if role not in table]:
        raise InputError(
            f"{table.source}: a table of sites needs the columns {', '.join(_NEEDED)}, and rows "
            f"under them. This one has no {missing[0]}."
        )
    table = table.without("position").assuming({"position": table.fits["position"][0]})
    for role in ("experiment", "chrom"):
        table.refuse(table.text(role).is_null(), f"the {role} is missing.")
    letters = RNA.letters + RNA.file_letters + RNA.unknowns.replace("-", r"\-")
    is_window = table.text("sequence").str.contains(f"^[{letters}{letters.lower()}]{{{window}}}$")
    cause = f"the sequence must be {window} nucleotides, with the site in the middle."
    table.refuse(~is_window.fill_null(False), cause)
    columns = {role: table.text(role) for role in ("experiment", "protein", "chrom", "sequence")}
    return pl.DataFrame(columns).with_columns(
        position=table.positions("position"), strand=table.strands()
    )
