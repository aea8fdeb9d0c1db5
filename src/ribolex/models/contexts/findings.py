"""The files and report sections of the contexts model. All of it is from held-out records."""

import math
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import polars as pl
from numpy.random import Generator

from ribolex.core.progress import track
from ribolex.core.sections import Findings, Section, Table
from ribolex.core.study import Study
from ribolex.core.threads import chunks
from ribolex.io.bed import format_bed
from ribolex.io.fasta import format_fasta
from ribolex.io.tsv import format_tsv
from ribolex.models.contexts.context_motifs import context_motifs
from ribolex.models.contexts.decomposition import Syntax, decompose
from ribolex.models.contexts.fitting import Labelled
from ribolex.models.contexts.listing import Listing
from ribolex.models.contexts.relabeling import History
from ribolex.models.contexts.stages import RELABELED, Stages
from ribolex.models.contexts.tuning import choose
from ribolex.models.protocol import Fold, Model

_ROWS_AT_ONCE = 100_000
_MOST_CHROMOSOMES = 8


def explain_folds(folds: Sequence[tuple[History, Fold[Model]]], *, rng: Generator) -> Findings:
    """The findings from each fold's history and held-out records."""
    histories = [history for history, _ in folds]
    syntax = Syntax.of(histories[0].settings)
    tested, measured, listings = [], [], []
    for history, fold in track(folds, "Scoring held-out contexts"):
        listings.append(Listing.of(history, fold.listed().heldout))
        study = fold.tested().heldout
        if len(study):
            labelled = Labelled(decompose(study.sequences, syntax), study.labels)
            measured.append(Stages.measure(history, labelled, rng=rng))
            tested.append((history, study))
    parts = Findings.join(
        [
            _stages(Stages.join(measured), tested) if tested else Findings(),
            _tuning(histories),
            _regions(listings, histories[0].settings.list_contexts),
            context_motifs(listings, rng=rng),
        ]
    )
    introduction = (
        f"Each sequence was cut into overlapping contexts of {syntax.length} letters: a target of "
        f"{syntax.width} between two flanks. At first every context of a positive counts as bound. "
        "Each round of relabeling then keeps only those that the last network scored as bound, and "
        "trains on these. What remains marks the regions that matter for binding."
    )
    section = Section("The contexts model", [introduction, *parts.sections])
    return Findings([section], {"contexts": parts.summary}, parts.files)


def _stages(stages: Stages, folds: Sequence[tuple[History, Study]]) -> Findings:
    kind = folds[0][0].settings.bag_score
    kept = stages.table.filter(pl.col("stage") == RELABELED).fill_null(math.nan)
    rows = [
        (
            number,
            _chromosomes(heldout),
            len(heldout),
            history.kept.round or "none",
            history.ending,
            *kept.select(f"{kind}_aupr", "local_witness_rate", "bag_gap").row(number),
        )
        for number, (history, heldout) in enumerate(folds)
    ]
    columns = ["Fold", "Chromosomes", "Sequences", "Round kept", "Stopped by"]
    by_fold = Table(
        [*columns, "Bag AUPR", "Local witness rate", "Generalization gap"],
        rows,
        "Each fold's model on the sequences that it never saw.",
    )
    summary = {
        "stages": stages.means().with_columns(pl.col(pl.Float64).round(6)).to_dicts(),
        "kept_rounds": [history.kept.round for history, _ in folds],
    }
    section = Section("Stages", [stages.overview(), *stages.figures(), by_fold])
    return Findings([section], summary, {"stages.tsv": format_tsv(stages.table)})


def _chromosomes(study: Study) -> str:
    names = sorted(set(study.sequences.loci.chroms) - {""}, key=lambda name: (len(name), name))
    return ", ".join(names) if len(names) <= _MOST_CHROMOSOMES else f"{len(names):,} in all"


def _tuning(histories: Sequence[History]) -> Findings:
    rows = [
        {"fold": number, "model": name}
        | asdict(trial.design)
        | {"training_aupr": trial.training, "validation_aupr": trial.validation}
        | {"gap": trial.gap, "chosen": int(trial is choose(trials))}
        for number, history in enumerate(histories)
        for name, trials in history.trials.items()
        for trial in trials
    ]
    if not rows:
        return Findings()
    table = pl.DataFrame(rows)
    chosen = table.filter(chosen=1).drop("chosen")
    caption = "The best of the trials that overfit least, on validation sequences of each fold."
    names = [name.replace("_", " ").capitalize().replace("aupr", "AUPR") for name in chosen.columns]
    section = Section("Tuning", [Table(names, chosen.rows(), caption)])
    return Findings([section], files={"tuning.tsv": format_tsv(table)})


def _regions(listings: Sequence[Listing], which: str) -> Findings:
    regions = pl.concat([each.region_table() for each in listings])
    regions = regions.sort("chrom", "start", "end", maintain_order=True)
    holders = sum(len(np.unique(each.bags.locate(each.regions.best)[0])) for each in listings)
    positives = sum(int(each.study.labels.sum()) for each in listings)
    listed = (
        "every context"
        if which == "all"
        else "the best context of each region, unless a better one overlaps it, and the middle "
        "context of each sequence without a region"
    )
    text = (
        f"Neighbouring positive contexts join into {len(regions):,} regions, in {holders:,} of the "
        f"{positives:,} positives (regions.bed). The table contexts.tsv and the FASTA files of "
        f"positive and negative contexts hold {listed}. A region is what the model scores as "
        "bound. It is no test of significance, and noise gives regions too."
    )
    files = {"regions.bed": format_bed(regions), **_context_files(listings, which)}
    return Findings([Section("Regions", [text])], {"regions": len(regions)}, files)


def _context_files(listings: Sequence[Listing], which: str) -> dict[str, str | bytes]:
    table, positive, negative = bytearray(), bytearray(), bytearray()
    for fold, listing in enumerate(listings):
        chosen = np.arange(len(listing.labels)) if which == "all" else listing.representatives
        for chunk in chunks(max(len(chosen), 1), _ROWS_AT_ONCE):
            contexts = chosen[chunk]
            text = format_tsv(listing.table(contexts).with_columns(fold=fold))
            table += (text.partition("\n")[2] if table else text).encode()
            labels = listing.labels[contexts]
            positive += format_fasta(listing.sequences(contexts[labels])).encode()
            negative += format_fasta(listing.sequences(contexts[~labels])).encode()
    return {
        "contexts.tsv": bytes(table),
        "positive_contexts.fa": bytes(positive),
        "negative_contexts.fa": bytes(negative),
    }
