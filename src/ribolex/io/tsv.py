"""Writing tables that are safe to open in a spreadsheet."""

from typing import IO

import polars as pl

_ROWS_AT_ONCE = 1 << 14


def format_tsv(table: pl.DataFrame, *, decimals: int | None = 4) -> str:
    """Tab-separated text with a header. Missing values are `NA`, and text stays text.

    Floats get `decimals` places, or with None as many digits as they need. Text that a spreadsheet
    would run as a formula gets a leading apostrophe; a lone `+` or `-`, as for a strand, does not.
    """
    text = pl.col(pl.String).str.replace_all(r"[\t\r\n]", " ")
    safe = text.str.replace(r"^([=@]|[+-].)", "'$1")
    table = table.with_columns(safe, pl.col(pl.Float32, pl.Float64).fill_nan(None))
    return table.write_csv(separator="\t", null_value="NA", float_precision=decimals)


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
