"""Inputs that are a little off get the right answer, or an error that names the cause."""

import signal
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from genomes import Transcript, World, make_world
from planted import plant, random_strings, write_fasta

import ribolex
from ribolex.core.alphabet import PROTEIN

PROGRAM = (sys.executable, "-m", "ribolex")


def reference_of(world):
    return {"genome": world.folder / "genome.fa", "annotation": world.folder / "genes.gtf"}


@pytest.fixture(scope="module")
def hepg2(data):
    reference = {"genome": data / "grch37/genome.fa.gz", "annotation": data / "grch37/genes.gtf.gz"}

    def peaks(protein):
        path = data / f"grch37/encode_hepg2/{protein}_HepG2.bed.gz"
        columns = ["chrom", "start", "end", "name", "score", "strand"]
        return pl.read_csv(path, separator="\t", has_header=False, new_columns=columns)

    return peaks, reference


def test_padding_is_no_signal(rng, demo_model):
    padded = [each[: rng.integers(60, 101)].ljust(101, "N") for each in random_strings(rng, 400)]
    whole = random_strings(rng, 400)
    result = ribolex.discover(padded, control=whole)
    assert not result.summary["signal"] and result.summary["heldout"]["auroc"] < 0.58
    assert ribolex.evaluate(demo_model, padded, control=whole)["auroc"] == pytest.approx(
        0.5, abs=0.06
    )


def test_scattered_ns_are_shared_by_both_sets(rng):
    holed = random_strings(rng, 300, letters="ACGUACGUN")
    study = ribolex.dataset(holed, control=random_strings(rng, 500)).study
    sides = study.positives.known_lengths, study.controls.known_lengths
    assert sides[0].mean() == pytest.approx(sides[1].mean(), abs=0.5)


@pytest.mark.parametrize(("ends", "share"), [("5", 0.7), ("3", 0.7), ("53", 0.35)])
def test_a_motif_at_an_end_of_the_longer_set_is_kept(rng, ends, share):
    tips = plant(rng, random_strings(rng, 400, 25), "UGCAUGU", 0.8)[0]
    bound = [
        tip + rest if rng.choice(list(ends)) == "5" else rest + tip
        for tip, rest in zip(tips, random_strings(rng, 400, 225), strict=True)
    ]
    first = ribolex.motifs(bound, control=random_strings(rng, 400, 80)).summary["motifs"][0]
    assert "GCAUG" in first["consensus"] and first["share"] > share


def test_one_large_gene_is_cut_into_blocks(tmp_path, rng):
    gene = Transcript("chr1", "+", "XIST", "XIST.1", [(500, 99_500)], kind="lncRNA")
    world = World(tmp_path, {"chr1": "".join(rng.choice(list("ACGT"), 100_000))}, [gene])
    sites = range(1000, 99_000, 400)
    for site in sites:
        world.put("chr1", range(site, site + 7), "+", "TGCATGT")
    peaks = world.save().write("peaks.bed", [("chr1", s - 9, s + 16, ".", 0, "+") for s in sites])
    summary = ribolex.discover(peaks, **reference_of(world)).summary
    assert "GCAUG" in summary["motifs"][0]["consensus"] and summary["heldout"]["auroc"] > 0.9
    assert "blocks" in summary["heldout"]["split"]


@pytest.mark.parametrize("marked", ["", "5", "53"])
def test_the_anchor_is_the_5prime_end_only_where_that_end_alone_is_marked(tmp_path, rng, marked):
    world = World(tmp_path, {"chr1": "".join(rng.choice(list("ACGT"), 70_000))}, [])
    rows = [
        ("chr1", s, s + int(rng.integers(30, 60)), ".", 0, "+") for s in range(500, 69_000, 300)
    ]
    for _, start, end, *_ in rows:
        for side in marked:
            world.put("chr1", [start - 1 if side == "5" else end - 1], "+", "T")
    result = ribolex.dataset(world.save().write("p.bed", rows), genome=tmp_path / "genome.fa")
    assert result.summary["peaks"]["anchor"] == ("5prime" if marked == "5" else "midpoint")


