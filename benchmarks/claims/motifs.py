"""A study's motif, verdict, context, spacing, structure, place and region.

Every null is made of real peaks on the real genome, and so has their uneven expression, their
repeats and their assay's background.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import polars as pl
from harness import data_folder, experiments, human, read_tsv
from numpy.random import Generator

from claims import Row, rate
from ribolex.api.commands import Motifs
from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Ints
from ribolex.core.intervals import Chains, Intervals
from ribolex.core.motif import Pwm
from ribolex.core.statistics import ALPHA
from ribolex.core.study import Study
from ribolex.genome.peak_windows import PeakWindows
from ribolex.genome.piles import find_piles, find_stretches, preferred_region
from ribolex.genome.reference import Annotation, Reference, open_reference
from ribolex.genome.regions import scatter
from ribolex.inference.analysis import Analysis
from ribolex.inference.verdict import Verdict
from ribolex.io.tsv import locus_table
from ribolex.models.atlas.atlas import open_atlas, word_atlas
from ribolex.motif_engine.context import context_of
from ribolex.motif_engine.evidence import Evidence
from ribolex.motif_engine.motif_statistics import find_pairs
from ribolex.motif_engine.sample import BestSiteScanner
from ribolex.motif_engine.structure import Shape, structure_of
from ribolex.motif_engine.study_motifs import find_motifs
from ribolex.options.results import MotifSettings
from ribolex.options.study import ReferenceSettings
from ribolex.study.build import build_study
from ribolex.study.folds import group

QUICK, REAL_DATA = 4, True
PEAKS, WORD = 200, "UGCAUG"
ALU_WORDS = ("CAGGCU", "GUGCAG")
"""They lie 3 nt apart in an Alu."""
G_RICH = ("GTF2F1", "NKRF", "PRPF4", "XRN2", "FKBP4")
T1_DIGESTED = ("AGO2", "AGO3", "CAPRIN1", "EWSR1", "FXR2", "NOP56", "XPO5")
EXONIC = ("G3BP1", "UPF1", "LARP4", "SND1", "DDX55")
COLUMNS = ("chrom", "start", "end", "name", "score", "strand")


@cache
def reference() -> Reference:
    return open_reference(ReferenceSettings.of(**human()), keep=True)


def annotation() -> Annotation:
    return reference().require_annotation("This benchmark")


@cache
def eclip(*proteins: str) -> pl.DataFrame:
    """Both replicates' peaks, of these proteins or else of all that have no known motif."""
    known = set(read_tsv("known_words.tsv")["protein"])
    paths = [path for name, path in experiments(proteins).items() if proteins or name not in known]
    read = partial(pl.read_csv, separator="\t", has_header=False, new_columns=list(COLUMNS))
    return pl.concat(read(path).drop("score") for path in paths)


@cache
def parclip(*proteins: str) -> pl.DataFrame:
    paths = (data_folder() / f"grch37/parclip/{name}.bed.gz" for name in proteins)
    columns = [*COLUMNS[:3], "strand"]
    return pl.concat(
        pl.read_csv(x, separator="\t", has_header=False, new_columns=columns) for x in paths
    )


def study_of(peaks: pl.DataFrame, rng: Generator) -> Study:
    request = Motifs.parse(peaks, **human())
    return group(build_study(request.positives, request.study, reference(), rng=rng))


@cache
def whole(protein: str) -> Study:
    return study_of(eclip(protein), np.random.default_rng(0))


def places_of(protein: str) -> Ints:
    return whole(protein).detail(PeakWindows).selection.windows.places


def one_of(proteins: tuple[str, ...], rng: Generator) -> str:
    return proteins[rng.integers(len(proteins))]


def searched(peaks: pl.DataFrame, rng: Generator) -> Analysis:
    study = study_of(peaks.sample(PEAKS, seed=int(rng.integers(1 << 30))), rng)
    atlas = open_atlas(None)
    words = word_atlas(atlas.words, atlas.names, atlas.proteins)
    return Analysis(study, find_motifs(study, MotifSettings(), words, rng=rng))


def binds(peaks: pl.DataFrame, rng: Generator) -> bool:
    return searched(peaks, rng).judgement.verdict is Verdict.BINDS


def moved(rng: Generator, *, over_exons: bool = False) -> Ints:
    """A real experiment's peaks at random in their genes. A third come twice, as by replicates."""
    places = places_of(one_of(EXONIC if over_exons else G_RICH + EXONIC, rng))
    spread = annotation().compartments
    (places,) = scatter(spread.whole_exons if over_exons else spread, places, 1, rng)
    return np.append(places, places[::3] + rng.integers(-10, 11, len(places[::3])))


def moved_peaks(rng: Generator) -> pl.DataFrame:
    places = moved(rng)
    loci = annotation().transcripts.axis.loci(Chains.single(Intervals(places - 15, places + 15)))
    return locus_table(loci)


def planted(protein: str, rng: Generator, *inserts: Callable[[], str]) -> Study:
    """A real study, with each insert written near the middle of half of its peaks."""
    study = whole(protein)
    codes = study.sequences.codes.reshape(len(study), -1).copy()
    for insert in inserts:
        for record in np.flatnonzero(study.labels & (rng.random(len(study)) < 0.5)):
            letters = RNA.encode(insert())
            start = rng.integers(20, 81) - len(letters) // 2
            codes[record, start : start + len(letters)] = letters
    return replace(study, sequences=replace(study.sequences, codes=codes.ravel()))


