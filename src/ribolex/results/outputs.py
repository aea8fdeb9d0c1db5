"""The one list of the files that result folders hold, besides the summary, page and figures.

An entry's name is an attribute of the result, and also of this package's class for that command,
which makes its contents. Writing, the check before the work, `ribolex.load` and the
manual's table all follow from the list.
"""

import json
from collections.abc import Mapping, Sequence
from enum import Flag, auto
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from ribolex.io.source import MODEL_NAME
from ribolex.io.tsv import format_bed, format_tsv

SUMMARY_FORMAT = 1
SUMMARY_NAME, REPORT_NAME, INDEX_NAME = "summary.json", "report.html", "index.html"

_BLOCKS = ("thick_start", "thick_end", "colour", "block_count", "block_sizes", "block_starts")
_BED = "chrom start end name shade strand"
_TEXT = "name chrom strand motif word gene gene_id gene_name block_sizes block_starts"
_WHOLE = "start end shade offset sites peaks fold thick_start thick_end colour block_count"
"""What every table has as `text` and as `whole`, so that no entry need name them."""
_NEVER_MISSING = pl.col("^(name|gene_name|protein)$")
"""Here, NA can only be what the user called something."""


class When(Flag):
    """What a run must have for it to write a file."""

    ALWAYS = 0
    DATASET = auto()
    SEARCH = auto()
    """A search for motifs, as in `motifs` and `discover`."""
    REPORT = auto()
    PEAKS = auto()
    """Peaks that are searched. The next three go with this one."""
    GENES = auto()
    REPEATS = auto()
    CONDITIONS = auto()
    CROSSLINKS = auto()
    PICKED_SITES = auto()
    MODEL = auto()
    CONTEXTS = auto()
    SCAFFOLDS = auto()
    HMM = auto()


class File[Content = str | bytes](cached_property[Content]):
    """One file of a folder, and the result's attribute for its contents."""

    def __init__(self, name: str, holds: str, when: When = When.ALWAYS) -> None:
        super().__init__(lambda result: result._content_of(self))
        self.name, self.holds, self.when = name, holds, when
        self.__doc__ = f"`{name}`: {holds}."


class Table(File[pl.DataFrame]):
    """A TSV file, or with `bed` a BED file, which has those columns apart from any for blocks.

    A table that is made from rows has all its `columns` here. Of the others, `text` names those
    that are text whatever they look like, and `whole` the integers of a table that may be empty.
    `tiny` columns are made and written as text, since they can be smaller than any float.
    `rounded` ones are written with four significant digits, and other floats with `decimals`.
    """

    def __init__(
        self,
        name: str,
        holds: str,
        when: When = When.ALWAYS,
        *,
        bed: str = "",
        columns: Mapping[str, type] | None = None,
        text: str = "",
        whole: str = "",
        tiny: str = "",
        rounded: str = "",
        decimals: int = 4,
    ) -> None:
        super().__init__(name, holds, when)
        self._bed, self._tiny, self._rounded = bed.split(), tiny.split(), rounded.split()
        self.columns, self._decimals = dict(columns or {}), decimals
        self._types = self.columns or dict.fromkeys(f"{_TEXT} {text}".split(), str)
        self._whole = f"{_WHOLE} {whole}".split()

    def of(self, rows: Sequence[Any]) -> pl.DataFrame:
        return pl.DataFrame(rows, self.columns, orient="row")

    def format(self, table: pl.DataFrame) -> str:
        table = table.with_columns(table[c].round_sig_figs(4).cast(str) for c in self._rounded)
        return format_bed(table) if self._bed else format_tsv(table, decimals=self._decimals)

    def frame(self, content: pl.DataFrame | str | bytes) -> pl.DataFrame:
        """The table as users get it, from the one that was made or from its file's contents."""
        if not isinstance(content, pl.DataFrame):
            content = self._parse(content.encode() if isinstance(content, str) else content)
        return content.cast(dict.fromkeys(self._tiny, pl.Float64))

    def _parse(self, content: bytes) -> pl.DataFrame:
        columns = content.partition(b"\n")[0].decode().split("\t")
        dialect: dict[str, Any] = {"null_values": "NA"}
        if self._bed:
            blocks = _BLOCKS * (len(columns) > len(self._bed))
            columns = [*self._bed[:6], *blocks, *self._bed[6:]]
            content, dialect = "\t".join(columns).encode() + b"\n" + content, {"quote_char": None}
        known = pl.Schema({name: self._types[name] for name in columns if name in self._types})
        table = pl.read_csv(
            content, separator="\t", schema_overrides=known, infer_schema_length=None, **dialect
        )
        empty = (each.name for each in table if each.name not in known and not each.count())
        table = table.cast({c: pl.Int64 if c in self._whole else pl.Float64 for c in empty})
        if not self._bed:  # Take off the apostrophe that kept a spreadsheet from running the text.
            table = table.with_columns(pl.col(pl.String).str.replace(r"^'([=@]|[+-].)", "$1"))
        return table.with_columns(_NEVER_MISSING.fill_null("NA"))