def test_evaluate_keeps_the_models_anchor(tmp_path, rng):
    world = World(tmp_path, {"chr1": "".join(rng.choice(list("ACGT"), 200_000))}, [])
    starts = range(1000, 199_000, 900)
    for start in starts:
        world.put("chr1", range(start + 9, start + 16), "+", "TGCATGT")
    peaks = world.save().write("p.bed", [("chr1", s, s + 300, ".", 0, "+") for s in starts])
    genome = tmp_path / "genome.fa"
    model = ribolex.train(peaks, genome=genome, anchor="5prime")
    assert model.recipe.anchor == "5prime"
    assert ribolex.evaluate(model, peaks, genome=genome)["auroc"] > 0.9
    assert ribolex.evaluate(model, peaks, genome=genome, anchor="midpoint")["auroc"] < 0.65


def test_nonredundant_thins_peaks_and_proteins(tmp_path, rng):
    world = make_world(tmp_path, rng)
    copy = world.genome["chr1"][1000:1200]
    world.put("chr2", range(1000, 1200), "+", copy)
    rows = [(c, s, s + 1, ".", 0, "+") for c, s in (("chr1", 1100), ("chr2", 1100), ("chrM", 1100))]
    peaks = world.save().write("p.bed", rows)
    counts = ribolex.dataset(peaks, **reference_of(world), nonredundant=True).summary["records"]
    assert counts["positive"] == {"read": 3, "used": 2, "merged": 1, "skipped": 0}
    proteins = random_strings(rng, 5, 40, PROTEIN.letters) * 2
    assert (
        len(ribolex.dataset(proteins, alphabet="protein", nonredundant=True).study.positives) == 5
    )


@pytest.mark.parametrize("method", ["neutral", "dicodon"])
def test_rewritten_peaks_keep_their_summary_and_count(tmp_path, rng, method):
    world = make_world(tmp_path, rng, isoforms=False)
    rows = [
        (t.chrom, p, p + 1, ".", 0, t.strand) for t in world.transcripts for p in [t.positions[330]]
    ]
    result = ribolex.dataset(
        world.write("p.bed", rows), **reference_of(world), control_method=method
    )
    assert {"peaks", "annotation"} <= result.summary.keys()
    assert len(result.study.positives) == result.files["positive.fa"].count(">") > 10


def test_the_words_of_real_codons_are_not_those_of_rewritten_peaks(tmp_path, rng):
    world, rows = make_world(tmp_path, rng, 30, isoforms=False), []
    for each in world.transcripts:
        # Which codon spells leucine goes with the next amino acid, which no rewrite keeps.
        for at in range(153, each.coding[1] - 30, 24):
            world.put(each.chrom, each.positions[at : at + 18], each.strand, "TGGCTGCGGTGGTTACCC")
        rows.append((each.chrom, each.positions[330], each.positions[330] + 1, ".", 0, each.strand))
    peaks = world.save().write("p.bed", rows)
    result = ribolex.motifs(peaks, **reference_of(world), control_method="neutral", no_report=True)
    assert result.words["z"].max() < 4
    assert "peaks" in result.summary["answer"]
    assert "unmatched_controls" not in result.summary["doubts"]


def test_peaks_cropped_to_their_controls_keep_their_anchors(tmp_path, rng):
    world = make_world(tmp_path, rng, isoforms=False)
    rows = [
        (t.chrom, p, p + 1, ".", 0, t.strand) for t in world.transcripts for p in [t.positions[330]]
    ]
    shorter = random_strings(rng, 40, 41)
    study = ribolex.dataset(
        world.write("p.bed", rows), **reference_of(world), control=shorter
    ).study
    at = study.anchors["midpoint"][study.bound].astype(int)
    points = study.positives.loci.cut(np.arange(len(at)), at, at + 1)
    assert set(study.positives.lengths) == {41}
    assert points.starts.tolist() == [row[1] for row in rows]


def test_scarce_controls_are_named_as_the_cause(rng):
    result = ribolex.motifs(random_strings(rng, 500), control=random_strings(rng, 4))
    assert "500 sequences and 4 to compare them with are too few" in result.summary["answer"]


def test_motifs_leaves_an_earlier_model(rng, tmp_path):
    bound = random_strings(rng, 20)
    ribolex.discover(bound, output=tmp_path)
    model = (tmp_path / "model.safetensors").read_bytes()
    ribolex.motifs(bound, output=tmp_path)
    assert (tmp_path / "model.safetensors").read_bytes() == model
    ribolex.discover(bound, seed=1, output=tmp_path)
    assert (tmp_path / "model.safetensors").read_bytes() != model