def sites_of(word: str, study: Study) -> Any:
    """The exact word, in place of a motif that the search found."""
    motif, records = Pwm(word, np.eye(RNA.size)[RNA.encode(word)]), np.arange(len(study))
    scores, starts = BestSiteScanner(study.sequences).scan(motif.matrix)
    margins = scores - len(word) + 0.5
    evidence = Evidence(
        records, study.labels, study.groups, study.importance, 0 * records, margins, starts
    )
    return SimpleNamespace(motif=motif, evidence=evidence, flags=())


def letters(rng: Generator, count: int, pool: str = RNA.letters) -> str:
    return "".join(rng.choice(list(pool), count))


def context(rng: Generator, flank: int = 0) -> dict[str, str]:
    """Without the atlas, whose test can only remove more."""

    def insert() -> str:
        return WORD.join(letters(rng, flank, "AAAACGU") for _ in "53")

    study = planted(one_of(G_RICH, rng), rng, insert)
    found = sites_of(WORD, study)
    return context_of(study.sequences, found.evidence, found.motif, None).rich


def has_spacing(study: Study, words: tuple[str, str]) -> bool:
    return bool(find_pairs([sites_of(word, study) for word in words], study.sequences))


def in_alus(rng: Generator) -> bool:
    """Both words are also planted apart, so that neither is only a piece of the repeat."""
    inserts = (partial(str, word) for word in ALU_WORDS)
    return has_spacing(planted(one_of(("HNRNPC", "ILF3"), rng), rng, *inserts), ALU_WORDS)


def with_a_rule(rng: Generator) -> bool:
    words = (WORD, "ACUAAC")
    study = planted(one_of(G_RICH, rng), rng, lambda: letters(rng, rng.integers(5, 13)).join(words))
    return has_spacing(study, words)


def shape(rng: Generator, stem: int = 0) -> Shape | None:
    def insert() -> str:
        side = letters(rng, stem)
        return side + WORD + side[::-1].translate(str.maketrans("ACGU", "UGCA"))

    study = planted(one_of(G_RICH, rng), rng, insert)
    found = sites_of(WORD, study)
    return structure_of(found.motif, found.evidence, study.sequences, rng=rng).shape


def has_place(places: Ints) -> bool:
    return bool(find_piles(annotation(), places).location or find_stretches(annotation(), places))


def has_part(places: Ints) -> bool:
    """One part of the mRNA. That peaks lie in exons is as true of this null as of real ones."""
    region = preferred_region(annotation(), places)
    return region is not None and len(region.parts) == 1


def half_of(proteins: tuple[str, ...], rng: Generator) -> Ints:
    places = places_of(one_of(proteins, rng))
    return places[rng.random(len(places)) < 0.5]


type Trial = Callable[[Generator], object]
CLAIMS: dict[str, tuple[str, Trial, str, Trial]] = {
    "a place": (
        "real peaks moved within their genes' regions",
        lambda rng: has_place(moved(rng)),
        "half the peaks of U2AF2, SF3B4 or TIA1",
        lambda rng: has_place(half_of(("U2AF2", "SF3B4", "TIA1"), rng)),
    ),
    "a part of the mRNA": (
        "real peaks moved within their genes' exons",
        lambda rng: has_part(moved(rng, over_exons=True)),
        "half the peaks of UPF1 or G3BP1",
        lambda rng: has_part(half_of(("UPF1", "G3BP1"), rng)),
    ),
    "a context": (
        "a word planted in G-rich eCLIP peaks",
        context,
        "the word with 15 nt of 57% A on each side",
        lambda rng: context(rng, 15) == {"both": "A"},
    ),
    "a spacing": (
        "two words of Alu, in peaks that are rich in it",
        in_alus,
        "two words 5 to 12 nt apart",
        with_a_rule,
    ),
    "a structure": (
        "a word planted in G-rich eCLIP peaks",
        shape,
        "the word on a 7-bp stem",
        lambda rng: shape(rng, 7) is Shape.HAIRPIN_LOOP,
    ),
    "`binds`": (
        "pooled peaks of unrelated proteins, in eCLIP or PAR-CLIP",
        lambda rng: binds(eclip() if rng.random() < 0.5 else parclip(*T1_DIGESTED), rng),
        f"{PEAKS} peaks of QKI, HNRNPC, RBFOX2 or PCBP2",
        lambda rng: binds(eclip(one_of(("QKI", "HNRNPC", "RBFOX2", "PCBP2"), rng)), rng),
    ),
    "a motif": (
        "real peaks moved within their genes' regions",
        lambda rng: searched(moved_peaks(rng), rng).found.motifs,
        f"{PEAKS} peaks of QKI, HNRNPL or TRA2A",
        lambda rng: searched(eclip(one_of(("QKI", "HNRNPL", "TRA2A"), rng)), rng).found.motifs,
    ),
}


def rows(runs: int) -> Iterator[Row]:
    for claim, (null, on_null, effect, on_effect) in CLAIMS.items():
        measured, power = (
            rate(bool(trial(np.random.default_rng(seed))) for seed in range(count))
            for trial, count in ((on_null, runs), (on_effect, max(runs // 20, 2)))
        )
        yield Row(f"a study claims {claim}", null, ALPHA, measured, effect, power, least_power=0.9)
