"""Genes from GTF or GFF3, as two tables that no longer show which it was."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

import polars as pl

from ribolex.core.errors import InputError
from ribolex.io.source import PathLike, Source
from ribolex.io.table import coordinates, refuse

MAX_LINES = 50_000_000

_KEY = ("chrom", "strand", "transcript")
"""An identifier alone will not do, since it may stand on both X and Y."""
_COLUMNS = ("chrom", "source", "feature", "start", "end", "score", "strand", "phase", "attributes")
_PARTS = {
    "exon": r"(pseudogenic_|noncoding_)?exon|([35]|five|three)?['′_ -]*(prime_?)?utr_?[35]?",
    "cds": "cds",
    "stop": "stop_codon",
    "intron": "intron",
    "span": r".*(gene|rna|transcript|gene_segment)",
    "region": "region",
}
"""The features, in lower case, that stand for each part."""
_PART = pl.Enum(list(_PARTS))
_NONCODING = r"(^|[^m])rna$|^pseudogenic"
_NAME_KEYS = ("gene_name", "gene_symbol", "gene", "ref_gene_name")
_KIND_KEYS = "gene_type|gene_biotype|transcript_type|transcript_biotype|biotype"


class GeneModels(NamedTuple):
    """Coordinates are BED's."""

    parts: pl.DataFrame
    """`line`, `start`, `end`, `phase`, `owner` (a row of `transcripts`) and `part`, which is exon,
    cds, stop, intron, or span for the row of the transcript itself."""
    transcripts: pl.DataFrame
    """`chrom`, `strand`, `gene` and `id` (the gene's identifier and its own), `name` (the gene's),
    `kind` (biotype and feature, in lower case) and `noncoding` (the feature rules out a CDS)."""
    aliases: tuple[tuple[str, str], ...]
    """RefSeq's accessions, each with the name of its chromosome."""
    is_gtf: bool


def read_annotation(path: PathLike) -> GeneModels:
    """Rows are held as numbers: each points to a *label*, which has its transcript's text."""
    source = Source.of(path)
    is_gtf, parts, labels, aliases, count = None, [], [], [], 0
    for rows in _row_blocks(source):
        if is_gtf is None:
            pairs = rows["attributes"].str.contains(r"^\s*[^\s=;]+=")
            is_gtf = 2 * pairs.sum() < len(rows)
        aliases += _aliases(rows.filter(part="region"))
        rows = rows.filter(pl.col("part") != "region")
        rows = _gtf_rows(rows) if is_gtf else _gff_rows(rows)
        runs = pl.any_horizontal(pl.col(*_KEY).ne_missing(pl.col(*_KEY).shift()))
        rows = rows.with_columns(is_first=runs | (pl.col("part") == "span"))
        label = pl.col("is_first").cum_sum() + count - 1
        parts.append(rows.select("line", "start", "end", "phase", "part", label=label))
        labels.append((_gtf_labels if is_gtf else _gff_labels)(rows.filter("is_first")))
        count += len(labels[-1])
    if not count:
        raise InputError(f"{source}: no gene, transcript or exon was found. Is it GTF or GFF3?")
    named = pl.concat(labels).with_row_index("label")
    placed = _adopt_orphans(pl.concat(parts, rechunk=True), named)
    if is_gtf:
        nameless = named["is_orphan"].gather(placed["label"])
        refuse(source, placed, nameless, "this row has neither a transcript_id nor a gene_id.")
        named = _with_genes(named)
    transcripts = _gtf_transcripts(named) if is_gtf else _gff_transcripts(named, placed)
    owners = named.join(
        transcripts.select(_KEY).with_row_index("owner"), on=_KEY, how="left", maintain_order="left"
    )["owner"]
    placed = placed.with_columns(owner=owners.gather(placed["label"])).drop("label").drop_nulls()
    transcripts = transcripts.select(
        _unescaped(transcripts["chrom"]),
        "strand",
        "gene",
        id=pl.col("transcript").str.replace(r"^(.*\t|transcript:|rna-)", ""),
        name=pl.coalesce("name" if is_gtf else _unescaped(transcripts["name"]), "gene"),
        kind=pl.concat_str("kind", "feature", separator=" ", ignore_nulls=True).str.to_lowercase(),
        noncoding=pl.col("feature").str.contains(_NONCODING),
    )
    return GeneModels(placed, transcripts, tuple(aliases), bool(is_gtf))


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
    parts = {name: _part(name.lower()) for name in rows["feature"].unique()}
    return rows.with_columns(
        feature.str.to_lowercase(),
        pl.col("attributes").fill_null(""),
        pl.col("phase").replace_strict({"0": 0, "1": 1, "2": 2}, default=-1, return_dtype=pl.Int8),
        start=(starts - 1).clip(0),
        end=ends.clip(1),
        part=feature.replace_strict(parts, default=None, return_dtype=_PART),
    ).drop_nulls("part")


