"""Every stage of a fit, measured on held-out bags: the paper's Tables 2 to 5, Figures 3 and 4."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.random import Generator

from ribolex.core.arrays import Floats
from ribolex.core.sections import Figure, Table
from ribolex.models.contexts.fitting import Labelled
from ribolex.models.contexts.measures import Judge
from ribolex.models.contexts.relabeling import History, Stage
from ribolex.options.models import BAG_SCORES
from ribolex.plots.charts import bar_chart, line_chart

BASELINE, INHERITED, ROUND_ZERO, RELABELED = PAPER_STAGES = (
    "Baseline",
    "Contexts",
    "Baseline on contexts",
    "Contexts, relabeled",
)
_BINS = np.linspace(0, 1, 11)
_COLUMNS = {
    "stage": "Stage",
    "instance_aupr": "Instance AUPR (agreement)",
    "collective_aupr": "Bag AUPR, collective",
    "standard_aupr": "Bag AUPR, standard",
    "global_witness_rate": "Global witness rate",
    "local_witness_rate": "Local witness rate",
}


@dataclass(frozen=True, eq=False)
class Stages:
    """A row for each fold and stage, and each bound bag's witness rate at the paper's stages."""

    table: pl.DataFrame
    local_rates: dict[str, Floats]

    @classmethod
    def measure(cls, history: History, heldout: Labelled, *, rng: Generator) -> Self:
        """The kept round has a second row, as `RELABELED`. Gaps compare balanced samples."""
        settings = history.settings
        whole = Judge(heldout, settings.relabel_threshold, rng=rng)
        sample = Judge.sampling(heldout, settings.relabel_threshold, rng=rng)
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
        table = pl.DataFrame(named).select("stage", *rows[RELABELED]).fill_nan(None)
        return cls(table, {name: rates[name] for name in PAPER_STAGES[1:]})

    @classmethod
    def join(cls, folds: list[Self]) -> Self:
        tables = [
            each.table.select(pl.lit(number).alias("fold"), pl.all())
            for number, each in enumerate(folds)
        ]
        names = folds[0].local_rates
        rates = {name: np.concatenate([each.local_rates[name] for each in folds]) for name in names}
        return cls(pl.concat(tables), rates)

    def means(self) -> pl.DataFrame:
        """Each stage's mean over the folds that reached it, with the kept round last."""
        figures = pl.exclude("fold", "round").mean()
        means = self.table.group_by("stage", maintain_order=True).agg(figures)
        return means.sort(pl.col("stage") == RELABELED, maintain_order=True)

    def overview(self) -> Table:
        return Table(
            list(_COLUMNS.values()),
            self.means().select(*_COLUMNS).fill_null(math.nan).rows(),
            "Held-out figures, as means over the folds. No context has a known label, so the "
            "instance AUPR only says how well a stage agrees with the labels before it. The global "
            "witness rate is the share of all contexts that score as positive, and the local rate "
            "the share within a positive sequence.",
        )

    def figures(self) -> list[Figure]:
        means = self.means().fill_null(math.nan)
        paper = means.filter(pl.col("stage").is_in(PAPER_STAGES))
        rounds = means.filter(~pl.col("stage").is_in([BASELINE, INHERITED, RELABELED]))
        return [
            bar_chart(
                paper["stage"].to_list(),
                {
                    "bags, collective": paper["collective_aupr"],
                    "bags, standard": paper["standard_aupr"],
                    "instances (agreement)": paper["instance_aupr"],
                },
                value_label="held-out AUPR",
                caption="Accuracy at each stage, scoring a sequence by the mean of its contexts "
                "(collective) or by the best of them (standard).",
            ),
            _by_round(
                rounds,
                {"local": "local_witness_rate", "global": "global_witness_rate"},
                "witness rate",
                "The share of contexts that stay positive. Round 0 is the baseline's.",
            ),
            self._rate_histogram(),
            _by_round(
                rounds,
                {"bags": "bag_gap", "instances": "instance_gap"},
                "generalization gap",
                "How far AUPR differs between training and held-out sequences. A large gap "
                "means overfitting.",
            ),
        ]

    def _rate_histogram(self) -> Figure:
        middles = (_BINS[1:] + _BINS[:-1]) / 2
        series = {
            name: (middles, np.histogram(rates, _BINS)[0] / max(len(rates), 1))
            for name, rates in self.local_rates.items()
        }
        return line_chart(
            series,
            x_label="local witness rate",
            y_label="share of positives",
            x_range=(0, 1),
            caption="How much of each positive sequence scores as positive.",
        )


def _name(stage: Stage) -> str:
    return {None: INHERITED, 0: ROUND_ZERO}.get(stage.round, f"Round {stage.round}")


def _by_round(rounds: pl.DataFrame, columns: dict[str, str], label: str, caption: str) -> Figure:
    series = {name: (np.arange(len(rounds)), rounds[column]) for name, column in columns.items()}
    top = np.nanmax(rounds.select(*columns.values()).to_numpy(), initial=0.01)
    return line_chart(
        series, x_label="round", y_label=label, y_range=(0, 1.1 * top), caption=caption
    )
