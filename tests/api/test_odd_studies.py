"""Small and lopsided studies end in a result or a clear message, with every model."""

import pytest
from planted import plant, random_strings

import ribolex
from ribolex.options.models import MODELS
from ribolex.results.outputs import files_of

pytestmark = pytest.mark.parametrize("model", MODELS)


def test_too_few_positives_are_refused(model, rng):
    with pytest.raises(ribolex.InputError, match="3 usable sequences are too few"):
        ribolex.train(random_strings(rng, 3), model=model)


def test_five_positives_give_a_result_and_no_claim(model, rng):
    result = ribolex.discover(random_strings(rng, 5), model=model, folds=2)
    assert result.summary["signal"] is False
    assert result.summary["verdict"] == "untestable"
    assert {*result.files} - {"summary.json"} <= {
        *(file.name for file in files_of(ribolex.Result)),
        "report.html",
        *(f"figures/{name}.{kind}" for name in result.figures for kind in ("svg", "tsv")),
    }
    attributes = [getattr(result, name, None) for name in dir(ribolex.Result) if name[0] != "_"]
    assert all(any(each is table for each in attributes) for table in result.tables.values())


def test_identical_sequences_give_a_model_but_no_figure(model, rng):
    result = ribolex.discover(random_strings(rng, 1, 60) * 40, model=model, folds=2)
    assert (result.summary["signal"], result.summary["heldout"]["auroc"]) == (False, None)
    assert "No held-out figure is possible" in result.files["report.html"]
    assert ribolex.predict(result.model, random_strings(rng, 2))["score"].is_finite().all()


def test_a_difference_in_length_is_no_signal(model, rng):
    long, short = (
        [s[: rng.integers(n, n + 20)] for s in random_strings(rng, 150)] for n in (70, 30)
    )
    assert ribolex.discover(long, control=short, model=model, folds=2).summary["signal"] is False


def test_a_hundred_controls_a_positive(model, rng):
    bound, _ = plant(rng, random_strings(rng, 50, 30), "UGCAUGCA")
    result = ribolex.discover(bound, control=random_strings(rng, 5000, 30), model=model, folds=2)
    assert result.summary["signal"] is True
    assert "GCAUG" in result.motifs[0].best_word
