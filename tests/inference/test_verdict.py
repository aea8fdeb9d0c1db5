"""What may be claimed of planted motifs, and of the experiments that are easy to get wrong."""

import re

import numpy as np
import polars as pl
import pytest
from genomes import make_world
from planted import plant, random_strings

import ribolex
from ribolex.core.alphabet import IUPAC
from ribolex.core.study import Control
from ribolex.inference.verdict import Features, judge
from ribolex.motif_engine.flags import Flag
from ribolex.motif_engine.support import MotifFeatures


@pytest.fixture
def world(tmp_path, rng):
    return make_world(tmp_path, rng, 20, [f"chr{i}" for i in range(1, 7)], isoforms=False)


def files(world):
    return {"genome": world.folder / "genome.fa", "annotation": world.folder / "genes.gtf"}


def intron_sites(world):
    return [
        (each, position)
        for each in world.transcripts
        for (_, start), (end, _) in zip(each.exons, each.exons[1:], strict=False)
        for position in range(start + 300, end - 300, 400)
    ]


def peaks_at(world, rng, sites, word="", share=1.0):
    for each, position in sites:
        if word and rng.random() < share:
            start, step = position + int(rng.integers(-25, 25)), 1 if each.strand == "+" else -1
            world.put(each.chrom, range(start, start + step * len(word), step), each.strand, word)
    rows = [(each.chrom, at - 15, at + 15, ".", 0, each.strand) for each, at in sites]
    return world.save().write("peaks.bed", rows)


def judged(*arguments, **options):
    summary = ribolex.motifs(*arguments, no_report=True, **options).summary
    return summary["verdict"], summary["doubts"], summary["motifs"]


def test_binds_needs_controls_of_the_same_region_and_holds_for_any_seed_and_model(world, rng):
    peaks = peaks_at(world, rng, intron_sites(world)[:200], "ACTAAC", 0.6)
    verdict, doubts, motifs = judged(peaks, **files(world))
    assert (verdict, doubts, motifs[0]["word"]) == ("binds", [], "ACUAAC")
    assert judged(peaks, seed=1, **files(world))[0] == "binds"
    assert ribolex.discover(peaks, no_report=True, **files(world)).summary["motifs"] == motifs
    assert judged(peaks, genome=files(world)["genome"])[:2] == ("differs", ["no_annotation"])


def test_thirty_peaks_are_enough_for_a_motif_in_twenty(world, rng):
    sites = intron_sites(world)[::8][:30]
    peaks_at(world, rng, sites[:20], "ACTAAC")
    verdict, _, motifs = judged(peaks_at(world, rng, sites), **files(world))
    assert verdict == "binds" and "CUAA" in motifs[0]["word"]


@pytest.mark.parametrize(("share", "verdict"), [(0.15, "differs"), (0.6, "binds")])
def test_a_tandem_repeat_is_a_microsatellite_only_in_a_minority(world, rng, share, verdict):
    peaks = peaks_at(world, rng, intron_sites(world), "GT" * 11, share)
    found, doubts, _ = judged(peaks, **files(world))
    assert (found, "microsatellite" in doubts) == (verdict, share < 0.25)


def test_a_slight_enrichment_is_doubted_however_certain(rng):
    positives = plant(rng, random_strings(rng, 4000), "GUAC", 0.2)[0]
    _, doubts, motifs = judged(positives, control=random_strings(rng, 4000), atlas="none")
    low, high = motifs[0]["enrichment_interval"]
    by_chance = 1 - (255 / 256) ** 98
    assert low < (0.2 + 0.8 * by_chance) / by_chance < high
    assert doubts == ["unmatched_controls", "weak_motif"]


def test_no_motif_comes_with_the_weakest_that_would_have_been_found(rng):
    def summary(share, count=300):
        positives = plant(rng, random_strings(rng, count), "UGCAUG", share)[0]
        return ribolex.motifs(positives, control=random_strings(rng, count), no_report=True).summary

    nothing = summary(0)
    assert nothing["verdict"] == "none" and "no motif" in nothing["answer"].lower()
    least = nothing["least_detectable_share"]
    assert sum(bool(summary(least)["motifs"]) for _ in range(4)) >= 3
    assert not summary(least / 3)["motifs"]
    tiny = summary(0, count=10)
    assert (tiny["verdict"], tiny["doubts"]) == ("untestable", ["few_sequences"])


def test_the_word_is_in_as_many_sequences_as_the_share_says(rng):
    positives = random_strings(rng, 600)
    for i, letter in enumerate(rng.choice(list("UUUUUUUACG"), 400)):
        positives[i] = plant(rng, [positives[i]], f"{letter}GCAUG")[0][0]
    first = judged(positives, control=random_strings(rng, 600))[2][0]
    pattern = re.compile("".join(f"[{IUPAC[symbol]}]" for symbol in first["word"]))
    holding = np.mean([bool(pattern.search(each)) for each in positives])
    assert holding == pytest.approx(first["word_share"])
    assert holding == pytest.approx(first["share"], abs=0.05)


