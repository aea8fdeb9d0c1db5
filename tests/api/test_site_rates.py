"""A `control_rate` is kept in new sequence, and a model says when it has nothing to go on."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from planted import plant, random_strings
from word_model import random_dna, word_predictor, write_reference

import ribolex

WORD = "TGCATG"


def rate_in(model, dna, control_rate):
    return 1000 * len(ribolex.scan(model, [dna], control_rate=control_rate)) / len(dna)


def test_forty_sequences_give_sites_at_about_the_rate_asked_for(rng):
    bound, starts = plant(rng, random_strings(rng, 40), WORD)
    # By chance, so few controls can hold the word once a kilobase, which is the threshold itself.
    unbound = [each for each in random_strings(rng, 60) if "UGCAUG" not in each][:40]
    result = ribolex.discover(bound, control=unbound, no_report=True)
    on_word = {
        name
        for name, start, end in result.sites.select("chrom", "start", "end").rows()
        if start <= starts[int(name.removeprefix("seq")) - 1] + 3 < end
    }
    assert len(on_word) >= 30
    assert 0.3 < rate_in(result.model, random_dna(rng, 200_000), 1) < 2


def test_rates_hold_in_the_genes_though_the_controls_are_unlike_them(rng, tmp_path):
    """Peaks, and so their controls, lie in small G-rich genes. Most sequence is in plain ones."""
    plain, rich = random_dna(rng, 400_000), random_strings(rng, 30, 3000, "ACGGT")
    places = range(200, 2800, 500)
    for place in places:
        rich = [gene[:place] + WORD + gene[place + len(WORD) :] for gene in rich]
    chromosomes = {"plain": plain} | {f"rich{i}": gene for i, gene in enumerate(rich)}
    genes = [(name, name, "+", [(0, len(dna))]) for name, dna in chromosomes.items()]
    rows = [(f"rich{i}", place, place + 6, "+") for i in range(30) for place in places]
    peaks = pl.DataFrame(rows, ["chrom", "start", "end", "strand"], orient="row")
    reference = write_reference(tmp_path, chromosomes, genes)
    result = ribolex.discover(peaks, no_report=True, atlas="none", **reference)
    found = ribolex.scan(result.model, control_rate=0.5, **reference)
    assert (len(found) - len(rows)) / 490 == pytest.approx(0.5, rel=0.2)
    # Each fold finds its sites with its own model, yet one score has one rate.
    rates = result.sites.sort("score")["control_rate"].to_numpy()
    assert len(rates) >= 0.9 * len(rows)
    assert (np.diff(rates) <= 0).all()


@pytest.mark.parametrize("signal", [False, True, None])
def test_scan_and_variants_say_when_the_model_had_no_signal(rng, caplog, signal):
    model, dna = word_predictor(), random_dna(rng, 60)
    model = replace(model, recipe=replace(model.recipe, signal=signal))
    ribolex.scan(model, [dna])
    ribolex.variants([(dna, dna[::-1])], model, null_variants=0)
    assert caplog.text.count("showed no signal") == 2 * (signal is False)


def test_a_model_of_noise_records_that_it_has_no_signal(rng):
    bound, unbound = (random_strings(rng, 60, 41) for _ in range(2))
    assert ribolex.train(bound, control=unbound, folds=2).recipe.signal is False
