import json
import re
from dataclasses import replace
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM
from planted import plant, planted_study, random_strings, study_of

from ribolex.core.alphabet import PROTEIN, RNA
from ribolex.core.metrics import auroc
from ribolex.core.sequences import Sequences
from ribolex.io.fasta import read_fasta
from ribolex.models.hmm.model import Hmm
from ribolex.models.protocol import Fold
from ribolex.options.models import HmmSettings
from ribolex.plot.state_graph import arrange
from ribolex.report.models import model_section
from ribolex.report.page import figures_in
from ribolex.results.models import ModelTables

WORD = "UGCAUGAC"


def fit(study, **options):
    return Hmm.fit(study, HmmSettings.of(**options), rng=np.random.default_rng(1), device="cpu")


def explain(study, **options):
    """Fit on three quarters of the study; give the explanation and the held-out part."""
    held = np.arange(len(study)) % 4 == 0
    model, heldout = fit(study.take(~held), **options), study.take(held)
    folds = [Fold(model, heldout, model.score(heldout.sequences))]
    return Hmm.explain(folds, signal=True, rng=np.random.default_rng(0)), heldout


def with_noise(rng, words, letters, length):
    """Each word, with a sixth of its letters redrawn, among random letters."""
    made = []
    for word, around in zip(words, random_strings(rng, len(words), length, letters), strict=True):
        noisy = "".join(c if rng.random() < 5 / 6 else rng.choice(list(letters)) for c in word)
        made += plant(rng, [around], noisy)[0]
    return made


def against_shuffles(rng, positives, alphabet):
    shuffles = ["".join(rng.permutation(list(string))) for string in positives]
    return study_of(positives, shuffles, alphabet=alphabet)


def ring_study(rng, unit, alphabet, length=30):
    turns = [(unit * 30)[phase : phase + 30] for phase in rng.integers(len(unit), size=160)]
    return against_shuffles(rng, with_noise(rng, turns, alphabet.letters, length), alphabet)


def share_on_cycle(topology, sequences, states):
    """Of the transitions within the motif, by hmmlearn's reading of topology.json."""
    peer = CategoricalHMM(len(topology["initial"]))
    parts = (np.array(topology[key]) for key in ("initial", "transitions", "emissions"))
    peer.startprob_, peer.transmat_, peer.emissionprob_ = parts
    paths = (peer.predict(sequences[i][:, None].astype(int)) for i in range(len(sequences)))
    motif, ring = set(topology["motif_states"]), set(pairwise([*states, states[0]]))
    return np.mean([s in ring for path in paths for s in pairwise(path) if motif.issuperset(s)])


@pytest.fixture(scope="module")
def model():
    return fit(planted_study(np.random.default_rng(0), WORD, count=300, share=0.9, length=50))


@pytest.mark.parametrize(
    ("unit", "alphabet", "length", "options"),
    [
        ("CAG", RNA, 70, {}),
        ("AUUCG", RNA, 30, {}),
        ("GCGUGCAUG", RNA, 70, {}),
        ("GPWKE", PROTEIN, 60, {}),
        ("LEDKNVR", PROTEIN, 30, {"topology": "connected"}),
        ("GPW", PROTEIN, 30, {"topology": "full", "states": 3}),
    ],
)
def test_a_planted_ring_is_recovered(rng, unit, alphabet, length, options):
    shown, heldout = explain(ring_study(rng, unit, alphabet, length), **options)
    topology = json.loads(ModelTables(shown).topology_json)
    cycle = topology["cycles"][0]
    spelled = "".join(
        alphabet.letters[np.argmax(topology["emissions"][s])] for s in cycle["states"]
    )
    assert cycle["period"] == len(unit)
    assert unit in spelled * 2
    assert share_on_cycle(topology, heldout.positives, cycle["states"]) >= 0.8

    arrows = re.findall(r"(\d+) -> (\d+)", ModelTables(shown).topology_dot)
    assert np.array(arrows, int).tolist() == np.argwhere(topology["transitions"]).tolist()
    graph = next(figures_in([model_section(shown)]))
    assert f"cycle of period {len(unit)}" in "".join(ElementTree.fromstring(graph.svg).itertext())

    rare = replace(shown, cycles=[shown.cycles[0]._replace(positives=0.09, controls=0.01)])
    overview, graph, *_ = model_section(rare).items
    assert "No cycle is common" in overview and "cycle of period" not in graph.svg


def test_a_shuffled_ring_gives_no_cycle(rng):
    shuffles = ring_study(rng, "LEDKNVR", PROTEIN).controls.strings()
    shown, _ = explain(against_shuffles(rng, shuffles, PROTEIN))
    assert ModelTables(shown).model_summary["hmm"]["cycles"] == []


def test_a_strict_and_a_loose_repeat_share_one_cycle(rng):
    strict = plant(rng, random_strings(rng, 150, 70), "UG" * 15)[0]
    loose = with_noise(rng, with_noise(rng, ["UG" * 15] * 150, "ACGU", 30), "ACGU", 70)
    shown, _ = explain(study_of(strict + loose, random_strings(rng, 300, 70)))
    assert [cycle["letters"] for cycle in ModelTables(shown).model_summary["hmm"]["cycles"]] in (
        ["UG"],
        ["GU"],
    )


