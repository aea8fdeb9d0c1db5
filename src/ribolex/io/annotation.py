"""Genes from GTF or GFF3, as two tables that no longer show which it was."""

from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

import polars as pl

from ribolex.core.errors import InputError
from ribolex.io.table import coordinates, refuse
from ribolex.io.text import PathLike, Source

MAX_LINES = 50_000_000
TRANSCRIPT_KEY = ("chrom", "strand", "transcript")
"""An identifier alone will not do, since it may stand on both X and Y."""

_COLUMNS = ("chrom", "source", "feature", "start", "end", "score", "strand", "phase", "attributes")
_PARTS = {
    "exon": "exon", "pseudogenic_exon": "exon", "noncoding_exon": "exon", "utr": "exon",
    "5utr": "exon", "3utr": "exon", "five_prime_utr": "exon", "three_prime_utr": "exon",
    "cds": "cds", "stop_codon": "stop", "intron": "intron",
}  # fmt: skip
_GENE_OR_TRANSCRIPT = r"(gene|rna|transcript|gene_segment)$"
_NONCODING = r"(^|[^m])rna$|^pseudogenic"
_NAME_KEYS = ("gene_name", "gene")
_KIND_KEYS = "gene_type|gene_biotype|transcript_type|transcript_biotype|biotype"
_PLACE = ("line", "chrom", "strand", "start", "end", "phase")


class GeneModels(NamedTuple):
    """Coordinates are BED's. Rows of the two tables join on `TRANSCRIPT_KEY`."""

    parts: pl.DataFrame
    """`line`, `start`, `end`, `phase` and `part`, which is exon, cds, stop, intron, or span for
    the row of the transcript itself."""
    transcripts: pl.DataFrame
    """`gene` (an identifier), `name` (the gene's), `kind` (biotype and feature, in lower case) and
    `noncoding` (whether the feature rules out a CDS)."""
    is_gtf: bool


def read_annotation(path: PathLike) -> GeneModels:
    source = Source.of(path)
    is_gtf, parts, labels = None, [], []
    for rows in _row_blocks(source):
        if is_gtf is None:
            pairs = rows["attributes"].str.contains(r"^\s*[^\s=;]+=")
            is_gtf = 2 * pairs.sum() < len(rows)
        block_parts, block_labels = _gtf_block(source, rows) if is_gtf else _gff_block(rows)
        parts.append(block_parts)
        labels.append(block_labels)
    if is_gtf is not None:
        models = (_gtf_models if is_gtf else _gff_models)(pl.concat(parts), pl.concat(labels))
        if len(models.parts):
            return models
    raise InputError(f"{source}: no gene, transcript or exon was found. Is it GTF or GFF3?")


def _row_blocks(source: Source) -> Iterator[pl.DataFrame]:
    """The checked rows that describe genes, up to any `##FASTA` tail."""
    line = 1
    for block in source.line_blocks():
        rows = _parse(block).with_row_index("line", offset=line)
        if (line := line + len(rows)) > MAX_LINES:
            raise InputError(f"{source}: over the limit of {MAX_LINES:,} lines.")
        chrom = pl.col("chrom")
        tail = rows.filter(chrom.str.starts_with("##FASTA") | chrom.str.starts_with(">"))["line"]
        rows = _checked(source, rows.filter(pl.col("line") < tail[0]) if len(tail) else rows)
        if len(rows):
            yield rows
        if len(tail):
            return


def _parse(block: bytes) -> pl.DataFrame:
    # The added header gives Polars its nine columns, whatever the first line holds.
    rows = pl.read_csv(
        "\t".join(_COLUMNS).encode() + b"\n" + block,
        separator="\t",
        quote_char=None,
        infer_schema=False,
        truncate_ragged_lines=True,
        encoding="utf8-lossy",
    ).drop("source", "score")
    attributes = pl.col("attributes")
    if rows["attributes"].str.starts_with('"').any():  # R, pandas and spreadsheets quote it.
        inner = attributes.str.strip_chars().str.strip_prefix('"').str.strip_suffix('"')
        unquoted = inner.str.replace_all(r'["\\]"', '"')
        is_quoted = attributes.str.starts_with('"')
        rows = rows.with_columns(pl.when(is_quoted).then(unquoted).otherwise(attributes))
    return rows.with_columns(pl.col("chrom", "feature", "strand", "phase").str.strip_chars('" '))


