"""The locator finds what was planted, and keeps the promises of the model protocol."""

import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from planted import plant, planted_study, random_strings, study_of

from ribolex.core.alphabet import PROTEIN, RNA
from ribolex.core.metrics import auroc
from ribolex.core.sequences import Sequences
from ribolex.core.threads import limit_threads, thread_map
from ribolex.io.fasta import read_fasta
from ribolex.models.atlas.atlas import open_atlas
from ribolex.models.locator.frames import Pieces
from ribolex.models.locator.model import Locator
from ribolex.models.locator.network import Network
from ribolex.models.protocol import Fold
from ribolex.options.models import LocatorSettings
from ribolex.report.models import model_section
from ribolex.report.page import figures_in

WORD = "UGCAUG"
pack = Sequences.from_strings


def fit(study, seed=0, atlas=None, **options):
    settings, rng = LocatorSettings(**options), np.random.default_rng(seed)
    return Locator.fit(study, settings, rng=rng, device="cpu", atlas=atlas)


def separation(model, positives, controls, **options):
    study = study_of(positives, controls)
    return auroc(study.labels, model.score(study.sequences, **options))


def ragged(rng, count, shortest, longest, letters="ACGU"):
    lengths = rng.integers(shortest, longest + 1, count)
    return [random_strings(rng, 1, length, letters)[0] for length in lengths]


def put(strings, word, start):
    return [string[:start] + word + string[start + len(word) :] for string in strings]


@pytest.fixture(scope="module")
def model():
    study = planted_study(np.random.default_rng(1), WORD, count=300)
    return fit(study, atlas=open_atlas(None).members)


@pytest.mark.parametrize("length", [30, 101, 102, 300])
@pytest.mark.parametrize("centred", [True, False])
def test_separates_planted_records_of_any_length(model, rng, length, centred):
    positives, _ = plant(rng, random_strings(rng, 150, length), WORD)
    assert separation(model, positives, random_strings(rng, 150, length), centred=centred) > 0.9


def test_points_at_the_middle_of_the_site(model, rng):
    strings, starts = plant(rng, random_strings(rng, 300), WORD)
    best = model.score_positions(pack(strings)).reshape(300, -1).argmax(axis=1)
    assert np.mean(np.abs(best - np.array(starts) - 2.5) <= 1.5) > 0.9


def test_breaking_the_site_matters_more_than_any_shift(model, rng):
    background = random_strings(rng, 40)
    scores = np.array(
        [model.score(pack(put(background, WORD, at)), centred=False) for at in range(20, 70, 7)]
    )
    broken = model.score(pack(put(background, "UGGAUG", 48)), centred=False)
    assert np.ptp(scores.mean(axis=1)) < 0.2 * (scores.mean() - broken.mean())


def test_position_counts_only_for_centred_records(rng):
    """Both classes hold the word, but only the positives hold it in the middle."""

    def sides(count):
        return [put(random_strings(rng, count), WORD, start) for start in (47, 25)]

    model = fit(study_of(*sides(300)), locator_steps=40)
    assert separation(model, *sides(200)) > 0.98
    scanned = [
        model.score_positions(pack(side)).reshape(200, -1).max(axis=1) for side in sides(200)
    ]
    assert 0.35 < auroc(np.arange(400) < 200, np.concatenate(scanned)) < 0.65


def test_finds_a_diffuse_signal(rng):
    def sides(count):
        return random_strings(rng, count, letters="ACCGUU"), random_strings(rng, count)

    model, fresh = fit(study_of(*sides(200)), locator_steps=40), study_of(*sides(200))
    peaks = model.score_positions(fresh.sequences).reshape(400, -1).max(axis=1)
    assert auroc(fresh.labels, peaks) > 0.9


def test_length_is_no_signal(rng):
    def sides(count):
        return ragged(rng, count, 70, 100), ragged(rng, count, 30, 60)

    model = fit(study_of(*sides(500)), atlas=open_atlas(None).members, locator_steps=80)
    assert 0.3 < separation(model, *sides(500)) < 0.7


def test_learns_from_mixed_lengths_unknown_letters_and_many_controls(rng):
    def sides(positives, controls):
        bound, unbound = (ragged(rng, n, 20, 90, "ACGU" * 8 + "N") for n in (positives, controls))
        return plant(rng, bound, WORD)[0], unbound

    assert separation(fit(study_of(*sides(60, 6000))), *sides(200, 200)) > 0.95


@pytest.mark.parametrize("strings", [["ACGUACGUAC"], ["N" * 20], ["ACGUN" * 4], ["ACGU" * 2500]])
def test_degenerate_studies_give_finite_scores(rng, strings):
    model = fit(study_of(strings, strings * 2), atlas=open_atlas(None).members, locator_steps=2)
    records = pack([*random_strings(rng, 3), "A" * 7])
    assert np.isfinite(model.score(records)).all()
    assert np.isfinite(model.score_positions(records)).all()