def test_an_adapter_and_the_polyadenylation_signal_rank_below_a_motif(rng):
    positives = plant(rng, random_strings(rng, 300, 60), "AAUAAA", 0.7)[0]
    positives = plant(rng, positives[::-1], "UGCAUG", 0.3)[0]
    first, *rest = judged([f"GACGUC{each}" for each in positives])[2]
    assert (first["word"], first["flags"]) == ("UGCAUG", [])
    assert {"adapter", "polya_signal"} <= {flag for each in rest for flag in each["flags"]}


def test_a_library_without_the_motif_names_nothing_and_says_so(rng, tmp_path):
    positives = plant(rng, random_strings(rng, 200), "UGCAUG")[0]
    library = tmp_path / "library.txt"
    library.write_text("\n".join(w for w in random_strings(rng, 300, 7) if "CAU" not in w))
    result = ribolex.motifs(positives, control=random_strings(rng, 200), known=library)
    assert result.summary["motifs"][0]["known"] is None
    assert "resembles no known motif" in result.files["report.html"]


@pytest.fixture(scope="module")
def hepg2(data):
    reference = {"genome": data / "grch37/genome.fa.gz", "annotation": data / "grch37/genes.gtf.gz"}
    return lambda protein: data / f"grch37/encode_hepg2/{protein}_HepG2.bed.gz", reference


@pytest.mark.parametrize(
    ("protein", "verdict", "flag"),
    [
        ("IGF2BP1", "differs", "microsatellite"),
        ("SF3B4", "differs", None),
        ("STAU2", "differs", None),
        ("DROSHA", "differs", "common"),
        ("HNRNPL", "binds", None),
    ],
)
def test_real_experiments(hepg2, protein, verdict, flag):
    found, _, motifs = judged(hepg2[0](protein), **hepg2[1])
    assert found == verdict
    assert flag is None or any(flag in motif["flags"] for motif in motifs)


def test_thirty_real_peaks_give_their_motif_or_say_that_they_are_few(hepg2):
    columns = ["chrom", "start", "end", "name", "score", "strand"]
    peaks = pl.read_csv(hepg2[0]("QKI"), separator="\t", has_header=False, new_columns=columns)
    _, doubts, motifs = judged(peaks.sample(30, seed=0), **hepg2[1])
    assert "CUAA" in motifs[0]["consensus"] if motifs else "few_sequences" in doubts


@pytest.mark.parametrize("annotated", [0, 0.6])
def test_random_peaks_in_coding_exons_never_bind(hepg2, rng, tmp_path, annotated):
    rows = pl.read_csv(
        hepg2[1]["annotation"],
        separator="\t",
        has_header=False,
        comment_prefix="#",
        quote_char=None,
        infer_schema=False,
        new_columns=[
            "chrom",
            "source",
            "feature",
            "start",
            "end",
            "score",
            "strand",
            "phase",
            "tags",
        ],
    )
    start, end = pl.col("start").cast(int), pl.col("end").cast(int)
    exons = rows.filter(feature="CDS").unique(["chrom", "start"], maintain_order=True)
    middle = (start + end) // 2
    peaks = exons.sample(1500, seed=0).select(
        chrom="chrom", start=middle - 15, end=middle + 15, strand="strand"
    )
    genes = rows["tags"].str.extract('gene_id "(.*?)"')
    kept = genes.unique(maintain_order=True).sample(fraction=annotated, seed=0)
    rows.filter(genes.is_in(kept.implode())).write_csv(
        tmp_path / "genes.gtf", separator="\t", include_header=False, quote_style="never"
    )
    annotation = tmp_path / "genes.gtf" if annotated else None
    verdict, doubts, _ = judged(peaks, genome=hepg2[1]["genome"], annotation=annotation)
    assert verdict != "binds" and ("outside_genes" if annotated else "no_annotation") in doubts


GENOMIC = Control("genomic", "unbound sequence", made_up=False)
CLEAR = MotifFeatures(odds_ratio=6, levelled_odds_ratio=2, z=12, explained=0.5)


@pytest.mark.parametrize(
    ("change", "verdict", "doubts"),
    [
        ({}, "binds", ()),
        ({"explained": 0.05}, "differs", ("rare_motif", "borderline")),
        ({"flags": (Flag.SPLICE_SITE,)}, "differs", ("splice_site",)),
        ({"flags": (Flag.COMMON,), "common_share": 0.35}, "differs", ("common",)),
        ({"odds_ratio": 1.2, "levelled_odds_ratio": 1, "z": 60}, "differs", ("weak_motif",)),
    ],
)
def test_the_verdict_is_a_function_of_the_features(change, verdict, doubts):
    judgement = judge(Features(GENOMIC, (), 500, [CLEAR._replace(**change)]))
    assert judgement[:2] == (verdict, doubts)
    assert (judgement.confidence >= 0.5) == (verdict == "binds")


