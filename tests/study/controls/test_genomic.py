from functools import partial

import numpy as np
import pytest
from genomes import World, getfasta, make_world, positions_of
from sklearn.metrics import roc_auc_score

from ribolex.core.errors import InputError
from ribolex.core.loci import Region
from ribolex.core.threads import limit_threads
from ribolex.genome.peak_selection import Selection
from ribolex.genome.windows import Windows
from ribolex.options.study import PeakSettings
from ribolex.results.study import StudyTables
from ribolex.study.controls.conditions import two_condition_study
from ribolex.study.controls.genomic import ControlOrigins, genomic_study
from ribolex.study.controls.placing import Slots


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    return make_world(tmp_path_factory.mktemp("controls"), np.random.default_rng(5), 24)


def study_of(world, rows, reference=None, *, make=genomic_study, seed=0, **options):
    reference, rng = reference or world.reference(), np.random.default_rng(seed)
    return make([world.peaks(rows)], reference, PeakSettings.of(**options), rng=rng)


def peaks_in(transcripts, rng, each, *, exonic=False):
    rows = []
    for transcript in transcripts:
        places = transcript.positions if exonic else range(*transcript.span)
        for position in rng.choice(places, each).tolist():
            place = (transcript.chrom, position - 5, position + 6)
            rows.append((*place, ".", round(rng.random(), 4), transcript.strand))
    return rows


def covered(sequences):
    loci = sequences.loci
    return [(loci.chroms[i], p) for i in range(len(loci)) for p in positions_of(loci, i)]


def under(rows):
    return {(row[0], position) for row in rows for position in range(row[1], row[2])}


def kinds(sequences):
    return list(zip(sequences.loci.chroms, sequences.regions, strict=True))


@pytest.mark.parametrize("space", ["genomic", "spliced"])
def test_controls_match_their_peaks_and_overlap_none(world, rng, space):
    rows = peaks_in(world.transcripts[::6], rng, 8)
    study = study_of(world, rows, world.reference(space=space))
    positives, controls = study.positives, study.controls
    assert kinds(controls) == kinds(positives)
    assert not set(covered(controls)) & (under(rows) | set(covered(positives)))
    assert len(set(controls.names)) == len(controls)
    assert controls.strings(for_file=True) == getfasta(world, controls)
    assert (controls.loci.block_counts > 1).any() == (space == "spliced")
    assert np.isnan(study.anchors["midpoint"]).tolist() == (~study.labels).tolist()
    # A control's stated region type must be what a peak at its anchor would get.
    if space == "genomic":
        loci = controls.loci
        sites = [
            (loci.chroms[i], loci.starts[i] + 50, loci.starts[i] + 51, ".", 0, name[-2])
            for i, name in enumerate(controls.names)
        ]
        assert kinds(world.records(sites).sequences) == kinds(controls)
        assert len(set(covered(controls))) == 101 * len(controls)


def test_genes_that_hold_a_peak_come_first(world, rng):
    bound = world.transcripts[::8]
    study = study_of(world, peaks_in(bound, rng, 2))
    origins = study.detail(ControlOrigins).counts
    assert set(study.controls.genes) <= {each.gene for each in bound}
    assert origins["same_gene"] == (study.controls.genes == study.positives.genes).sum() > 25
    first = world.transcripts[0]
    full = [("chr1", p, p + 1, ".", 0, "+") for p in first.positions[first.coding[1] :: 20]]
    crowded = study_of(world, full)
    assert set(crowded.controls.regions) == {Region.UTR3}
    assert crowded.detail(ControlOrigins).counts["other_gene"] == len(full)


def test_every_free_place_is_equally_likely(world):
    """Over many seeds, one peak's control spreads evenly over its gene's 3′UTR."""
    first = world.transcripts[2]
    utr = first.positions[first.coding[1] :]
    source = world.peaks([("chr1", utr[0], utr[0] + 1, ".", 0, "-")])
    selection = Selection([source], world.reference(), PeakSettings.of(window=11))
    slots = (Slots(selection, rng=np.random.default_rng(seed)) for seed in range(200))
    windows = Windows.concatenate([each.candidates(np.array([0]), 1).windows for each in slots])
    ranks = np.sort([utr.index(start + 5) for start in selection.axis.loci(windows.chains).starts])
    assert ranks[0] >= 11
    assert np.abs((ranks - 11) / (len(utr) - 11) - np.linspace(0, 1, 200)).max() < 0.115


def test_random_peaks_cannot_be_told_from_their_controls(world, rng):
    study = study_of(world, peaks_in(world.transcripts[::2], rng, 6))
    assert abs(roc_auc_score(study.labels, study.sequences.gc_content()) - 0.5) < 0.05


def test_without_annotation_controls_lie_near_the_peaks(world, rng):
    rows = peaks_in(world.transcripts[::8], rng, 1)
    study = study_of(world, rows, world.reference(annotation=None))
    near, far = study.positives.loci, study.controls.loci
    assert (near.chroms == far.chroms).all() and (near.strands == far.strands).all()
    assert (np.abs(near.starts - far.starts) <= 601).all()
    assert not set(covered(study.controls)) & set(covered(study.positives))


def test_intergenic_peaks_get_intergenic_controls(world):
    rows = [
        ("chr1", t.span[1] + 200, t.span[1] + 220, ".", 0, t.strand)
        for t in world.transcripts[:40:2]
    ]
    assert set(study_of(world, rows).sequences.regions) == {Region.INTERGENIC}


