"""Discovery on planted truths, and on studies that hold no motif."""

import io
import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from Bio import motifs as bio_motifs
from planted import plant, planted_study, random_strings, study_of

from ribolex.core.alphabet import PROTEIN
from ribolex.core.arrays import texts
from ribolex.core.loci import Region
from ribolex.core.threads import limit_threads
from ribolex.motif_engine.discovery import discover_motifs
from ribolex.motif_engine.flags import Flag
from ribolex.motif_engine.study_motifs import find_motifs
from ribolex.options.results import MotifSettings
from ribolex.report.motifs import describe_motif, describe_pair, motif_sections
from ribolex.report.page import figures_in
from ribolex.results.analysis import MotifTables
from ribolex.results.outputs import StudyOutputs
from ribolex.study.folds import Split, group


def split_of(study):
    return Split(study.groups % 4, np.ones(len(study), bool), "groups")


def report(study, **options):
    return find_motifs(study, MotifSettings.of(**options), rng=np.random.default_rng(1))


def in_split(study, split):
    return discover_motifs(study, [split], MotifSettings(), rng=np.random.default_rng(1))


def words(found):
    return [each.motif.best_word for each in found.motifs]


def table(found, study, name):
    own = MotifTables(found, study)
    file, made = {
        "motifs.tsv": (StudyOutputs.motif_table, own.table),
        "context.tsv": (StudyOutputs.contexts, own.contexts),
        "pairs.tsv": (StudyOutputs.pairs, own.pairs),
    }[name]
    written = pl.read_csv(file.format(made).encode(), separator="\t", null_values="NA")
    assert written.shape == made.shape
    assert file.frame(made)["evalue"].to_list() == written["evalue"].to_list()
    return written


def overwrite(rng, strings, make, start=None):
    """Put a fresh `make()` in each string, at `start` or anywhere."""
    if start is None:
        return [plant(rng, [string], make())[0][0] for string in strings]
    return [s[:start] + (word := make()) + s[start + len(word) :] for s in strings]


def letters(rng, count, pool="ACGU"):
    return random_strings(rng, 1, count, pool)[0]


@pytest.mark.parametrize(
    ("word", "count", "share"),
    [
        ("UGCAUG", 2000, 0.05),
        ("ACUAAC", 300, 0.25),
        ("GUAC", 600, 0.8),
        ("ACGUUAGCCAUGGAC", 300, 0.3),
    ],
)
def test_a_planted_word_is_found_alone_at_its_own_width(rng, word, count, share):
    found = report(planted_study(rng, word, count, share))
    assert words(found) == [word]
    assert found.motifs[0].flags == ()
    assert describe_motif(found.motifs[0]) == word
    assert found.motifs[0].explained == pytest.approx(share, rel=0.2)


def test_a_matrix_is_recovered_with_its_weaker_letters(rng):
    truth = np.eye(4)[[3, 2, 3, 0, 0, 0, 3, 0]]
    truth[4], truth[7] = [0.4, 0.3, 0, 0.3], [0.7, 0, 0, 0.3]

    def site():
        return "".join(rng.choice(list("ACGU"), p=row) for row in truth)

    positives = overwrite(rng, random_strings(rng, 1000), site)
    first = report(study_of(positives, random_strings(rng, 1000))).motifs[0]
    assert first.motif.matrix == pytest.approx(truth, abs=0.07)


def test_widths_and_the_number_of_motifs_keep_to_the_options(rng):
    positives, _ = plant(rng, random_strings(rng, 300), "ACGUUAGCCAUGGAC")
    study = study_of(positives, random_strings(rng, 300))
    assert [len(word) for word in words(report(study, max_width=6, max_motifs=1))] == [6]
    (wide,) = words(report(planted_study(rng), min_width=10))
    assert len(wide) == 10 and "UGCAUG" in wide


@pytest.mark.parametrize(
    ("before", "after", "phrase"),
    [
        ("ACGGGU", "ACGGGU", "in a G-rich context"),
        ("ACGU", "AAACGU", "with A-rich sequence downstream"),
    ],
)
def test_context_is_told_apart_from_the_core(rng, before, after, phrase):
    def site():
        return letters(rng, 20, before) + "UGCAUG" + letters(rng, 20, after)

    positives = overwrite(rng, random_strings(rng, 600), site)
    found = report(study := study_of(positives, random_strings(rng, 600)))
    assert describe_motif(found.motifs[0]) == f"UGCAUG, {phrase}"
    rows = table(found, study, "context.tsv").filter(
        motif="1-UGCAUG", side="downstream", significant=True
    )
    assert after[2] * 4 in rows["word"]


def test_composition_is_flagged_and_hides_no_rarer_motif(rng):
    positives, _ = plant(rng, random_strings(rng, 1500, letters="AACCCGGGUU"), "UGCAUG", 0.15)
    found = report(study_of(positives, random_strings(rng, 1500, letters="AAACCGGUUU")))
    assert (words(found)[0], found.motifs[0].flags) == ("UGCAUG", ())
    assert {each.flags for each in found.motifs[1:]} == {(Flag.COMPOSITION,)}
    assert found.motifs[1].z > found.motifs[0].z