def format_json(summary: Mapping[str, Any]) -> str:
    return json.dumps(_plain(summary), indent=2) + "\n"


def _plain(value: Any) -> Any:
    """JSON has no NumPy types, and no NaN or infinity."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return None if isinstance(value, float) and not np.isfinite(value) else value


def files_of(kind: type, run: When | None = None) -> list[File[Any]]:
    """The entries of one of the classes below that such a run may write; without `run`, all."""
    members = (each for base in reversed(kind.__mro__) for each in vars(base).values())
    return [f for f in members if isinstance(f, File) and (run is None or f.when in run)]


FIGURE_NUMBERS = Table("figures/NAME.tsv", "a figure's numbers", text="experiment experiment/row")
_MOTIF_COLUMNS = {
    "rank": int, "motif": str, "consensus": str, "width": int, "tested": int, "sites": int,
    "share": float, "control_share": float, "enrichment": float, "explained": float, "z": float,
    "stratified_z": float, "p": str, "evalue": str, "flags": str, "context": str,
    "median_position": float, "near_centre": float, "regions": str, "known": str, "known_p": str,
    "known_q": str, "word": str, "word_share": float, "enrichment_low": float,
    "enrichment_high": float, "common_share": float, "context_common_share": float,
    "word_enrichment": float,
}  # fmt: skip
_CONTEXT_COLUMNS = {
    "motif": str, "side": str, "word": str, "bound": float, "unbound": float, "ratio": float,
    "z": float, "evalue": str, "significant": bool,
}  # fmt: skip
_PAIR_COLUMNS = {
    "first": str, "second": str, "min_gap": int, "max_gap": int, "observed": int,
    "expected": float, "opposite_order": int, "evalue": str,
}  # fmt: skip
_INDEX_COLUMNS = {
    "name": str, "signal": bool, "motif": str, "positives": int, "auroc": float, "aupr": float,
    "error": str, "verdict": str, "share": float, "enrichment": float, "flags": str, "doubts": str,
    "landmark": str, "offset": int, "answer": str, "word": str,
}  # fmt: skip
_MOTIFS: dict[str, Any] = {"columns": _MOTIF_COLUMNS, "tiny": "p evalue known_p known_q"}
_CONTEXTS: dict[str, Any] = {"columns": _CONTEXT_COLUMNS, "tiny": "evalue"}
_PAIRS: dict[str, Any] = {"columns": _PAIR_COLUMNS, "tiny": "evalue"}
_PROFILES: dict[str, Any] = {"text": "landmark", "whole": "count", "decimals": 6}
_BEST_SITE = "best_site best_site_sequence best_site_region"


class InputOutputs:
    """Every command but `batch`"""

    skipped = Table(
        "skipped.tsv",
        "each input row that was not used, and why",
        columns={"set": str, "name": str, "line": int, "reason": str},
    )


class StudyOutputs(InputOutputs):
    """`discover`, `motifs` and `dataset`"""

    positive_fasta = File(
        "positive.fa", "from `dataset`: the sequences, with T for U", When.DATASET
    )
    control_fasta = File("control.fa", "their controls", When.DATASET)
    libraries = Table(
        "libraries.tsv",
        "[each library's depth, duplication and agreement](crosslinks.md#the-libraries)",
        When.CROSSLINKS,
        text="library group files",
        whole="reads cdnas",
    )
    crosslink_sites = Table(
        "crosslink_sites.bed",
        "the sites that were picked from crosslinks",
        When.PICKED_SITES,
        bed="chrom start end name cdnas strand log2fc log10p log10q summit",
        whole="cdnas summit",
    )
    motif_meme = File("motifs.meme", "the significant motifs, best first", When.SEARCH)
    motif_table = Table(
        "motifs.tsv", "[their statistics](methods/motifs.md#tables)", When.SEARCH, **_MOTIFS
    )
    contexts = Table("context.tsv", "what is enriched on each side", When.SEARCH, **_CONTEXTS)
    pairs = Table("pairs.tsv", "motifs that keep an order and a spacing", When.SEARCH, **_PAIRS)
    motif_sites = Table(
        "motif_sites.bed",
        "every occurrence of each motif",
        When.SEARCH,
        bed=f"{_BED} score sequence",
        text="sequence",
    )
    structure = Table(
        "structure.tsv",
        "the pairing around the leading motifs",
        When.REPORT,
        columns={
            "motif": str,
            "set": str,
            "offset": int,
            "sites": int,
            "paired": float,
            "hairpin_loop": float,
        },
    )
    words = Table(
        "words.tsv", "each 5-mer's enrichment, and the `offset` where that is greatest", When.SEARCH
    )
    peaks = Table(
        "peaks.tsv",
        "each locus with its gene, region, held-out `score`, motifs and best site",
        When.PEAKS,
        text=f"region peak_name motifs {_BEST_SITE}",
    )
    genes = Table(
        "genes.tsv", "each gene's peaks by region, and its best site", When.GENES, text=_BEST_SITE
    )
    profiles = Table(
        "profiles.tsv",
        "the share of peaks (`positives`) at each `landmark` and `offset`, beside chance or the "
        "second condition (`controls`)",
        When.GENES,
        **_PROFILES,
    )
    motif_profiles = Table("motif_profiles.tsv", "the same for each motif", When.GENES, **_PROFILES)
    repeats = Table(
        "repeats.tsv", "the peaks in each repeat family", When.REPEATS, text="family orientation"
    )
    shared = Table("shared.bed", "the loci that two conditions share", When.CONDITIONS, bed=_BED)
    only_positive = Table("only_positive.bed", "surely the first's", When.CONDITIONS, bed=_BED)
    only_control = Table("only_control.bed", "surely the second's", When.CONDITIONS, bed=_BED)
    control_meme = File("control_motifs.meme", "the second's motifs", When.CONDITIONS)
    control_motif_table = Table(
        "control_motifs.tsv", "their statistics", When.CONDITIONS, **_MOTIFS
    )
    control_contexts = Table("control_context.tsv", "their contexts", When.CONDITIONS, **_CONTEXTS)
    control_pairs = Table("control_pairs.tsv", "their pairs", When.CONDITIONS, **_PAIRS)
    model_file = File(MODEL_NAME, "from `discover`, like all below: the model", When.MODEL)
    scores = Table(
        "scores.tsv",
        "each sequence's `label`, held-out `score` and `fold`, whether it is `counted` in the "
        "figures, and for two conditions its `weight`",
        When.MODEL,
    )
    sites = Table(
        "sites.bed",
        "the held-out sites, with [the columns of `scan`](applying.md#scan-with-a-model)",
        When.MODEL,
        bed=f"{_BED} score control_rate",
    )
    model_contexts = Table(
        "contexts.tsv",
        "the contexts that the `contexts` model scored",
        When.CONTEXTS,
        text="class left target right",
        whole="chrom_start chrom_end",
    )
    positive_contexts = File("positive_contexts.fa", "those that it calls bound", When.CONTEXTS)
    negative_contexts = File("negative_contexts.fa", "the others", When.CONTEXTS)
    context_meme = File("context_motifs.meme", "the motifs that set the two apart", When.CONTEXTS)
    regions = Table(
        "regions.bed",
        "the stretches that it scores as bound",
        When.CONTEXTS,
        bed=f"{_BED} {' '.join(_BLOCKS)} score contexts",
        whole="contexts",
    )
    stages = Table("stages.tsv", "its accuracy at each stage", When.CONTEXTS, whole="round")
    tuning = Table("tuning.tsv", "the trials of `--tune`", When.CONTEXTS)
    scaffold_json = File("scaffolds.json", "the `scaffolds` model", When.SCAFFOLDS)
    scaffold_meme = File("scaffolds.meme", "its motifs", When.SCAFFOLDS)
    topology_json = File("topology.json", "the `hmm` model", When.HMM)
    topology_dot = File("topology.dot", "its graph, for Graphviz", When.HMM)
    branches = Table(
        "branches.tsv", "the branch that each sequence takes", When.HMM, whole="branch"
    )


class AnnotateOutputs(InputOutputs):
    """`annotate`"""

    proteins = Table(
        "proteins.tsv",
        "each RNA's proteins, best first",
        text="protein model group in_vitro paralogues",
        rounded="control_rate p q",
    )
    site_table = Table(
        "sites.tsv",
        "each site with its sequence, and its place on the RNA and the genome",
        text="protein group sequence model",
        whole="rna_start rna_end",
        rounded="control_rate",
    )
    sites = Table(
        "sites.bed",
        "the same sites, for a browser",
        bed=f"{_BED} score control_rate model record log_odds",
        text="model record",
        rounded="control_rate",
    )


class DiffOutputs(InputOutputs):
    """`diff`"""

    sites = Table(
        "sites.tsv",
        "[each site's change, and its cDNAs in each sample](diff.md#the-results)",
        text="region against change",
        rounded="p q",
    )
    genes = Table(
        "genes.tsv", "each gene's changed sites", When.GENES, whole="up down", rounded="best_q"
    )
    libraries = Table(
        "libraries.tsv", "as for a study", text="library group files", whole="reads cdnas"
    )
    down_meme = File("down_motifs.meme", "the motifs of the sites that lose binding", When.SEARCH)
    up_meme = File("up_motifs.meme", "those of the sites that gain it", When.SEARCH)
    down_motif_table = Table("down_motifs.tsv", "the former's statistics", When.SEARCH, **_MOTIFS)
    up_motif_table = Table("up_motifs.tsv", "the latter's", When.SEARCH, **_MOTIFS)


class MapOutputs(InputOutputs):
    """`rnamap`"""

    map = Table("map.tsv", "each class's value at each nucleotide")
    events = Table("events.tsv", "each event's class, and its binding beside each splice site")


class BatchOutputs:
    """`batch`, beside a folder for each row"""

    index = Table("index.tsv", "each row's answer, or its `error`", columns=_INDEX_COLUMNS)