def test_controls_avoid_filtered_peaks_and_excluded_places(world, rng):
    rows, unwanted = (peaks_in(world.transcripts[::6], rng, 8) for _ in range(2))
    study = study_of(world, rows, top=100, exclude=world.write("exclude.bed", unwanted))
    assert len(study.controls) == 100
    assert not set(covered(study.controls)) & under(rows + unwanted)


def test_encodes_noise_changes_nothing(world, rng):
    rows = [
        (*row[:4], 200 if i % 10 else 1000, row[5], row[4], 5, -1, -1)
        for i, row in enumerate(peaks_in(world.transcripts[::4], rng, 30))
    ]
    noisy, clean = study_of(world, [("chr0", *rows[1][1:]), *rows]), study_of(world, rows[::10])
    assert noisy.sequences.names.tolist() == clean.sequences.names.tolist()
    assert noisy.positive_ledger.reasons() == [("not significant (ENCODE's score 200)", 973)]


def test_the_seed_alone_decides_the_controls(world, rng):
    rows, names = peaks_in(world.transcripts[::6], rng, 4), []
    for seed, threads in ((0, 1), (0, 2), (1, 1)):
        with limit_threads(threads):
            names.append(study_of(world, rows, seed=seed).controls.names.tolist())
    assert names[0] == names[1] != names[2]


def test_ns_do_not_tell_peaks_from_controls(tmp_path, rng):
    letters = rng.choice(list("ACGT"), 200_000)
    starts = np.arange(1000, 199_000, 2000)
    for start in starts:
        letters[start + 100 : start + 450] = "N"
    for start in starts[::3]:
        letters[start - 30 : start - 20] = "N"
    world = World(tmp_path, {"c": "".join(letters)}, []).save()
    rows = [("c", start, start + 1, ".", 0, "+") for start in [*starts, starts[0] + 200]]
    study = study_of(world, rows, world.reference(annotation=None))
    assert study.positive_ledger.reasons() == [("mostly N", 1)]
    assert len(study.controls) >= 98
    assert abs(roc_auc_score(study.labels, study.sequences.known_lengths) - 0.5) < 0.04


def test_short_contigs_still_get_their_controls(tmp_path, rng):
    genome = {f"t{i}": "".join(rng.choice(list("ACGT"), 420)) for i in range(40)}
    world = World(tmp_path, genome, []).save()
    rows = [(name, 60, 80, ".", 0, "+") for name in genome]
    study = study_of(world, rows, world.reference(annotation=None))
    assert study.controls.loci.chroms.tolist() == list(genome)
    assert study.controls.strings(for_file=True) == getfasta(world, study.controls)
    with pytest.raises(InputError, match="room for only 0 controls beside 40 peaks"):
        study_of(
            world,
            [(name, 20, 400, ".", 0, "+") for name in genome],
            world.reference(annotation=None),
        )


def test_coding_windows_lie_in_frame_within_the_cds(world, rng):
    coding = {each.gene: each for each in world.transcripts[::2]}
    study = study_of(
        world,
        peaks_in(coding.values(), rng, 2, exonic=True),
        make=partial(genomic_study, coding=True),
    )
    sequences = study.sequences
    assert len(study.positives) == len(study.controls) > 80
    assert study.positive_ledger.reasons()[0][0] == "not in a coding sequence of known frame"
    for i, gene in enumerate(sequences.genes):
        start, end = coding[gene].coding
        cds, window = coding[gene].positions[start : end - 3], positions_of(sequences.loci, i)
        rank = cds.index(window[0])
        assert (window, sequences.phases[i]) == (cds[rank : rank + 101], -rank % 3)


def conditions(world, first, second, **options):
    sources = [world.peaks(first, "a.bed")], world.peaks(second, "b.bed")
    rng = np.random.default_rng(0)
    return two_condition_study(*sources, world.reference(**options), PeakSettings(), rng=rng)


def test_two_conditions_drop_what_they_share(world):
    def rows(starts, chrom="chr1", strand="+"):
        return [(chrom, start, start + 20, ".", 0, strand) for start in starts]

    first = rows([1000, 2000, 3000, 4000]) + rows([5000], strand="-")
    study = conditions(world, first, rows([1010, 2040, 5000, 6000], "1"), annotation=None)
    assert study.sequences.names.tolist() == [
        "chr1:2960-3061(+)", "chr1:3960-4061(+)", "chr1:4960-5061(-)",
        "chr1:4960-5061(+)", "chr1:5960-6061(+)",
    ]  # fmt: skip
    for ledger in (study.positive_ledger, study.control_ledger):
        assert ledger.reasons() == [("in both conditions", 2)]
    assert StudyTables(study).summary["conditions"]["control"] == {
        "shared": 2,
        "own": 2,
        "used": 2,
    }
    with pytest.raises(InputError, match=r"in both conditions. Are the two files the same"):
        conditions(world, first, first)


def test_two_conditions_keep_every_locus_and_weigh_to_one_mix_of_region_types(world, rng):
    first, second = (
        peaks_in(world.transcripts[::4], rng, 12),
        peaks_in(world.transcripts[2::4], rng, 3),
    )
    second += peaks_in(world.transcripts[2::4], rng, 4, exonic=True)
    study = conditions(world, first, second)
    mixes = [
        np.bincount(study.sequences.regions[side], study.weights[side], len(Region))
        for side in (study.labels, ~study.labels)
    ]
    assert mixes[0] / mixes[0].sum() == pytest.approx(mixes[1] / mixes[1].sum(), abs=0.01)
    assert not study.positive_ledger.skipped and not study.control_ledger.skipped
    ledger = study.control_ledger
    assert len(study.controls) + ledger.merged + len(ledger.skipped) == len(second)