def _part(feature: str) -> str | None:
    return next((part for part, pattern in _PARTS.items() if re.fullmatch(pattern, feature)), None)


def _aliases(regions: pl.DataFrame) -> list[tuple[str, str]]:
    """A scaffold's row names its chromosome too, but only a whole one has `genome=chromosome`."""
    whole = regions.filter(_gff_value("genome").is_in(["chromosome", "mitochondrion"]))
    names = whole.select("chrom", name=pl.coalesce(_gff_value("chromosome"), _gff_value("genome")))
    return names.filter(pl.col("name").is_unique(), pl.col("name") != "chromosome").rows()


def _gtf_value(key: str) -> pl.Expr:
    # A key follows a semicolon or a closing quote: in "like gene X; partial", `gene` is prose.
    pattern = rf'(?:^|;|" ) *(?:{key}) +("[^"]*"|[^;" ]+ *(?:;|$))'
    return pl.col("attributes").str.extract(pattern).str.strip_chars('"; ').replace("", None)


def _gff_value(key: str) -> pl.Expr:
    pattern = rf"(?:^|;) *(?:{key})=([^;]+)"
    return pl.col("attributes").str.extract(pattern).str.strip_chars().replace("", None)


def _gtf_rows(rows: pl.DataFrame) -> pl.DataFrame:
    """Each row under its transcript. Some files number the transcripts of each gene afresh."""
    gene, own, feature = pl.col("gene"), pl.col("id"), pl.col("feature")
    rows = rows.with_columns(
        gene=_gtf_value("gene_id"),
        id=_gtf_value("transcript_id"),
        is_gene=feature.str.ends_with("gene"),
    ).with_columns(is_orphan=gene.is_null() & own.is_null())
    # iCount gives no transcripts, and its ncRNA rows lie between a coding gene's exons.
    unnamed = pl.when(feature == "ncrna").then(feature).otherwise(pl.lit(""))
    own = pl.when(pl.col("is_gene")).then(pl.lit("\t")).otherwise(own.fill_null(unnamed))
    gene = pl.when(pl.col("is_gene")).then(gene.fill_null(pl.col("id"))).otherwise(gene)
    rows = rows.filter(~pl.col("is_orphan") | (pl.col("part") != "span"))
    return rows.with_columns(transcript=pl.concat_str(gene.fill_null(""), own, separator="\t"))


def _gtf_labels(rows: pl.DataFrame) -> pl.DataFrame:
    name, kind = pl.coalesce(map(_gtf_value, _NAME_KEYS)), _gtf_value(_KIND_KEYS)
    return rows.select(*_KEY, "gene", "id", "is_gene", "is_orphan", "feature", name=name, kind=kind)


def _with_genes(labels: pl.DataFrame) -> pl.DataFrame:
    """Rows without a gene_id take it from another row of their transcript."""
    own = ("chrom", "strand", "id")
    lacking, named = pl.col("gene").is_null(), pl.col("gene").is_not_null() & ~pl.col("is_gene")
    if not labels["gene"].has_nulls():
        return labels
    known = labels.filter(named).unique(own, keep="first").select(*own, "transcript", "gene")
    return labels.join(known, on=own, how="left", maintain_order="left", suffix="2").with_columns(
        transcript=pl.coalesce(
            pl.when(lacking & ~pl.col("is_gene")).then("transcript2"), "transcript"
        ),
        gene=pl.coalesce("gene", "gene2", "id"),
    )


def _gtf_transcripts(labels: pl.DataFrame) -> pl.DataFrame:
    gene = ("chrom", "strand", "gene")
    return (
        labels.filter(~pl.col("is_orphan"))
        .with_columns(pl.col("name", "kind").fill_null(pl.col("name", "kind").max().over(gene)))
        .unique(_KEY, keep="first", maintain_order=True)
        .filter(~pl.col("is_gene") | pl.col("is_gene").all().over(gene))
    )


