from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from plain_neutral import AMINO_ACID, SYNONYMS
from planted import random_strings, study_of
from proteins import translate

from ribolex.core.alphabet import PROTEIN
from ribolex.core.errors import InputError, UsageError
from ribolex.core.metrics import auroc
from ribolex.core.sequences import Records, Sequences
from ribolex.io.fasta import with_headers
from ribolex.motif_engine.discovery import discover_motifs
from ribolex.options.results import MotifSettings
from ribolex.options.study import ControlSettings
from ribolex.report.controls import control_sections, given_notes
from ribolex.results.study import StudyTables
from ribolex.study.build import add_controls
from ribolex.study.controls.codons import neutral_contrast
from ribolex.study.controls.given import GivenControls
from ribolex.study.folds import group, make_split

EXON = "AUGGCUCUGUCAGCCCUAAGC"


def records(strings, headers=None):
    sequences = Sequences.from_strings(strings)
    return Records(with_headers(sequences, headers) if headers else sequences)


def study_by(method, positives, given, rng, **options):
    return add_controls(
        positives, given, ControlSettings.of(control_method=method, **options), rng=rng
    )


def with_lengths(rng, lengths):
    return records([random_strings(rng, 1, length)[0] for length in lengths])


def with_gc(rng, contents, length):
    chances = ([(1 - gc) / 2, gc / 2, gc / 2, (1 - gc) / 2] for gc in contents)
    return records(["".join(rng.choice(list("ACGU"), length, p=p)) for p in chances])


@pytest.mark.parametrize("method", ["shuffle", "segment", "neutral", "dicodon"])
def test_twins_follow_their_sources_but_lie_nowhere(rng, method):
    headers = [f"chr{i}:100-121(+) phase=0 gene=g{i}" for i in range(3)]
    study = study_by(method, records([EXON] * 3, headers), None, rng)
    twins = study.controls
    assert twins.names.tolist() == [f"chr{i}:100-121(+)_{method}" for i in range(3)]
    assert twins.loci.chroms.tolist() == ["chr0", "chr1", "chr2"] and not twins.loci.placed.any()
    assert twins.genes.tolist() == ["g0", "g1", "g2"] and (twins.phases == 0).all()
    assert study.pairs.tolist() == [0, 1, 2, 0, 1, 2] and study.control.made_up


@pytest.mark.parametrize("method", ["neutral", "dicodon"])
def test_records_that_cannot_be_read_are_listed(rng, method):
    strings, headers = (
        [EXON, EXON, EXON + "UGAGCU", EXON],
        ["a phase=0", "b", "c phase=0", "d phase=0"],
    )
    study = study_by(method, records(strings, headers), None, rng)
    skipped = [(skip.name, skip.reason) for skip in study.positive_ledger.skipped]
    assert skipped == [("b", "no reading frame"), ("c", "a stop codon in frame")]
    mitochondrial = study_by(method, records(strings, headers), None, rng, genetic_code=2)
    assert mitochondrial.positives.names.tolist() == ["a", "c", "d"]
    with pytest.raises(InputError, match="phase="):
        study_by(method, records(strings), None, rng)


def test_twins_given_back_as_controls_are_recognised(rng):
    positives = records(random_strings(rng, 5))
    twins = study_by("shuffle", positives, None, rng).controls
    study = study_by(None, positives, Records(twins), rng)
    assert study.control.made_up and study.pairs.tolist() == [0, 1, 2, 3, 4] * 2
    assert not study_by(None, positives, Records(twins.take(np.arange(4))), rng).control.made_up


def test_options_at_odds_are_refused(rng):
    rna, protein = records([EXON]), Records(Sequences.from_strings(["MKL"], PROTEIN))
    for method, positives, advice in [("gc", rna, "--control"), ("genomic", rna, "--genome"),
                                      ("segment", protein, "for RNA")]:  # fmt: skip
        with pytest.raises(UsageError, match=advice):
            study_by(method, positives, None, rng)
    with pytest.raises(UsageError, match="makes its own"):
        study_by("shuffle", rna, rna, rng, control=Path("unbound.fa"))


def test_replaced_controls_of_a_table_are_listed(rng):
    study = study_by("shuffle", records([EXON]), records([EXON] * 2), rng)
    assert study.control_ledger.reasons() == [("replaced by --control-method shuffle", 2)]


def test_controls_of_like_length_are_left_alone(rng):
    lengths = rng.integers(50, 200, 100)
    positives, controls = with_lengths(rng, lengths), with_lengths(rng, np.tile(lengths + 1, 2))
    study = study_by(None, positives, controls, rng)
    assert study.sequences.strings() == positives.sequences.strings() + controls.sequences.strings()
    assert not control_sections(StudyTables(study))