def _checked(source: Source, rows: pl.DataFrame) -> pl.DataFrame:
    chrom, feature = pl.col("chrom"), pl.col("feature")
    is_title = chrom.str.contains(r"^(#|$|(track|browser)\s)")
    is_header = pl.col("start").str.contains(r'^"?([Ss]tart|V4|3)"?$') & (pl.col("line") == 1)
    is_header &= ~pl.col("strand").is_in(["+", "-", "."])
    rows = rows.filter(~(is_title.fill_null(feature.is_null()) | is_header.fill_null(False)))
    cause = "expected the nine tab-separated columns of GTF or GFF3."
    refuse(source, rows, pl.any_horizontal(pl.col("chrom", "feature", "phase").is_null()), cause)
    starts, ends = coordinates(rows["start"]), coordinates(rows["end"])
    cause = "{start} to {end} is no stretch of a chromosome. Is this GTF or GFF3?"
    refuse(source, rows, (starts > ends).fill_null(True), cause)
    cause = "the strand is {strand}, where +, -, . or ? is expected."
    refuse(source, rows, ~pl.col("strand").is_in(["+", "-", ".", "?"]).fill_null(False), cause)
    feature = feature.str.to_lowercase()
    return rows.with_columns(
        feature,
        pl.col("attributes").fill_null(""),
        pl.col("phase").replace_strict({"0": 0, "1": 1, "2": 2}, default=-1, return_dtype=pl.Int8),
        start=(starts - 1).clip(0),
        end=ends.clip(1),
        part=feature.replace_strict(_PARTS, default="span", return_dtype=pl.String),
    ).filter((pl.col("part") != "span") | feature.str.contains(_GENE_OR_TRANSCRIPT))


def _gtf_value(key: str) -> pl.Expr:
    # A key follows a semicolon or a closing quote: in "like gene X; partial", `gene` is prose.
    pattern = rf'(?:^|;|" ) *(?:{key}) +("[^"]*"|[^;" ]+ *(?:;|$))'
    return pl.col("attributes").str.extract(pattern).str.strip_chars('"; ').replace("", None)


def _gff_value(key: str) -> pl.Expr:
    pattern = rf"(?:^|;) *(?:{key})=([^;]+)"
    return pl.col("attributes").str.extract(pattern).str.strip_chars().replace("", None)


