"""Motifs beside a made-up atlas, in which a third of the experiments share one word."""

from dataclasses import replace

import numpy as np
import pytest
from planted import plant, random_strings, study_of

from ribolex.core.alphabet import RNA
from ribolex.inference.atlas_building import learn_words
from ribolex.models.atlas.atlas import motifs_of, word_atlas
from ribolex.models.atlas.training_sites import TrainingSites
from ribolex.motif_engine.flags import Flag
from ribolex.motif_engine.study_motifs import find_motifs
from ribolex.options.results import MotifSettings
from ribolex.report.motifs import motif_sections

SHARED, OWN, SITES = "GAGGGAG", "UGCAUGU", 120
PLANTED = {
    **{f"OWN_{cells}": (OWN, 0.7) for cells in "abcdef"},
    **{f"SHARED{i}_a": (SHARED, 0.3 + 0.06 * i) for i in range(10)},
    **{f"PLAIN{i}_a": (SHARED, 0) for i in range(14)},
}


@pytest.fixture(scope="module")
def learned():
    rng, names = np.random.default_rng(0), tuple(PLANTED)
    strings = [
        s for each in PLANTED.values() for s in plant(rng, random_strings(rng, SITES), *each)[0]
    ]
    sites = TrainingSites(
        names=names,
        proteins=tuple(name.partition("_")[0] for name in names),
        chrom_names=("1",),
        windows=RNA.encode("".join(strings)).reshape(len(strings), -1),
        experiments=np.repeat(np.arange(len(names)), SITES),
        chroms=np.zeros(len(strings), np.int64),
        places=np.arange(len(strings)) * 50_000,
    )
    words = learn_words(sites, rng=rng)
    return words, word_atlas(words, sites.names, sites.proteins)


def search(rng, atlas, *planted):
    positives = random_strings(rng, 400)
    for word, share in planted:
        positives = plant(rng, rng.permutation(positives).tolist(), word, share)[0]
    study = study_of(positives, random_strings(rng, 400))
    return study, find_motifs(study, MotifSettings(), atlas, rng=rng)


def test_an_experiments_motif_is_its_own_and_not_the_shared_one(learned):
    motifs = dict(zip(PLANTED, motifs_of(learned[0], list(PLANTED)), strict=True))
    assert all("GCAUG" in motifs[f"OWN_{cells}"].best_word for cells in "abcdef")
    assert not any(motif for name, motif in motifs.items() if name.startswith("PLAIN"))


def test_what_unrelated_proteins_share_is_common_and_ranks_below_a_rarer_motif(rng, learned):
    study, found = search(rng, learned[1], (SHARED, 0.7), ("ACUAAC", 0.3))
    own, shared = found.motifs
    assert (own.motif.best_word, own.flags, own.commonness.motif) == ("ACUAAC", (), 0)
    assert (shared.motif.best_word, shared.flags) == (SHARED, (Flag.COMMON,))
    assert shared.commonness.motif == pytest.approx(0.33, abs=0.1)
    assert "% of unrelated atlas experiments" in str(motif_sections(found, study))


def test_the_same_proteins_experiments_name_a_motif_and_do_not_count_against_it(rng, learned):
    _, found = search(rng, learned[1], (OWN, 0.6))
    (first,) = found.motifs
    assert (first.flags, first.commonness.motif, first.motif.alias) == ((), 0, "OWN")
    assert found.similar[0].experiment.startswith("OWN")
    assert found.unrelated <= 24


def test_a_small_atlas_calls_nothing_common(rng, learned):
    atlas, some = learned[1], slice(6, 16)
    small = replace(
        atlas, names=atlas.names[some], proteins=atlas.proteins[some], rates=atlas.rates[some]
    )
    _, found = search(rng, small, (SHARED, 0.7))
    assert (found.motifs[0].flags, found.motifs[0].commonness, found.unrelated) == ((), None, 0)


def test_no_second_look_is_taken_without_a_signal(rng, learned):
    assert not any(search(rng, learned[1])[1].motifs for _ in range(3))


def test_a_second_look_finds_what_a_common_motif_leaves_no_round_for(rng, learned):
    study, _ = search(rng, None, (SHARED, 0.7), ("ACUAAC", 0.25))
    alone, beside = (
        find_motifs(study, MotifSettings.of(max_motifs=1), atlas, rng=rng).motifs[0]
        for atlas in (None, learned[1])
    )
    assert (alone.motif.best_word, beside.second_look) == (SHARED, True)
    assert "CUAA" in beside.word and beside.explained == pytest.approx(0.25, abs=0.08)