def _gff_rows(rows: pl.DataFrame) -> pl.DataFrame:
    """Each row under the transcript that it is, or under each that it is a part of."""
    is_span = pl.col("part") == "span"
    rows = rows.with_columns(parent=_gff_value("Parent"), is_span=is_span)
    alone = is_span | pl.col("parent").is_null()
    linked = pl.when(~is_span).then(pl.coalesce(_gff_value("transcript_id"), _gff_value("gene_id")))
    own = pl.coalesce(linked, _gff_value("ID"), pl.format("line{}", "line"))
    return pl.concat(
        [
            rows.filter(alone).with_columns(transcript=own, is_orphan=~is_span & linked.is_null()),
            rows.filter(~alone)
            .with_columns(transcript=pl.col("parent").str.split(","), is_orphan=False)
            .explode("transcript"),
        ]
    )


def _gff_labels(rows: pl.DataFrame) -> pl.DataFrame:
    own_name = pl.when(pl.col("feature").str.ends_with("gene")).then(_gff_value("Name"))
    return rows.select(
        *_KEY,
        "feature",
        "is_span",
        "is_orphan",
        gene=pl.when("is_span").then(pl.col("parent").str.extract("^([^,]+)")),
        gene_id=_gff_value("gene_id"),
        name=pl.coalesce(*map(_gff_value, _NAME_KEYS), own_name),
        kind=_gff_value(_KIND_KEYS),
        is_shared=(pl.col("part") == "cds") & pl.col("parent").str.contains(",").fill_null(False),
    )


def _gff_transcripts(labels: pl.DataFrame, parts: pl.DataFrame) -> pl.DataFrame:
    has_parts = labels[parts.filter(pl.col("part") != "span")["label"].unique()].select(_KEY)
    # TAIR names a protein, which has no row of its own here, as a second parent of each CDS.
    is_protein = pl.col("is_shared").all().over(_KEY) & pl.col("is_span").any()
    labels = (
        labels.filter(~is_protein)
        .sort("is_span", descending=True, maintain_order=True)
        .unique(_KEY, keep="first", maintain_order=True)
    )
    # A row that only holds other transcripts, as a gene does, is no transcript itself.
    holders = labels.select("chrom", "strand", transcript="gene").drop_nulls()
    holders = holders.join(has_parts, on=_KEY, how="anti")
    genes = labels.select("chrom", "strand", gene="transcript", gene_name="name", gene_kind="kind")
    return (
        labels.join(holders, on=_KEY, how="anti", maintain_order="left")
        .join(genes, on=("chrom", "strand", "gene"), how="left", maintain_order="left")
        .with_columns(
            gene=pl.coalesce("gene", "gene_id", "transcript").str.strip_prefix("gene:"),
            name=pl.coalesce("gene_name", "name"),
            kind=pl.coalesce("gene_kind", "kind"),
        )
    )


def _adopt_orphans(parts: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
    """A row that names no transcript belongs to the one above it, if that holds it."""
    if not labels["is_orphan"].any():
        return parts
    parts = parts.sort("line", maintain_order=True)
    above = parts.select(
        pl.when(pl.col("part") == "span").then(pl.col("start", "end", "label")).forward_fill()
    )
    adopted = labels["is_orphan"].gather(parts["label"])
    adopted &= (above["start"] <= parts["start"]) & (parts["end"] <= above["end"])
    for key in ("chrom", "strand"):
        adopted &= labels[key].gather(parts["label"]) == labels[key].gather(above["label"])
    parts = parts.with_columns(above["label"].zip_with(adopted.fill_null(False), parts["label"]))
    # A virus's UTRs lie outside all its genes. Each belongs to the coding sequence next to it.
    rows = parts.with_row_index().join(labels, on="label")
    utrs = rows.filter("is_orphan", pl.col("feature").str.contains("utr"))
    edges = rows.filter(part="cds").unpivot(["start", "end"], index=["chrom", "strand", "label"])
    found = utrs.select("index", "chrom", "strand", value=(pl.col("start") + pl.col("end")) // 2)
    found = (
        found.sort("value")
        .join_asof(
            edges.sort("value"),
            on="value",
            by=["chrom", "strand"],
            strategy="nearest",
            check_sortedness=False,
        )
        .drop_nulls("label")
    )
    return parts.with_columns(parts["label"].clone().scatter(found["index"], found["label"]))


def _unescaped(cells: pl.Series) -> pl.Series:
    """Undo GFF3's percent escapes."""
    escaped = cells.filter(cells.str.contains("%", literal=True)).unique()
    return cells.replace({text: unquote(text) for text in escaped}) if len(escaped) else cells