@pytest.mark.parametrize("centred", [True, False])
def test_a_score_does_not_depend_on_the_other_records(model, rng, centred):
    records = pack(ragged(rng, 200, 7, 160, "ACGUACGUN"))
    scores = model.score(records, centred=centred)
    for chosen in (rng.permutation(200)[:131], np.array([77]), np.array([], int)):
        assert np.array_equal(model.score(records.take(chosen), centred=centred), scores[chosen])


def test_a_long_record_with_a_gap_has_a_finite_score(model, rng):
    (letters,) = random_strings(rng, 1, 20_000)
    assert np.isfinite(model.score(pack([letters + "N" * 5_000 + letters]))).all()


def test_credits_add_up_to_the_score(model, rng):
    records = pack(plant(rng, ragged(rng, 50, 60, 101), WORD, 0.5)[0])
    (network,) = model.networks
    frames = Pieces.middles(records, network.width).frames(records.codes, network.width)
    credits = Network(network.weights, network.width, torch.device("cpu")).attribute(frames)
    scores = replace(network, phases=(0,)).score_frames(frames, centred=False)
    np.testing.assert_allclose(credits.sum(axis=1), scores, atol=1e-3)


def test_fits_in_threads_equal_fits_in_turn(rng):
    study = planted_study(rng, count=40, length=40)

    def arrays(seed):
        return b"".join(a.tobytes() for a in fit(study, seed, locator_steps=8).to_arrays().values())

    with limit_threads(3):
        first, other, again = thread_map(arrays, [1, 2, 1])
    assert first == again == arrays(1) != other


def test_arrays_round_trip(model, rng):
    records = pack(ragged(rng, 20, 10, 200))
    loaded = Locator.from_arrays(model.to_arrays(), RNA)
    assert np.array_equal(loaded.score(records), model.score(records))
    assert np.array_equal(loaded.score_positions(records), model.score_positions(records))


def test_damaged_arrays_are_refused(model):
    arrays = model.to_arrays()
    for name, array in arrays.items():
        if name.startswith("transfer/atlas/") or name.endswith("phases"):
            continue
        with pytest.raises(KeyError):
            Locator.from_arrays({k: v for k, v in arrays.items() if k != name}, RNA)
        for damaged in (array[:-1], np.full(array.shape, np.nan)):
            with pytest.raises(ValueError):
                Locator.from_arrays(arrays | {name: damaged}, RNA)
    with pytest.raises(ValueError):
        Locator.from_arrays(arrays, PROTEIN)


def test_scoring_does_not_import_torch(model, tmp_path):
    np.savez(tmp_path / "model.npz", **model.to_arrays())
    script = """
import sys, numpy
from ribolex.core.sequences import RNA, Sequences
from ribolex.models.locator.model import Locator
model = Locator.from_arrays(numpy.load("model.npz"), RNA)
model.score(Sequences.from_strings(["ACGU" * 9]))
sys.exit("torch" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_the_report_has_well_formed_pictures(model, rng):
    study = study_of(plant(rng, ragged(rng, 20, 10, 300), WORD)[0], ragged(rng, 20, 10, 40))
    fold = Fold(model, study, model.score(study.sequences))
    unbound = replace(fold, heldout=study.take(~study.labels), scores=fold.scores[~study.labels])
    example, profile = figures_in(
        [model_section(Locator.explain([fold, unbound], signal=True, rng=rng))]
    )
    assert set(example.table["sequence"]) == {study.sequences.names[fold.scores[:20].argmax()]}
    for figure in (example, profile):
        assert ElementTree.fromstring(figure.svg).tag.endswith("svg")
        assert "nan" not in figure.svg


def test_the_report_shows_no_auxiliary_record(model, rng):
    study = study_of(plant(rng, ragged(rng, 20, 50, 100), WORD)[0], ragged(rng, 20, 50, 100))
    study.sequences.names[:] = [f"record{i}" for i in range(40)]
    scores = -np.arange(40.0)
    fold = Fold(model, replace(study, listed=np.arange(40) >= 3), scores)
    assert Locator.explain([fold], signal=True, rng=rng).examples[0].name == "record3"


def test_real_qki_sites(data):
    bound, unbound = (
        read_fasta(data / "eclip" / "QKI_K562" / f"train.{side}.fa.gz").strings()
        for side in ("bound", "unbound")
    )
    model = fit(study_of(bound[:300], unbound[:300]))
    assert separation(model, bound[300:], unbound[300:]) > 0.95
