"""What the fitted folds make of held-out sequences: stages, regions and their motifs."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from numpy.random import Generator

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Bools, Floats, Ints, owners, texts
from ribolex.core.loci import STRAND_SIGNS
from ribolex.core.progress import track
from ribolex.core.sequences import Records, Sequences
from ribolex.core.statistics import sigmoid
from ribolex.core.study import Control, Study
from ribolex.core.threads import chunks
from ribolex.io.tsv import bed_table
from ribolex.models.contexts.decomposition import Bags, Syntax, decompose
from ribolex.models.contexts.fitting import History, LabelledBags, Stage, StageEvaluator, choose
from ribolex.models.explanations import (
    BASELINE,
    INHERITED,
    PAPER_STAGES,
    RELABELED,
    ROUND_ZERO,
    ContextsExplanation,
    ContextsFold,
    Stages,
)
from ribolex.models.protocol import Fold, Model
from ribolex.motif_engine.discovery import discover_motifs
from ribolex.options.models import BAG_SCORES
from ribolex.options.results import MotifSettings
from ribolex.study.folds import make_split

_ROWS_AT_ONCE = 100_000
_MOTIF_FOLDS = 3
_NEGATIVES = Control("contexts", "the contexts that the model labels negative", made_up=False)


def explain_folds(
    folds: Sequence[tuple[History, Fold[Model]]], *, signal: bool, rng: Generator
) -> ContextsExplanation:
    """From each fold's history and held-out records. Motifs are sought only with a `signal`."""
    settings = folds[0][0].settings
    syntax = Syntax.of(settings)
    measured, heldout = [], []
    for history, fold in track(folds, "Scoring held-out contexts"):
        heldout.append(HeldoutContexts.of(history, fold.listed().heldout))
        if len(tested := fold.tested().heldout):
            measured.append(measure_stages(history, tested, rng=rng))
    contexts, positive, negative = _listed(heldout, settings.list_contexts)
    regions = pl.concat([each.region_table() for each in heldout])
    study, motifs = _contrast(heldout), None
    if signal and study.labels.any():
        split = make_split(study, _MOTIF_FOLDS, rng=rng)
        motifs = discover_motifs(study, [split], MotifSettings(), rng=rng)
    counts = np.bincount(study.controls.codes, minlength=RNA.size)[: RNA.size] + 1
    return ContextsExplanation(
        settings=settings,
        context_length=syntax.length,
        target_width=syntax.width,
        stages=_joined(measured) if measured else None,
        tuning=_tuning([history for history, _ in folds]),
        contexts=contexts,
        positive_contexts=positive,
        negative_contexts=negative,
        regions=regions.sort("chrom", "start", "end", maintain_order=True),
        positives=sum(int(each.study.labels.sum()) for each in heldout),
        positives_with_region=sum(
            len(np.unique(each.bags.locate(each.regions.best)[0])) for each in heldout
        ),
        motifs=motifs,
        background=counts / counts.sum(),
    )


def measure_stages(history: History, heldout: Study, *, rng: Generator) -> Stages:
    """The paper's Tables 2 to 5 for one fit.

    The kept round has a second row, as `RELABELED`. Gaps compare balanced samples.
    """
    settings = history.settings
    labelled = LabelledBags(decompose(heldout.sequences, Syntax.of(settings)), heldout.labels)
    whole = StageEvaluator(labelled, settings.relabel_threshold, rng=rng)
    sample = StageEvaluator.sampling(labelled, settings.relabel_threshold, rng=rng)
    rows: dict[str, dict[str, float | None]] = {
        BASELINE: {"collective_aupr": whole.baseline_aupr(history.baseline)}
    }
    rates = {}
    for stage in history.stages:
        found, sampled = (
            judge.measure(stage.network, relabel=stage.round is not None)
            for judge in (whole, sample)
        )
        rates[_name(stage)] = found.local_witness_rates
        rows[_name(stage)] = {
            "round": stage.round,
            "instance_aupr": found.instance_aupr,
            **{f"{kind}_aupr": found.bag_aupr[kind] for kind in BAG_SCORES},
            "global_witness_rate": found.global_witness_rate,
            "local_witness_rate": found.local_witness_rate,
            "instance_gap": stage.training.instance_gap(sampled),
            "bag_gap": stage.training.bag_gap(sampled, settings.bag_score),
            "labels_changed": stage.changed,
        }
    rows[RELABELED], rates[RELABELED] = rows[_name(history.kept)], rates[_name(history.kept)]
    named = [{"stage": name, **row} for name, row in rows.items()]
    names = set(heldout.sequences.loci.chroms) - {""}
    chromosomes = sorted(names, key=lambda name: (len(name), name))
    return Stages(
        pl.DataFrame(named).select("stage", *rows[RELABELED]).fill_nan(None),
        {name: rates[name] for name in PAPER_STAGES[1:]},
        [ContextsFold(chromosomes, len(heldout), history.kept.round, history.ending)],
    )