@pytest.mark.parametrize("count", [500, 700, 3000])
def test_nothing_but_composition_leaves_no_motif_unflagged(rng, count):
    sides = (random_strings(rng, count, letters=pool) for pool in ("AACCCGGGUU", "AAACCGGUUU"))
    assert {each.flags for each in report(study_of(*sides)).motifs} == {(Flag.COMPOSITION,)}


def test_runs_of_one_letter_are_a_real_motif(rng):
    first = report(planted_study(rng, "UUUUUUU", 600)).motifs[0]
    assert "UUUUU" in first.motif.best_word and first.flags == ()


def repeat_copy(rng, master):
    return "".join(letters(rng, 1) if rng.random() < 0.15 else letter for letter in master)


@pytest.mark.parametrize("flag", [Flag.FAMILY, Flag.SPLICE_SITE, Flag.CROSSLINK])
def test_a_commoner_artefact_is_flagged_and_ranked_below_the_motif(rng, flag):
    master = letters(rng, 60)

    def donor():
        strong = ("AC", "AAAC", "GGGGA", "G", "U", "AG", "AAAC", "GGGGA", "UUUG")
        return "".join(letters(rng, 1, pool) for pool in strong)

    make, start = {
        Flag.FAMILY: (lambda: repeat_copy(rng, master), None),
        Flag.SPLICE_SITE: (donor, None),
        Flag.CROSSLINK: (lambda: "UCUG", 49),
    }[flag]
    real, _ = plant(rng, random_strings(rng, 150), "ACUAAC")
    positives = real + overwrite(rng, random_strings(rng, 650), make, start)
    first, *rest = report(study_of(positives, random_strings(rng, 800))).motifs
    assert (first.motif.best_word, first.flags) == ("ACUAAC", ())
    assert flag in max(rest, key=lambda each: each.z).flags


@pytest.mark.parametrize("start", [None, 20])
def test_a_pair_is_reported_with_its_order_and_spacing(rng, start):
    def pair():
        return "ACUAAC" + letters(rng, rng.integers(5, 13)) + "UGCAUG"

    positives = overwrite(rng, random_strings(rng, 200), pair, start) + random_strings(rng, 200)
    found = report(study := study_of(positives, random_strings(rng, 400)))
    assert [describe_pair(pair) for pair in found.pairs] == ["ACUAAC, then 5 to 12 nt, then UGCAUG"]
    assert table(found, study, "pairs.tsv")["observed"][0] == pytest.approx(200, abs=12)


@pytest.mark.parametrize("lows", [(30, 30), (10, 40)])
def test_motifs_that_only_keep_to_their_parts_of_the_window_are_no_pair(rng, lows):
    positives = random_strings(rng, 600)
    for word, low in zip(("ACUAAC", "UGCAUG"), lows, strict=True):
        starts = rng.integers(low, low + 40, 600)
        positives = [s[:i] + word + s[i + 6 :] for s, i in zip(positives, starts, strict=True)]
    found = report(study_of(positives, random_strings(rng, 600)))
    assert sorted(words(found)) == ["ACUAAC", "UGCAUG"]
    assert found.pairs == []