def _gtf_block(source: Source, rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    is_gene = pl.col("feature").str.ends_with("gene")
    rows = rows.with_columns(gene=_gtf_value("gene_id"), id=_gtf_value("transcript_id"))
    nameless = pl.col("gene").is_null() & pl.col("id").is_null() & (pl.col("part") != "span")
    refuse(source, rows, nameless, "this row has neither a transcript_id nor a gene_id.")
    rows = rows.with_columns(gene=pl.coalesce("gene", "id"), is_gene=is_gene).drop_nulls("gene")
    # Some files number the transcripts of each gene afresh.
    own = pl.when(~is_gene).then(pl.col("id").fill_null("")).otherwise(pl.lit("\t"))
    rows = rows.with_columns(transcript=pl.concat_str("gene", own, separator="\t"))
    labels = rows.unique(TRANSCRIPT_KEY, keep="first", maintain_order=True).select(
        *TRANSCRIPT_KEY,
        "gene",
        "is_gene",
        "feature",
        name=pl.coalesce(map(_gtf_value, _NAME_KEYS)),
        kind=_gtf_value(_KIND_KEYS),
    )
    return rows.select(*_PLACE, "part", "transcript"), labels


def _gtf_models(parts: pl.DataFrame, labels: pl.DataFrame) -> GeneModels:
    gene = ("chrom", "strand", "gene")
    transcripts = (
        labels.unique(TRANSCRIPT_KEY, keep="first", maintain_order=True)
        .with_columns(pl.col("name", "kind").fill_null(pl.col("name", "kind").max().over(gene)))
        .filter(~pl.col("is_gene") | pl.col("is_gene").all().over(gene))
    )
    return _models(parts, transcripts, is_gtf=True)


def _gff_block(rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each row under the transcript that it is, or under each that it is a part of."""
    is_span = pl.col("part") == "span"
    rows = rows.with_columns(parent=_gff_value("Parent"))
    own = pl.coalesce(_gff_value("ID"), pl.format("line{}", "line"))
    alone = is_span | pl.col("parent").is_null()
    orphan = pl.when(~is_span).then(pl.coalesce(_gff_value("transcript_id"), _gff_value("gene_id")))
    rows = pl.concat(
        [
            rows.filter(alone).with_columns(transcript=pl.coalesce(orphan, own)),
            rows.filter(~alone)
            .with_columns(transcript=pl.col("parent").str.split(","))
            .explode("transcript"),
        ]
    )
    labels = rows.unique(TRANSCRIPT_KEY, keep="first", maintain_order=True).select(
        *TRANSCRIPT_KEY,
        "feature",
        is_span=is_span,
        gene=pl.when(is_span).then(pl.col("parent").str.extract("^([^,]+)")),
        gene_id=_gff_value("gene_id"),
        name=pl.coalesce(map(_gff_value, _NAME_KEYS)),
        own_name=pl.when(pl.col("feature").str.ends_with("gene")).then(_gff_value("Name")),
        kind=_gff_value(_KIND_KEYS),
    )
    return rows.select(*_PLACE, "part", "transcript"), labels


def _gff_models(parts: pl.DataFrame, labels: pl.DataFrame) -> GeneModels:
    labels = (
        labels.sort("is_span", descending=True, maintain_order=True)
        .unique(TRANSCRIPT_KEY, keep="first", maintain_order=True)
        .with_columns(name=pl.coalesce("name", "own_name"))
    )
    # A row that only holds other transcripts, as a gene does, is no transcript itself.
    holders = labels.select("chrom", "strand", transcript="gene").drop_nulls()
    holders = holders.join(parts.filter(pl.col("part") != "span"), on=TRANSCRIPT_KEY, how="anti")
    genes = labels.select("chrom", "strand", gene="transcript", gene_name="name", gene_kind="kind")
    transcripts = (
        labels.join(holders, on=TRANSCRIPT_KEY, how="anti", maintain_order="left")
        .join(genes, on=("chrom", "strand", "gene"), how="left", maintain_order="left")
        .with_columns(
            gene=pl.coalesce("gene", "gene_id", "transcript"),
            kind=pl.coalesce("gene_kind", "kind"),
        )
        .with_columns(
            name=pl.coalesce("gene_name", "name", pl.col("gene").str.strip_prefix("gene:"))
        )
    )
    models = _models(parts, transcripts, is_gtf=False)
    return models._replace(
        parts=_unescaped(models.parts, "chrom"),
        transcripts=_unescaped(_unescaped(models.transcripts, "chrom"), "name"),
    )


def _models(parts: pl.DataFrame, transcripts: pl.DataFrame, *, is_gtf: bool) -> GeneModels:
    transcripts = transcripts.select(
        *TRANSCRIPT_KEY,
        "gene",
        name=pl.coalesce("name", "gene"),
        kind=pl.concat_str("kind", "feature", separator=" ", ignore_nulls=True).str.to_lowercase(),
        noncoding=pl.col("feature").str.contains(_NONCODING),
    )
    parts = parts.join(transcripts, on=TRANSCRIPT_KEY, how="semi", maintain_order="left")
    return GeneModels(parts, transcripts, is_gtf)


def _unescaped(table: pl.DataFrame, column: str) -> pl.DataFrame:
    """Undo GFF3's percent escapes."""
    escaped = table[column].filter(table[column].str.contains("%", literal=True)).unique()
    plain = {text: unquote(text) for text in escaped}
    return table.with_columns(pl.col(column).replace(plain)) if plain else table
