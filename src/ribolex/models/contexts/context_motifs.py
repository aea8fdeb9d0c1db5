"""Motifs of the positive contexts against the negative ones, as in the paper's Figure 5."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import RNA
from ribolex.core.chances import log10_cross_fitted_p
from ribolex.core.metrics import ALPHA, grouped_z
from ribolex.core.records import Records
from ribolex.core.sections import Findings, Section, Table
from ribolex.core.sequences import Sequences
from ribolex.core.study import Control, Study
from ribolex.io.motifs import format_meme
from ribolex.io.tsv import format_log10
from ribolex.models.contexts.listing import Listing
from ribolex.models.contexts.scoring import bag_logits
from ribolex.motif_engine.discovery import FoundMotif, discover_motifs
from ribolex.options.motifs import MotifSettings
from ribolex.plots.logos import logo
from ribolex.study.splits.folds import make_split

_FOLDS = 3
_NEGATIVES = Control("contexts", "the contexts that the model labels negative", made_up=False)
_CAVEAT = (
    "The model chose these contexts by their letters, so the two sets differ by construction. An "
    "E-value here says that the model relies on the motif, not that it is enriched: for "
    "that, see the motifs of the whole sequences."
)


def context_motifs(listings: Sequence[Listing], *, rng: Generator) -> Findings:
    """Search one context of each region, and only if the model has learned something real."""
    study = _representatives(listings)
    found: list[FoundMotif] = []
    if not (study.labels.any() and _has_signal(listings)):
        verdict = "None were sought: the model finds no clear difference in held-out sequences."
    else:
        found = discover_motifs(study, make_split(study, _FOLDS, rng=rng), MotifSettings(), rng=rng)
        verdict = _CAVEAT if found else "No motif sets the positive contexts apart."
    counts = np.bincount(study.controls.codes, minlength=RNA.size)[: RNA.size] + 1
    items: list[str | Table] = [verdict, _table(found)] if found else [verdict]
    return Findings(
        [Section("Motifs of the positive contexts", items)],
        {"motifs": [each.motif.consensus for each in found]},
        {"context_motifs.meme": format_meme([f.motif for f in found], RNA, counts / counts.sum())},
    )


def _representatives(listings: Sequence[Listing]) -> Study:
    """Contexts keep their records' groups, so that relatives stay on one side of a split."""
    chosen = [(each, each.representatives) for each in listings]
    sequences = Sequences.concatenate([each.sequences(contexts) for each, contexts in chosen])
    labels = np.concatenate([each.labels[contexts] for each, contexts in chosen])
    groups = np.concatenate(
        [each.study.groups[each.bags.locate(contexts)[0]] for each, contexts in chosen]
    )
    study = Study.of(Records(sequences.take(labels)), Records(sequences.take(~labels)), _NEGATIVES)
    ordered = np.concatenate([groups[labels], groups[~labels]])
    return replace(study, groups=np.unique(ordered, return_inverse=True)[1])


def _has_signal(listings: Sequence[Listing]) -> bool:
    """Whether positives outscore controls."""
    logits = [bag_logits(each.logits, each.bags.offsets, "collective") for each in listings]
    z = grouped_z(
        np.tanh(np.concatenate(logits) / 2),
        np.concatenate([each.study.labels for each in listings]),
        np.concatenate([each.study.groups for each in listings]),
        np.repeat(np.arange(len(listings)), [len(each) for each in logits]),
    )
    return log10_cross_fitted_p(z) <= math.log10(ALPHA)


def _table(found: Sequence[FoundMotif]) -> Table:
    rows = [
        (
            logo(each.motif.matrix, height=36, axis=False),
            each.description,
            f"{each.share:.0%}",
            each.enrichment,
            format_log10(each.motif.log10_evalue),
            ", ".join(each.flags),
        )
        for each in found
    ]
    columns = ["Logo", "Motif", "Positive contexts", "Enrichment", "E-value", "Flags"]
    return Table(columns, rows, "The matrices are in context_motifs.meme.")
