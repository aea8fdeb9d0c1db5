"""Folding against enumeration, and structure claims against what was planted."""

import re

import numpy as np
import polars as pl
import pytest
import RNA as vienna
from planted import plant, random_strings

import ribolex
from ribolex.core.alphabet import RNA
from ribolex.core.motif import Pwm
from ribolex.core.sequences import Sequences
from ribolex.motif_engine.evidence import Evidence
from ribolex.motif_engine.structure import (
    FLANK,
    LONGEST_LOOP,
    Shape,
    fold_windows,
    local_pairing,
    structure_of,
)

WORD = "GCAUG"
START = 20


def opposite(rna):
    return rna[::-1].translate(str.maketrans("ACGU", "UGCA"))


def enumerated(text):
    """Pairing and hairpin loops, from every structure's own probability."""
    model = vienna.md(uniq_ML=1, pf_smooth=0)
    structures = vienna.fold_compound(text, model).subopt(900)
    weights = np.exp(-np.array([each.energy for each in structures]) / 0.61632)
    paired, looped = np.zeros((2, len(text)))
    for each, weight in zip(structures, weights / weights.sum(), strict=True):
        paired += weight * (np.array(list(each.structure)) != ".")
        for size in range(3, LONGEST_LOOP + 1):
            for start in range(len(text)):
                if each.structure.startswith(f"({'.' * size})", start):
                    looped[start + 1 : start + 1 + size] += weight
    return paired, looped


def test_probabilities_equal_a_sum_over_all_structures(rng):
    for text in ["GGGCAGCUGGCUGCCCAAAU", *random_strings(rng, 4, 22, "ACGUGC")]:
        folded = fold_windows(RNA.encode(f"NN{text}N")[None])
        for found, expected in zip(folded, enumerated(text), strict=True):
            assert np.isnan(found[0, [0, 1, -1]]).all()
            assert found[0, 2:-1] == pytest.approx(expected, abs=0.03)


def test_local_pairing_finds_a_stem_in_a_long_sequence():
    stem = "GGCAGCGG"
    paired = local_pairing(RNA.encode(f"{'A' * 150}{stem}GAAA{opposite(stem)}N{'A' * 150}"))
    assert paired[151:157].min() > 0.7
    assert paired[:150].max() < 0.1
    assert paired[159:161].max() < 0.1
    assert np.isnan(paired[170])


def structure(rng, flanks, *, count=150, control_flanks=None):
    """`flanks` gives what lies just before and after the word. Controls hold no site without it."""

    def planted(text, before, after):
        return text[: START - len(before)] + before + WORD + after + text[START + len(after) :]

    bound = [planted(text, *flanks()) for text in random_strings(rng, count, 2 * START)]
    unbound = random_strings(rng, count, 2 * START)
    if control_flanks:
        unbound = [planted(text, *control_flanks()) for text in unbound]
    records = np.arange(2 * count)
    margins = np.where((records < count) | bool(control_flanks), 1.0, -1.0)
    evidence = Evidence(
        records,
        records < count,
        records,
        records * 0 + 1.0,
        records % 5,
        margins,
        records * 0 + START,
    )
    motif = Pwm("1", np.eye(4)[RNA.encode(WORD)] * 0.96 + 0.01)
    return structure_of(motif, evidence, Sequences.from_strings(bound + unbound), rng=rng)


def stems(rng):
    def flanks():
        (stem,) = random_strings(rng, 1, 6)
        return stem, opposite(stem)

    return flanks


def test_a_planted_hairpin_is_found_where_the_controls_hold_no_site(rng):
    found = structure(rng, stems(rng))
    assert found.shape == Shape.HAIRPIN_LOOP
    paired = found.bound.pairing.paired.mean(axis=0)
    assert paired[FLANK - 3] > 0.6 > 0.3 > paired[FLANK + 2]


def test_a_word_that_pairs_with_its_flank_is_paired(rng):
    def flanks():
        return "", random_strings(rng, 1, rng.integers(4, 11))[0] + opposite(WORD)

    assert structure(rng, flanks).shape == Shape.PAIRED


def test_a_hairpin_that_unbound_sites_share_is_not_claimed(rng):
    assert structure(rng, stems(rng), control_flanks=stems(rng)).shape is None


@pytest.mark.parametrize(
    ("letters", "length"), [("ACGU", 0), ("UUUUUUUACG", 20), ("U", 6), ("AC", 5)]
)
def test_composition_does_not_pass_for_structure(rng, letters, length):
    assert structure(rng, lambda: random_strings(rng, 2, length, letters)).shape is None


def test_too_few_sites_are_not_folded(rng):
    assert structure(rng, stems(rng), count=10) is None


def test_a_study_says_hairpin_loop_unless_it_writes_no_report(rng):
    flanks = stems(rng)
    bound = [plant(rng, [text], WORD.join(flanks()))[0][0] for text in random_strings(rng, 200, 41)]
    result = ribolex.motifs(bound, threads=1)
    assert result.summary["motifs"][0]["structure"] == "hairpin loop"
    assert f"{WORD} in a hairpin loop" in result.summary["answer"]
    loops = dict(result.structure.filter(offset=2).select("set", "hairpin_loop")[:3].rows())
    assert loops["bound"] > 1.5 * max(loops["unbound"], loops["shuffled"])
    assert "<svg" in result.figures["motif_1_structure"].svg
    bare = ribolex.motifs(bound, threads=1, no_report=True)
    assert bare.summary["motifs"][0]["structure"] is None
    assert "structure.tsv" not in bare.files
    assert bare.motif_table.equals(result.motif_table)


@pytest.mark.parametrize("stem", [None, "GGCACG"])
def test_a_stem_that_becomes_part_of_the_motif_is_still_a_stem(rng, stem):
    stems = [stem] * 200 if stem else random_strings(rng, 200, 5, "GC")
    texts = zip(random_strings(rng, 200, 41), stems, strict=True)
    bound = [plant(rng, [text], own + WORD + opposite(own))[0][0] for text, own in texts]
    assert "in a hairpin loop" in ribolex.motifs(bound, threads=1).summary["answer"]


def test_vts1_binds_a_hairpin_loop(data):
    probes = pl.read_csv(data / "invitro/rnacompete_VTS1.tsv.gz", separator="\t", null_values="NA")
    ranked = probes.drop_nulls().sort("intensity")["sequence"].unique(maintain_order=True).to_list()
    result = ribolex.motifs(ranked[-500:], control=ranked[:-500:10], threads=1)
    assert re.search(r"GC.GG\w* in a hairpin loop", result.summary["answer"])
