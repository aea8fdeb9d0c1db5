"""Each limit on an input's size refuses before the work starts, and says what to do.

The files end in a fault, which only a command that read past its limit would meet.
"""

import polars as pl
import pytest
from genomes import make_world
from planted import random_strings
from splicing_events import Simulation

import ribolex
from ribolex import InputError, UsageError

RECORD = ">rna\n" + "ACGU" * 25 + "\n"


@pytest.fixture
def change(monkeypatch):
    return lambda module, name, value: monkeypatch.setattr(f"ribolex.{module}.{name}", value)


def forbidden(*_, **__):
    pytest.fail("The work began.")


def with_late_fault(path, text):
    path.write_bytes(text.encode() + b"\0\n")
    return path


@pytest.mark.parametrize(
    ("record", "count", "passed"),
    [(RECORD, 100_000, "2,000 sequences"), (f">r\n{'ACGU' * 250_000}\n", 25, "10,000,000 nucl")],
    ids=["many", "long"],
)
def test_annotate_reads_no_further_than_its_limit(cli, change, tmp_path, record, count, passed):
    change("api.annotate", "MOST_RNAS", 2000)
    change("api.annotate", "MOST_NUCLEOTIDES", 10_000_000)
    with_late_fault(tmp_path / "rnas.fa", record * count)
    status, _, errors = cli("annotate", "rnas.fa", "-o", "out")
    assert status == 1
    assert f"rnas.fa: over the limit of {passed}" in errors
    assert "ribolex scan atlas" in errors
    assert not (tmp_path / "out").exists()


def test_annotate_takes_its_limit_exactly(rng, change):
    change("api.annotate", "MOST_RNAS", 2)
    change("api.annotate", "MOST_NUCLEOTIDES", 60)
    options = {"models": ["UGCAUG"], "no_report": True}
    assert len(ribolex.annotate(random_strings(rng, 2, 30), **options).proteins) == 2
    for count, length, passed in ((3, 20, "2 sequences"), (1, 61, "60 nucleotides")):
        with pytest.raises(InputError, match=f"The input: over the limit of {passed}"):
            ribolex.annotate(random_strings(rng, count, length), **options)


def test_predict_takes_more_sequences_for_fewer_experiments(tmp_path, change):
    change("api.predict", "MOST_SCORES", 2930)
    assert len(ribolex.predict("atlas:QKI", ["ACGU" * 25] * 11)) == 11
    change("models.atlas.atlas", "Atlas.score", forbidden)
    with pytest.raises(InputError, match=r"limit of 10 sequences\. Score a part at a time"):
        ribolex.predict("atlas", with_late_fault(tmp_path / "rnas.fa", RECORD * 100_000))


def test_variants_name_a_number_of_random_changes_that_fits(change):
    pair = [("ACGU" * 25, "ACGA" * 25)]
    change("inference.variants", "MOST_NULL_SCORES", 1000)
    with pytest.raises(UsageError, match=r"limit of 1,000 scores\. Pass --null-variants 500 or"):
        ribolex.variants(pair, "atlas:QKI", null_variants=501)
    assert len(ribolex.variants(pair, "atlas:QKI", null_variants=500)) == 2


def test_inspect_scores_more_than_it_mutates():
    seen = ribolex.inspect("atlas", "ACGUU" * 2001)
    assert len(seen.scores) == 10_005
    with pytest.raises(InputError, match="at most 10,000 nucleotides, not 10,005"):
        seen.table()
    with pytest.raises(InputError, match="at least 10 known"):
        ribolex.inspect("atlas", "")


def test_rnamap_reads_no_more_events_than_its_limit(rng, tmp_path, change):
    change("io.event_tables", "MOST_EVENTS", 100)
    change("io.source", "BLOCK_BYTES", 1 << 16)
    text = Simulation.of(rng).table().write_csv(separator="\t")
    events = with_late_fault(tmp_path / "events.txt", text * 20)
    with pytest.raises(InputError, match=r"events.txt: over the limit of 100 lines\. Leave out"):
        ribolex.rnamap(events, peaks=events)


def test_rnamap_takes_more_peaks_than_a_study_has_room_for(rng, tmp_path, change):
    change("genome.peak_selection", "MAX_LETTERS", 101 * 100)
    made = Simulation.of(rng)
    (tmp_path / "peaks.bed").write_text(made.peaks((event, 1300, 1340) for event in range(200)))
    result = ribolex.rnamap(made.table(), peaks=tmp_path / "peaks.bed", no_report=True)
    assert result.summary["records"]["peak"]["used"] == 200


def test_crosslinks_are_counted_over_all_their_files(rng, tmp_path, change):
    change("io.crosslinks", "MAX_CROSSLINKS", 150)
    made, files = Simulation.of(rng), [tmp_path / "first.bed", tmp_path / "second.bed"]
    for at, file in enumerate(files):
        file.write_text(made.peaks((event, 1300 + at, 1301 + at) for event in range(100)))
    with pytest.raises(InputError, match=r"second\.bed: over the limit of 150 crosslink positions"):
        ribolex.rnamap(made.table(), crosslinks=files)


def test_atlas_build_reads_no_more_sites_than_its_limit(tmp_path, change):
    for module in ("api.atlas", "io.manifest"):  # The first copies the limit when it is imported.
        change(module, "MOST_SITES", 100)
    change("io.source", "BLOCK_BYTES", 1 << 16)
    text = "experiment\tchrom\tposition\tstrand\tsequence\n" + f"A\t1\t9\t+\t{'A' * 101}\n" * 5000
    with pytest.raises(InputError, match=r"limit of 100 lines\. Keep only the strongest"):
        ribolex.atlas_build(with_late_fault(tmp_path / "sites.tsv", text), output=tmp_path / "own")


def test_atlas_build_opens_no_peaks_past_its_limits(rng, tmp_path, change):
    make_world(tmp_path, rng, genes=2, chroms=["chr1"])
    peaks = (f"chr1\t{at}\t{at + 30}\t.\t1\t+\n" for at in range(200, 2200, 200))
    (tmp_path / "peaks.bed").write_text("".join(peaks))
    options = {"genome": tmp_path / "genome.fa", "output": tmp_path / "own"}

    def manifest(*files):
        rows = pl.DataFrame({"positives": files}).with_row_index("name")
        rows.write_csv(tmp_path / "all.tsv", separator="\t")
        return tmp_path / "all.tsv"

    faulty = with_late_fault(tmp_path / "faulty.bed", "").name
    with pytest.raises(InputError, match="2,001 experiments are over the limit of 2,000"):
        ribolex.atlas_build(manifest(*[faulty] * 2001), **options)
    change("api.atlas", "MOST_SITES", 15)
    with pytest.raises(InputError, match="line 3: the rows so far are over the limit of 15 sites"):
        ribolex.atlas_build(manifest("peaks.bed", "peaks.bed", faulty), **options)