@pytest.mark.parametrize(
    "lengths",
    [[61] * 900, [100] * 300, [101] * 290 + [30] * 10, range(40, 160), range(200, 500)],
    ids=["shorter", "one less", "a few short", "spread", "longer"],
)
def test_unlike_lengths_are_cropped_about_the_centre(rng, caplog, lengths):
    positives, controls = with_lengths(rng, [101] * 300), with_lengths(rng, lengths)
    study = study_by(None, positives, controls, rng)
    assert auroc(study.labels, study.sequences.lengths) == pytest.approx(0.5, abs=0.005)
    before = positives.sequences.strings() + controls.sequences.strings()
    for old, new, start in zip(
        before, study.sequences.strings(), study.sequences.origins, strict=True
    ):
        assert old[start : start + len(new)] == new and start + len(new) // 2 == len(old) // 2
    assert "cropped" in control_sections(StudyTables(study))[0].items[0]


def test_sequences_in_both_sets_stay_in_both_and_in_one_group(rng):
    strings = random_strings(rng, 100)
    study = group(study_by(None, records(strings[:60]), records(strings[40:]), rng))
    assert len(study) == 120 and (study.groups[40:60] == study.groups[60:80]).all()
    assert study.detail(GivenControls).shared == 20 and "20 of 60" in given_notes(study)[0]


def test_an_ample_pool_gives_each_positive_a_piece_of_its_length_and_gc(rng):
    positives, pool = (
        with_lengths(rng, rng.integers(60, 120, 200)),
        with_gc(rng, [0.45] * 100, 5000),
    )
    study = study_by("gc", positives, pool, rng)
    assert len(study.positives) >= 195 and (study.controls.lengths == study.positives.lengths).all()
    assert study.controls.gc_content() == pytest.approx(study.positives.gc_content(), abs=0.025)
    sources = dict(zip(pool.sequences.names, pool.sequences.strings(), strict=True))
    pieces = list(
        zip(study.controls.names, study.controls.origins, study.controls.strings(), strict=True)
    )
    assert all(sources[name].startswith(letters, start) for name, start, letters in pieces)
    used = [(name, start + i) for name, start, letters in pieces for i in range(len(letters))]
    assert len(used) == len(set(used))
    unused = {skip.name for skip in study.control_ledger.skipped}
    assert unused == set(sources) - set(study.controls.names)


def test_a_short_pool_gives_fewer_controls_not_worse_ones(rng):
    positives = with_gc(rng, rng.normal(0.55, 0.05, 1000), 100)
    study = study_by("gc", positives, with_gc(rng, rng.normal(0.45, 0.08, 600), 100), rng)
    assert auroc(study.labels, study.sequences.gc_content()) == pytest.approx(0.5, abs=0.02)
    assert len(study.positives) >= 790 and len(study.controls) >= 100
    assert len(study.positives) + len(study.positive_ledger.skipped) == 1000


@pytest.mark.parametrize(("content", "length"), [(0.05, 100), (0.6, 50)])
def test_a_pool_that_cannot_match_is_refused(rng, content, length):
    with pytest.raises(InputError, match="Give --control more"):
        study_by("gc", with_gc(rng, [0.6] * 50, 100), with_gc(rng, [content] * 50, length), rng)


def coding_study(rng, word=None, count=800):
    """Windows rich in Asp-Cys-Met-Leu, always spelled alike, which no codon table can imitate.

    The bound ones also code for Trp-His-Glu, in random codons. Both kinds code for
    Pro-Thr-Asn-Arg, and the bound ones spell it as `word`, if there is one.
    """
    sense = [codon for codon, amino_acid in AMINO_ACID.items() if amino_acid != "*"]

    def spell(peptide):
        return "".join(rng.choice(SYNONYMS[residue]) for residue in peptide)

    def window(bound):
        parts = [*rng.choice(sense, 22), "GAUUGCAUGCUG", word if bound and word else spell("PTNR")]
        parts += [spell("WHE")] if bound else [*rng.choice(sense, 3)]
        return "".join(rng.permutation(parts))

    study = study_of(
        [window(True) for _ in range(count)], [window(False) for _ in range(count + 9)]
    )
    return replace(study, sequences=replace(study.sequences, phases=np.zeros(len(study), np.int8)))


def test_the_contrast_has_the_same_proteins_in_both_classes(rng):
    coding = coding_study(rng, count=50)
    study = neutral_contrast(coding, ControlSettings(), rng=rng)
    proteins = np.array(translate(study.sequences))
    assert sorted(proteins[study.labels]) == sorted(proteins[~study.labels])
    assert study.sequences.take(study.bound).strings() == coding.positives.strings()
    assert (np.bincount(study.pairs, study.labels) == 1).all() and (~study.listed).sum() == 100
    assert len(study.control_ledger.skipped) == 9


@pytest.mark.parametrize("word", [None, "CCUACUAACCGG"])
def test_the_contrast_finds_a_synonymous_motif_and_no_other(rng, word):
    study = group(neutral_contrast(coding_study(rng, word), ControlSettings(), rng=rng))
    found = discover_motifs(study, [make_split(study, 4, rng=rng)], MotifSettings(), rng=rng)
    if word:
        assert "ACUAAC" in found[0].motif.consensus
    else:
        assert not found