def test_a_redirected_input_is_not_overwritten(demo, rng, tmp_path):
    path = write_fasta(tmp_path / "x.fa", random_strings(rng, 3))
    before = path.read_bytes()
    with path.open() as stdin:
        command = [*PROGRAM, "predict", demo, "-", "-o", path]
        done = subprocess.run(command, stdin=stdin, capture_output=True, text=True)
    assert done.returncode == 1 and "this is an input" in done.stderr
    assert path.read_bytes() == before


def test_a_hang_up_leaves_no_scratch_file(rng, tmp_path):
    path = write_fasta(tmp_path / "in.fa", random_strings(rng, 3000))
    command = [*PROGRAM, "train", path, "-o", tmp_path / "model"]
    listening = {"preexec_fn": lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)}
    with subprocess.Popen(command, stderr=subprocess.PIPE, **listening) as process:
        process.stderr.readline()
        assert len(list(tmp_path.iterdir())) == 2
        process.send_signal(signal.SIGHUP)
        process.stderr.read()
    assert list(tmp_path.iterdir()) == [path]


def test_wrong_strands_stop_the_run(hepg2):
    peaks, reference = hepg2
    swapped = peaks("RBFOX2").with_columns(pl.col("strand").replace({"+": "-", "-": "+"}))
    with pytest.raises(ribolex.InputError, match="strands seem to be swapped"):
        ribolex.dataset(swapped, **reference)
    with pytest.raises(ribolex.InputError, match="every peak has the same strand"):
        ribolex.dataset(peaks("QKI").with_columns(strand=pl.lit("+")), **reference)


@pytest.mark.parametrize("named", [True, False])
def test_u2af2_lies_at_3prime_splice_sites(hepg2, named):
    peaks, reference = hepg2
    given = peaks("U2AF2") if named else peaks("U2AF2").drop("name")
    regions = ribolex.dataset(given, **reference).summary["peaks"]["regions"]
    assert max(regions, key=lambda region: regions[region]["peaks"]) == "splice_site3"


def test_two_conditions_use_every_locus_that_they_do_not_share(hepg2):
    peaks, reference = hepg2
    result = ribolex.motifs(peaks("FUBP3"), control=peaks("HNRNPM"), **reference)
    assert set(result.skipped["reason"]) <= {"in both conditions"}
    assert result.summary["signal"]


@pytest.mark.parametrize("words", [("TGCATGT", "TACTAAC"), None])
@pytest.mark.parametrize("split", [96, 120], ids=["mostly apart", "wholly apart"])
def test_conditions_in_different_regions_differ_only_by_planted_words(tmp_path, rng, words, split):
    """3′UTRs are made rich in A and U, so a plain comparison would find words of theirs."""
    world = make_world(tmp_path, rng, genes=60, chroms=("chr1", "chr2"), isoforms=False)
    utrs, introns = [], []
    for gene in world.transcripts:
        tail = gene.positions[-148:]
        world.put(
            gene.chrom, tail, gene.strand, "".join(rng.choice(["TATTTA", *"ACGT" * 3], 148))[:148]
        )
        utrs.append((gene, tail[74]))
        introns.append((gene, (gene.exons[1][1] + gene.exons[2][0]) // 2))
    sides = utrs[:split] + introns[split:], introns[:split] + utrs[split:]
    for sites, word in zip(sides, words or (), strict=False):
        for gene, site in sites:
            step = 1 if gene.strand == "+" else -1
            world.put(gene.chrom, range(site + 9 * step, site + 16 * step, step), gene.strand, word)
    first, second = (
        world.write(name, [(g.chrom, s, s + 1, ".", 0, g.strand) for g, s in sites])
        for name, sites in zip(("a.bed", "b.bed"), sides, strict=True)
    )
    summary = ribolex.motifs(first, control=second, **reference_of(world.save())).summary
    found = [
        [m["consensus"] for m in summary[key] if not m["flags"]]
        for key in ("motifs", "control_motifs")
    ]
    if words and split == 120:  # These 3′UTRs have no unbound room, so nothing to be set against.
        assert not found[0] and "CUAAC" in found[1][0]
    elif words:
        assert "GCAUG" in found[0][0] and "CUAAC" in found[1][0]
    else:
        assert found == [[], []]
    assert summary["records"]["positive"]["used"] == 120
