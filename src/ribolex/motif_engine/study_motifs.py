"""All that the motif search says of one study."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Floats
from ribolex.core.progress import task
from ribolex.core.sequences import Sequences
from ribolex.core.study import Spares, Study
from ribolex.io.motifs import read_motifs
from ribolex.motif_engine.assay import PAR_CLIP, t1_strata
from ribolex.motif_engine.compare import Match, closest_matches
from ribolex.motif_engine.discovery import discover_motifs
from ribolex.motif_engine.evidence import least_share
from ribolex.motif_engine.motif_statistics import EnrichedMotif, Pair, find_pairs
from ribolex.motif_engine.other_proteins import OtherProteins, SimilarExperiment, WordAtlas
from ribolex.motif_engine.sample import Sample, letter_counts, shares_of
from ribolex.options.results import MotifSettings
from ribolex.study.folds import group, make_split

_FOLDS = 4
_SPLITS, _FEW_LETTERS = 3, 700_000
"""A study with fewer letters is split several times, so that no one split decides its motifs."""


@dataclass(frozen=True)
class StudyMotifs:
    """What the search of one study gave."""

    motifs: list[EnrichedMotif]
    """Best first."""
    pairs: list[Pair]
    background: Floats
    """Each letter's share of the controls."""
    tested: bool
    """Whether any record could be held out."""
    controls: int
    """How many the search read, spare ones included."""
    least_share: float | None
    """The least share of positives in which a word of `evidence.TYPICAL_WIDTH` would be found."""
    library: str | None
    """What the motifs were matched with: `known`, `atlas`, or nothing."""
    similar: list[SimilarExperiment]
    """The experiments of the atlas whose words are most like the positives'."""
    unrelated: int
    """How many of its experiments the motifs were set beside; 0 if too few, or without one."""
    assay: str | None = None
    """Whose background fits the study: `PAR_CLIP`, or else the atlas's if it was used."""


def find_motifs(
    study: Study, settings: MotifSettings, atlas: WordAtlas | None = None, *, rng: Generator
) -> StudyMotifs:
    """Discover motifs and their pairs, set them beside other proteins', and name them."""
    atlas = atlas if study.sequences.alphabet == RNA else None
    with task("Finding motifs"):
        searched = _with_spares(study)
        counts = letter_counts(searched.sequences)
        repeats = _SPLITS if len(searched.sequences.codes) < _FEW_LETTERS else 1
        splits = [make_split(searched, _FOLDS, rng=rng) for _ in range(repeats)]
        seen = atlas and OtherProteins(atlas, Sample.of(searched, counts, np.arange(len(searched))))
        others = seen if seen and seen.can_judge else None
        motifs = discover_motifs(searched, splits, settings, rng=rng, others=others)
    library = read_motifs(settings.known) if settings.known else atlas.motifs if atlas else []
    matches = closest_matches([found.motif for found in motifs], library)
    motifs = [_as_shown(found, close, study) for found, close in zip(motifs, matches, strict=True)]
    assay = atlas.assay if atlas and others else None
    return StudyMotifs(
        motifs=motifs,
        pairs=find_pairs(motifs, study.sequences),
        background=shares_of(counts[~searched.labels].sum(axis=0)),
        tested=bool(splits[0].counted.any()),
        controls=int(searched.unbound.sum()),
        least_share=least_share(searched, splits[0].counted, _FOLDS * settings.max_motifs),
        library="known" if settings.known else "atlas" if library else None,
        similar=seen.similar if seen else [],
        unrelated=others.unrelated if others else 0,
        assay=PAR_CLIP if t1_strata(study) is not None else assay,
    )


def _with_spares(study: Study) -> Study:
    """The study, grouped, with its spare controls after its own records."""
    if (spares := study.detail(Spares)) is None:
        return group(study) if study.families is None else study
    extra = len(study) + np.arange(len(spares.sequences))
    pairs = np.append(study.pairs, extra)
    return group(
        replace(
            study,
            sequences=Sequences.concatenate([study.sequences, spares.sequences]),
            labels=np.append(study.labels, np.zeros(len(extra), bool)),
            pairs=pairs,
            groups=pairs,
            listed=np.append(study.listed, np.ones(len(extra), bool)),
            anchors={name: np.append(at, extra * np.nan) for name, at in study.anchors.items()},
        )
    )


def _as_shown(found: EnrichedMotif, matches: list[Match], study: Study) -> EnrichedMotif:
    """With its matches, and with the evidence of the study's own records only."""
    alias = matches[0].target.alias or matches[0].name if matches else ""
    evidence = found.evidence.take(found.evidence.records < len(study))
    return replace(
        found, motif=replace(found.motif, alias=alias), evidence=evidence, matches=matches
    )
