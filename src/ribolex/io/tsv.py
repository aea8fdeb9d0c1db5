"""Writing tables: TSV that is safe to open in a spreadsheet, and BED."""

from collections.abc import Mapping
from typing import IO

import numpy as np
import polars as pl

from ribolex.core.arrays import Array, Ints, owners
from ribolex.core.loci import STRAND_SIGNS, Loci
from ribolex.core.sequences import Sequences

_ROWS_AT_ONCE = 1 << 14


def format_tsv(table: pl.DataFrame, *, decimals: int | None = 4) -> str:
    """Tab-separated text with a header. Missing values are `NA`, and text stays text.

    Floats get `decimals` places, or with None as many digits as they need. Text that a spreadsheet
    would run as a formula gets a leading apostrophe; a lone `+` or `-`, as for a strand, does not.
    """
    table = table.with_columns(
        _safe(pl.col(pl.String)), pl.col(pl.Float32, pl.Float64).fill_nan(None)
    )
    table.columns = (
        pl.select(_safe(pl.lit(pl.Series(table.columns, dtype=pl.String)))).to_series().to_list()
    )
    return table.write_csv(separator="\t", null_value="NA", float_precision=decimals)


def _safe(text: pl.Expr) -> pl.Expr:
    return text.str.replace_all(r"[\t\r\n]", " ").str.replace(r"^([=@]|[+-].)", "'$1")


def write_tsv(table: pl.DataFrame, stream: IO[bytes]) -> None:
    """`format_tsv`, without holding the whole text of a large table."""
    for start in range(0, max(len(table), 1), _ROWS_AT_ONCE):
        text = format_tsv(table.slice(start, _ROWS_AT_ONCE))
        stream.write((text.partition("\n")[2] if start else text).encode())


def format_log10(log10_value: float) -> str:
    """A p or E value, given as its logarithm so that no value is too small to print."""
    exponent = int(log10_value // 1)
    mantissa, _, carry = f"{10 ** (log10_value - exponent):.1e}".partition("e")
    return f"{mantissa}e{exponent + int(carry):+03d}"


def bed_table(
    sequences: Sequences,
    records: Ints,
    starts: Ints,
    ends: Ints,
    *,
    names: Array | None = None,
    shades: Ints | None = None,
    extra: Mapping[str, Array] | None = None,
    blocks: bool = False,
) -> pl.DataFrame:
    """BED6 for letters `starts[i]:ends[i]` of `records[i]`, and then the `extra` columns.

    A stretch is on the genome where its record's locus is known, else on the record's name.
    `shades` is BED's score, 0 to 1000. With `blocks`, BED12's six columns come before `extra`.
    """
    loci = sequences.loci.cut(records, starts, ends)
    placed, (first, last) = loci.placed, loci.extents
    record_names, origins = sequences.names[records], sequences.origins[records]
    columns: dict[str, object] = {
        "chrom": _words(np.where(placed, loci.chroms, record_names)),
        "start": np.where(placed, first, origins + starts),
        "end": np.where(placed, last, origins + ends),
        "name": _words(record_names if names is None else names),
        "shade": np.zeros(len(records), np.int64) if shades is None else shades,
        "strand": pl.Series(["+", "-"]).gather((placed & (loci.strands < 0)).astype(np.uint32)),
    }
    table = pl.DataFrame(columns)
    if blocks:
        owner = owners(loci.offsets)
        listed = (
            pl.DataFrame(
                {"row": owner, "sizes": loci.ends - loci.starts, "at": loci.starts - first[owner]}
            )
            .group_by("row")
            .agg(pl.col("sizes", "at").cast(pl.String).str.join(","))
        )
        joined = pl.DataFrame({"row": np.arange(len(records))}).join(
            listed, on="row", how="left", maintain_order="left"
        )
        table = table.with_columns(
            thick_start="start",
            thick_end="end",
            colour=pl.lit(0),
            block_count=np.maximum(loci.block_counts, 1),
            block_sizes=joined["sizes"].fill_null(pl.Series(ends - starts).cast(pl.String)),
            block_starts=joined["at"].fill_null("0"),
        )
    return table.with_columns(**{name: pl.Series(each) for name, each in (extra or {}).items()})


def bed_starts(sequences: Sequences, records: Ints, positions: Ints) -> Ints:
    """The `start` that `bed_table` would give to single letters."""
    loci = sequences.loci.cut(records, positions, positions + 1)
    return np.where(loci.placed, loci.extents[0], sequences.origins[records] + positions)


def locus_table(loci: Loci) -> pl.DataFrame:
    """The `chrom`, `start`, `end` and `strand` of each locus's extent."""
    starts, ends = loci.extents
    strands = pl.Series(loci.strands).replace_strict(STRAND_SIGNS, return_dtype=pl.String)
    return pl.DataFrame(
        {"chrom": _words(loci.chroms), "start": starts, "end": ends, "strand": strands}
    )


def format_bed(table: pl.DataFrame) -> str:
    return table.write_csv(
        separator="\t", include_header=False, quote_style="never", float_precision=4
    )


def _words(values: Array) -> pl.Series:
    """Text with no blanks, which BED readers may take for the end of a column."""
    return pl.Series(values.tolist(), dtype=pl.String).str.replace_all(r"\s", "_")