def _name(stage: Stage) -> str:
    return {None: INHERITED, 0: ROUND_ZERO}.get(stage.round, f"Round {stage.round}")


def _joined(folds: Sequence[Stages]) -> Stages:
    tables = [each.table.select(pl.lit(n).alias("fold"), pl.all()) for n, each in enumerate(folds)]
    rates = {
        name: np.concatenate([each.local_rates[name] for each in folds])
        for name in PAPER_STAGES[1:]
    }
    return Stages(pl.concat(tables), rates, [fold for each in folds for fold in each.folds])


def _tuning(histories: Sequence[History]) -> pl.DataFrame:
    return pl.DataFrame(
        {"fold": number, "model": name}
        | asdict(trial.design)
        | {"training_aupr": trial.training, "validation_aupr": trial.validation}
        | {"gap": trial.gap, "chosen": int(trial is choose(trials))}
        for number, history in enumerate(histories)
        for name, trials in history.trials.items()
        for trial in trials
    )


class Regions(NamedTuple):
    """Runs of positive contexts: the first, last and best context of each, and their count."""

    first: Ints
    last: Ints
    best: Ints
    counts: Ints


@dataclass(frozen=True, eq=False)
class HeldoutContexts:
    """The contexts of one fold's held-out records, scored and labelled by that fold's model."""

    study: Study
    bags: Bags
    logits: Floats
    labels: Bools

    @classmethod
    def of(cls, history: History, study: Study) -> Self:
        bags = decompose(study.sequences, Syntax.of(history.settings))
        logits = history.kept.network.context_logits(bags)
        labels = LabelledBags(bags, study.labels).relabeled(
            logits, history.settings.relabel_threshold
        )
        return cls(study, bags, logits, labels)

    @cached_property
    def regions(self) -> Regions:
        """Positive contexts join where their targets touch, or follow each other.

        Whole contexts are so long that a few chance ones would join a window into one region.
        """
        syntax = self.bags.syntax
        positive = np.flatnonzero(self.labels)
        records, starts = self.bags.locate(positive)
        apart = np.diff(starts, prepend=0) > max(syntax.width, syntax.target_stride)
        opens = np.flatnonzero(apart | (np.diff(records, prepend=-1) > 0))
        bounds, logits = np.append(opens, len(positive)), self.logits[positive]
        tops = np.flatnonzero(logits == np.maximum.reduceat(logits, opens)[owners(bounds)])
        best = tops[np.searchsorted(tops, opens)]
        return Regions(positive[opens], positive[bounds[1:] - 1], positive[best], np.diff(bounds))

    @cached_property
    def representatives(self) -> Ints:
        """The best context of each region, and the middle one of each record without a region.

        Of two that overlap, only the stronger is kept.
        """
        best = self.regions.best
        records, starts = self.bags.locate(best)
        logits, kept = self.logits[best], np.ones(len(best), bool)
        for step in range(1, len(best)):
            near = starts[step:] - starts[:-step] < self.bags.syntax.length
            overlapping = near & (records[step:] == records[:-step])
            if not overlapping.any():
                break
            later_wins = logits[step:] > logits[:-step]
            kept[:-step] &= ~(overlapping & later_wins)
            kept[step:] &= ~(overlapping & ~later_wins)
        middles = np.delete(self.bags.offsets[:-1] + self.bags.counts // 2, records)
        return np.sort(np.concatenate([best[kept], middles]))

    def sequences(self, contexts: Ints) -> Sequences:
        """Each context's letters, less padding, named by its record and its target's start."""
        sequences, syntax = self.study.sequences, self.bags.syntax
        records, starts = self.bags.locate(contexts)
        ends = np.minimum(starts + syntax.width + syntax.flank_length, sequences.lengths[records])
        pieces = sequences.cut(records, np.maximum(starts - syntax.flank_length, 0), ends)
        pairs = zip(pieces.names, (sequences.origins[records] + starts).tolist(), strict=True)
        return replace(pieces, names=texts(f"{name}_{start}" for name, start in pairs))

    def table(self, contexts: Ints) -> pl.DataFrame:
        """A row a context. Positions are the target's, 0-based and half-open."""
        sequences, syntax = self.study.sequences, self.bags.syntax
        records, starts = self.bags.locate(contexts)
        loci = sequences.loci.cut(records, starts, starts + syntax.width)
        letters = pl.Series(self.sequences(contexts).strings(), dtype=pl.String)
        before = pl.Series(np.minimum(starts, syntax.flank_length))
        table = pl.DataFrame(
            {
                "name": pl.Series(sequences.names[records].tolist(), dtype=pl.String),
                "class": np.where(self.study.labels[records], "positive", "control"),
                "start": sequences.origins[records] + starts,
                "end": sequences.origins[records] + starts + syntax.width,
                "left": letters.str.head(before),
                "target": _lower_gap(letters.str.slice(before, syntax.width), syntax),
                "right": letters.str.slice(before + syntax.width),
                "score": self._probabilities(contexts),
                "label": self.labels[contexts].astype(np.int8),
            }
        )
        genomic = {
            "chrom": pl.Series(loci.chroms.tolist(), dtype=pl.String),
            "chrom_start": pl.Series(loci.extents[0]),
            "chrom_end": pl.Series(loci.extents[1]),
            "strand": pl.Series(loci.strands).replace_strict(STRAND_SIGNS, return_dtype=pl.String),
        }
        placed = pl.when(pl.Series(loci.placed))
        return table.with_columns(placed.then(each).alias(name) for name, each in genomic.items())

    def region_table(self) -> pl.DataFrame:
        """BED12 from the first target to the last; then the best score, and the count."""
        regions = self.regions
        scores = self._probabilities(regions.best)
        return bed_table(
            self.study.sequences,
            *self.bags.locate(regions.first),
            self.bags.locate(regions.last)[1] + self.bags.syntax.width,
            shades=np.round(1000 * scores).astype(np.int64),
            extra={"score": scores, "contexts": regions.counts},
            blocks=True,
        )

    def _probabilities(self, contexts: Ints) -> Floats:
        return sigmoid(self.logits[contexts].astype(np.float64))


def _lower_gap(targets: pl.Series, syntax: Syntax) -> pl.Series:
    head = syntax.target_size - syntax.target_size // 2
    gap = targets.str.slice(head, syntax.target_gap).str.to_lowercase()
    return targets.str.head(head) + gap + targets.str.slice(head + syntax.target_gap)


def _listed(
    heldout: Sequence[HeldoutContexts], which: str
) -> tuple[pl.DataFrame, Sequences, Sequences]:
    """The table of the contexts that users get, then the positive and the negative ones."""
    tables, positive, negative = [], [], []
    for fold, each in enumerate(heldout):
        chosen = np.arange(len(each.labels)) if which == "all" else each.representatives
        for chunk in chunks(max(len(chosen), 1), _ROWS_AT_ONCE):
            contexts = chosen[chunk]
            tables.append(each.table(contexts).with_columns(fold=fold))
            positive.append(each.sequences(contexts[each.labels[contexts]]))
            negative.append(each.sequences(contexts[~each.labels[contexts]]))
    return pl.concat(tables), Sequences.concatenate(positive), Sequences.concatenate(negative)


def _contrast(heldout: Sequence[HeldoutContexts]) -> Study:
    """One context of each region against the negative ones, as in the paper's Figure 5.

    Contexts keep their records' groups, so that relatives stay on one side of a split.
    """
    chosen = [(each, each.representatives) for each in heldout]
    sequences = Sequences.concatenate([each.sequences(contexts) for each, contexts in chosen])
    labels = np.concatenate([each.labels[contexts] for each, contexts in chosen])
    groups = np.concatenate(
        [each.study.groups[each.bags.locate(contexts)[0]] for each, contexts in chosen]
    )
    study = Study.of(Records(sequences.take(labels)), Records(sequences.take(~labels)), _NEGATIVES)
    ordered = np.concatenate([groups[labels], groups[~labels]])
    return replace(study, groups=np.unique(ordered, return_inverse=True)[1])