def test_a_motif_that_is_slight_over_the_window_counts_at_its_own_place(rng):
    positives = random_strings(rng, 1500)
    for i, start in enumerate(rng.integers(30, 34, 400)):
        positives[i] = positives[i][:start] + "GUAC" + positives[i][start + 4 :]
    summary = ribolex.motifs(positives, control=random_strings(rng, 1500), no_report=True).summary
    first = summary["motifs"][0]
    place = first["own_place"]
    assert place["first"] <= -18 < -15 <= place["last"] < -8
    assert first["enrichment"] < 2 < 5 < place["enrichment"]
    assert "enriched for GUAC" in summary["answer"]


def test_the_background_of_all_peaks_and_the_motif_repeated_are_no_context(rng):
    def description(positives):
        return judged(positives, control=random_strings(rng, 600), atlas="none")[2][0][
            "description"
        ]

    g_rich = random_strings(rng, 600, letters="ACGGU")
    assert description(plant(rng, g_rich, "ACUAAC", 0.5)[0]) == "ACUAAC"
    repeated = random_strings(rng, 600)
    for _ in range(6):
        repeated = plant(rng, repeated, "ACAAAC", 0.5)[0]
    assert "rich" not in description(repeated)


def test_two_words_of_a_repeat_are_no_spacing_rule(rng):
    def worn(text):
        return "".join(rng.choice(list("ACGU")) if rng.random() < 0.1 else x for x in text)

    before, between, after = random_strings(rng, 3, 25)
    copies = [f"{worn(before)}ACUAAC{worn(between[:9])}UGCAUG{worn(after)}" for _ in range(100)]
    positives = [plant(rng, random_strings(rng, 1), copy)[0][0] for copy in copies]
    for word in ("ACUAAC", "UGCAUG"):
        positives += plant(rng, random_strings(rng, 250), word)[0]
    result = ribolex.motifs(positives, control=random_strings(rng, 600), no_report=True)
    unflagged = [each["word"] for each in result.summary["motifs"] if not each["flags"]]
    assert {"ACUAAC", "UGCAUG"} <= set(unflagged)
    assert result.pairs.is_empty()


@pytest.mark.parametrize(
    ("protein", "verdict", "cause"),
    [
        ("AGO2", "differs", "nuclease"),
        ("EWSR1", "differs", "nuclease"),
        ("NOP56", "differs", "nuclease"),
        ("L1RE1", "differs", "adapter"),
        *((each, "binds", None) for each in ("ELAVL2", "HNRNPD", "IGF2BP1", "TARDBP")),
    ],
)
def test_parclip_is_set_against_its_own_background(data, hepg2, protein, verdict, cause):
    peaks = data / f"grch37/parclip/{protein}.bed.gz"
    summary = ribolex.motifs(peaks, no_report=True, **hepg2[1]).summary
    assert summary["verdict"] == verdict
    assert cause is None or cause in summary["doubts"]
    assert cause != "nuclease" or summary["background"] == "PAR-CLIP"


@pytest.mark.parametrize(
    ("protein", "sentence"),
    [
        ("RBFOX2", r"RBFOX2 binds U?GCAUG\. Its peaks are enriched .* downstream of 5′ splice s"),
        ("SF3B4", r"The peaks of SF3B4 pile up 44 to 74 nt upstream of 3′ splice sites"),
        ("UPF1", r"The peaks of UPF1 lie mostly in 3′UTRs \(90% of peaks"),
        ("IGF2BP1", r"The peaks of IGF2BP1 lie mostly in mRNA exons \(47% of peaks in 3′UTRs"),
    ],
)
def test_the_first_sentence_says_where_and_keeps_binds_for_the_verdict(hepg2, protein, sentence):
    summary = ribolex.motifs(hepg2[0](protein), no_report=True, **hepg2[1]).summary
    assert re.match(sentence, summary["answer"])
    assert ("binds" in summary["answer"]) == (summary["verdict"] == "binds")
    assert summary["background"] == "eCLIP"


def test_tia1s_motif_counts_at_its_own_place_and_its_spike_is_worded(data, hepg2):
    stem = f"{data}/crosslinks/TIA1_K562.chr20"
    result = ribolex.motifs(f"{stem}.peaks.bed.gz", crosslinks=f"{stem}.clip.bed.gz", **hepg2[1])
    assert re.search("(binds|may bind) UUUU", result.summary["answer"])
    assert result.summary["motifs"][0]["own_place"]["last"] <= 0
    spike = r"are enriched \d+ to \d+ nt downstream of 5′ splice sites \(\d+% of peaks, against"
    assert re.search(spike, result.files["report.html"])