def null_study(rng, kind):
    if kind == "repeated loci":
        sides = ([s for s in random_strings(rng, 60) for _ in range(5)] for _ in range(2))
        return replace(study_of(*sides), groups=np.arange(600) // 5)
    if kind == "twins":
        positives = random_strings(rng, 200)
        twins = ["".join(rng.permutation(list(string))) for string in positives]
        return replace(study_of(positives, twins), groups=np.arange(400) % 200)
    if kind == "unbalanced":
        return study_of(random_strings(rng, 20), random_strings(rng, 1000))
    lengths = rng.integers(60, 200, 200), rng.integers(30, 90, 200)
    return study_of(*([letters(rng, length) for length in side] for side in lengths))


@pytest.mark.parametrize("kind", ["repeated loci", "twins", "unbalanced", "lengths"])
def test_no_signal_gives_no_motif(rng, kind):
    assert sum(bool(report(null_study(rng, kind)).motifs) for _ in range(8)) == 0


def study_in_genes(positives, controls, positive_genes, control_genes):
    study = study_of(positives, controls)
    genes = texts(f"gene{gene}" for gene in (*positive_genes, *control_genes))
    return group(replace(study, sequences=replace(study.sequences, genes=genes)))


def test_twelve_genes_with_many_peaks_are_evidence_enough(rng):
    positives, _ = plant(rng, random_strings(rng, 240), "UGCAUG", 0.5)
    genes = np.arange(240) % 12
    assert words(report(study_in_genes(positives, random_strings(rng, 240), genes, genes))) == [
        "UGCAUG"
    ]


def test_a_word_of_the_genes_with_most_peaks_is_no_motif(rng):
    sides = [plant(rng, random_strings(rng, 240), "UGCAUG", share)[0] for share in (0.8, 0.2)]
    genes = [np.arange(240) % 8 + 8 * (np.arange(240) >= marked) for marked in (192, 48)]
    assert report(study_in_genes(*sides, *genes)).motifs == []


def test_only_counted_records_are_evidence(rng):
    study = planted_study(rng, count=400, share=0.5)
    split = replace(split_of(study), counted=np.arange(800) >= 200)
    assert in_split(study, split) == []


def test_a_motif_of_one_fold_alone_is_not_confirmed(rng):
    study = planted_study(rng, count=800, share=0.25)
    split = replace(split_of(study), folds=np.arange(1600) % 800 // 200)
    assert in_split(study, split) == []


def test_auxiliary_records_are_tested_but_not_listed(rng):
    study = planted_study(rng, count=400, share=1)
    found = report(replace(study, listed=np.arange(800) % 400 >= 300)).motifs[0]
    assert found.motif.sites == 100
    assert found.z == report(study).motifs[0].z


def test_proteins_and_short_records(rng):
    sides = [random_strings(rng, 200, 30, PROTEIN.letters) for _ in range(2)]
    found = report(
        study := study_of(plant(rng, sides[0], "HTGEKP", 0.4)[0], sides[1], alphabet=PROTEIN)
    )
    assert words(found) == ["HTGEKP"]
    assert f"ALPHABET= {PROTEIN.letters}" in MotifTables(found, study).meme
    assert words(report(planted_study(rng, count=200, share=0.4, length=30))) == ["UGCAUG"]


@pytest.mark.parametrize("word", ["LMSY", "TCEFET", "QTATLMPG"])
def test_a_peptide_in_every_sequence_is_found_whole_and_once(rng, word):
    """Any three of its residues part the classes, so growing them gains nothing."""
    sides = [random_strings(rng, 300, 40, PROTEIN.letters) for _ in range(2)]
    study = study_of(plant(rng, sides[0], word, 1)[0], sides[1], alphabet=PROTEIN)
    assert words(report(study)) == [word]


@pytest.mark.parametrize(
    ("positives", "controls"),
    [
        (["ACGUUGCAUGCA" * 5] * 50, ["ACGUUGCAUGCA" * 5] * 50),
        (["ACGUUGCAUGCA" * 5] * 50, ["AAAACCCCGGGU" * 5] * 50),
        (["UGCAUG", "AUGCAUG", "UGCAUGC", "GUGCAUG", "UGCAUGUU"], ["AAAAAAA", "CCCCCCC"]),
        (["AC", "GU", "N", "", "CA"], ["NNNNNNNN", "A", "GG"]),
    ],
)
def test_odd_studies_give_no_motif(rng, positives, controls):
    study = group(study_of(positives, controls))
    found = report(study)
    assert found.motifs == []
    assert table(found, study, "motifs.tsv").is_empty()
    assert "MOTIF" not in MotifTables(found, study).meme


def test_files_and_sections_tell_of_places_regions_and_known_motifs(rng, tmp_path):
    starts = rng.integers(20, 35, 300)
    strings = random_strings(rng, 400)
    bound = [s[:i] + "UGCAUG" + s[i + 6 :] for s, i in zip(strings, starts, strict=False)]
    study = study_of(bound + strings[300:], random_strings(rng, 400))
    regions = np.where(np.arange(800) < 300, Region.UTR3, Region.CDS)
    anchors = {"5prime": np.where(study.labels, 30.0, np.nan)}
    study = replace(study, sequences=replace(study.sequences, regions=regions), anchors=anchors)
    library = tmp_path / "library.txt"
    library.write_text("\n".join(["UGCAUGU", *random_strings(rng, 40, 7)]))
    found = report(study, known=library)

    (row,) = table(found, study, "motifs.tsv").to_dicts()
    assert row["sites"] == sum("UGCAUG" in s for s in study.positives.strings())
    assert row["median_position"] == pytest.approx(np.median(starts) + 2.5 - 50, abs=1)
    assert row["regions"].startswith(("utr3:0.9", "utr3:1.0"))
    assert row["known"] == found.motifs[0].motif.alias == "UGCAUGU"
    assert (
        json.loads(json.dumps(MotifTables(found, study).summary))["motifs"][0]["sites"]
        == row["sites"]
    )
    (read,) = bio_motifs.parse(io.StringIO(MotifTables(found, study).meme), "minimal")
    assert str(read.consensus) == "UGCAUG"
    drawn = [ElementTree.fromstring(each.svg) for each in figures_in(motif_sections(found, study))]
    assert len(drawn) == 5
    assert (
        "% lie within 15 nt of a peak's 5′ end" in motif_sections(found, study)[0].items[2].items[1]
    )


def test_results_do_not_depend_on_the_thread_count(rng):
    study, files = planted_study(rng), []
    for threads in (1, 3):
        with limit_threads(threads):
            own = MotifTables(report(study), study)
        files.append([own.meme, own.table.rows(), own.contexts.rows(), own.pairs.rows()])
    assert files[0] == files[1]