@pytest.mark.parametrize(
    ("words", "alphabet", "length"),
    [(("GUGGAUCGCAGG", "AAACUACGUGGC"), RNA, 12), (("WSTVIQIEPI", "HNGPTGSVSA"), PROTEIN, 30)],
)
def test_two_families_become_two_branches(rng, words, alphabet, length):
    families = rng.integers(2, size=300)
    positives = with_noise(rng, [words[f] for f in families], alphabet.letters, length)
    shown, _ = explain(against_shuffles(rng, positives, alphabet))
    table = ModelTables(shown).branches
    truth = families[table["name"].str.strip_prefix("seq").cast(int).to_numpy() - 1]
    taken = table["branch"].to_numpy()
    assert len(ModelTables(shown).model_summary["hmm"]["branches"]) == 2
    assert max(np.mean(taken == 1 + truth), np.mean(taken == 2 - truth)) >= 0.95


def test_a_word_is_located_in_longer_sequences(rng, model):
    strings, starts = plant(rng, random_strings(rng, 60, 300), WORD)
    sequences, starts = Sequences.from_strings(strings), np.array(starts)
    peaks = model.score_positions(sequences).reshape(60, 300).argmax(axis=1)
    first, last = model.site_spans(sequences, np.arange(60), peaks)
    assert np.mean(np.abs(peaks - (starts + 3.5)) <= 1.5) >= 0.9
    assert np.mean((first == starts) & (last == starts + len(WORD))) >= 0.9


def test_a_motif_that_filled_the_training_windows_is_found_inside_proteins(rng):
    model = fit(ring_study(rng, "LEDKNVR", PROTEIN))
    plain = random_strings(rng, 80, 400, PROTEIN.letters)
    strings, starts = plant(rng, plain, "LEDKNVR" * 3, share=0.5)
    sequences = Sequences.from_strings(strings, PROTEIN)
    assert auroc(np.arange(80) < 40, model.score(sequences)) > 0.99
    peaks = model.score_positions(sequences).reshape(80, 400).argmax(axis=1)[:40]
    assert np.abs(peaks - (np.array(starts) + 10)).max() <= 3


def test_position_scores_depend_only_on_letters_within_reach(rng, model):
    (string,) = random_strings(rng, 1, 9000, "ACGU" * 10 + "N")
    whole, reach = model.score_positions(Sequences.from_strings([string])), model.reach
    assert np.isfinite(whole).all()
    for start in (1, 37, 2041):
        pieces = Sequences.from_strings([WORD, "", string[start : start + 5000], WORD])
        found = model.score_positions(pieces)[len(WORD) :][reach : 5000 - reach]
        assert np.array_equal(found, whole[start + reach : start + 5000 - reach])


def test_length_alone_earns_nothing(rng, model):
    def scores(count, length):
        return model.score(Sequences.from_strings(random_strings(rng, count, length)))

    usual = scores(300, 50)
    for others in (scores(100, 400), scores(20, 5000), scores(1, 1_000_000)):
        assert usual.min() < np.median(others) < np.quantile(usual, 0.99)
    assert abs(model.score(Sequences.from_strings(["N" * 50]))[0]) < 1e-4


def test_a_saved_model_scores_alike_and_a_damaged_one_is_refused(rng, model):
    sequences, arrays = Sequences.from_strings(random_strings(rng, 20)), model.to_arrays()
    loaded = Hmm.from_arrays(arrays, RNA)
    assert np.array_equal(loaded.score(sequences), model.score(sequences))
    assert np.array_equal(loaded.score_positions(sequences), model.score_positions(sequences))
    for name, array in arrays.items():
        for damaged in (array[..., :-1], array * np.nan):
            with pytest.raises(ValueError, match="should hold finite values"):
                Hmm.from_arrays(arrays | {name: damaged}, RNA)


@pytest.mark.parametrize(
    "positives",
    [["ACGUUGCAAGCU"] * 8, ["A" * 30] * 8, ["ACGUNNNNNNNN", "UGCAUGCAUGCA" * 100] * 4],
    ids=["identical", "homopolymer", "ragged"],
)
def test_odd_studies_give_a_stochastic_hmm(rng, positives):
    shown, _ = explain(study_of(positives, random_strings(rng, 8, 30)))
    topology = json.loads(ModelTables(shown).topology_json)
    for key in ("initial", "transitions", "emissions"):
        np.testing.assert_allclose(np.sum(topology[key], axis=-1), 1)


def test_a_ring_is_laid_out_as_a_regular_polygon():
    places = arrange(np.roll(np.eye(7), 1, axis=1), np.ones(7))
    assert np.ptp(np.abs(places - places.mean())) < 0.01
    np.testing.assert_allclose(np.abs(places - np.roll(places, 1)), 1, atol=0.02)


def test_the_heptad_is_learned_from_leucine_zippers(rng, data):
    def windows(name):
        strings = read_fasta(data / "protein" / f"leucine_{name}_28.fa", PROTEIN).strings()
        return [string[(start := rng.integers(8)) : start + 21] for string in strings]

    study = study_of(windows("zipper"), windows("pattern_decoys"), alphabet=PROTEIN)
    summary = ModelTables(explain(study)[0]).model_summary["hmm"]
    assert summary["transitions"] <= 3 * summary["states"]
    assert summary["cycles"][0]["period"] == 7
    assert summary["cycles"][0]["letters"].count("L") == 1
    assert summary["cycles"][0]["share_of_transitions"] >= 0.8


def test_branches_list_no_auxiliary_record(rng):
    study = planted_study(rng, WORD, count=40, length=30)
    model = fit(study, topology="full", states=3, hmm_starts=1)
    fold = Fold(model, replace(study, listed=np.arange(80) % 40 < 10), np.zeros(80))
    names = Hmm.explain([fold, fold], signal=True, rng=rng).taken["name"].to_list()
    assert names == [f"seq{i}" for i in range(1, 11)] * 2
