"""Indexes and the cache change what is read, and never what comes out."""

import gzip
import os
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from Bio import bgzf
from genomes import make_world, wrap

import ribolex
from ribolex.core.alphabet import RNA
from ribolex.core.axis import Axis, lay
from ribolex.genome.reference import open_reference
from ribolex.io import cache
from ribolex.io.source import Source
from ribolex.options.study import ReferenceSettings

LETTERS = "".join(np.random.default_rng(3).choice(list("ACGTN"), 150_001))
GENOME = {"1": LETTERS[:70_001], "2": LETTERS[70_001:70_061], "3": LETTERS[70_061:]}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("RIBOLEX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "SMALLEST_SOURCE", 0)
    return tmp_path / "cache"


def fasta(genome=GENOME, width=60):
    """The text and its `.fai`, as the format's description has them."""
    text, index = "", ""
    for name, letters in genome.items():
        text += f">{name} a chromosome\n"
        index += f"{name}\t{len(letters)}\t{len(text)}\t{width}\t{width + 1}\n"
        text += "".join(line + "\n" for line in wrap(letters, width))
    return text.encode(), index


def save(path, form, genome=GENOME):
    text, index = fasta(genome)
    path.write_bytes(gzip.compress(text, 1) if form == "gzip" else text)
    if form == "bgzip":
        with bgzf.BgzfWriter(path) as stream:
            stream.write(text)
        with path.open("rb") as stream:
            blocks = [(at, start) for at, _, start, size in bgzf.BgzfBlocks(stream) if size][1:]
        numbers = [len(blocks), *(number for block in blocks for number in block)]
        path.with_name(path.name + ".gzi").write_bytes(struct.pack(f"<{len(numbers)}Q", *numbers))
    if form in ("fai", "bgzip"):
        path.with_name(path.name + ".fai").write_text(index)
    return path


def assert_reads(path, genome=GENOME):
    reference, rng = open_reference(ReferenceSettings.of(genome=path)), np.random.default_rng(0)
    numbers, names = rng.integers(3, size=200), tuple(genome)
    starts = rng.integers(np.array([len(letters) for letters in genome.values()])[numbers] - 49)
    found = reference.letters(Axis(names), lay(numbers, False, starts, starts + 50))
    expected = "".join(
        genome[names[n]][at : at + 50] for n, at in zip(numbers, starts, strict=True)
    )
    assert RNA.decode(found, for_file=True) == expected
    whole = {name: each.codes for name, each in reference.chromosomes(names)}
    assert {name: RNA.decode(codes, for_file=True) for name, codes in whole.items()} == genome


def forbid_reading_through(monkeypatch):
    def refuse(*_):
        raise AssertionError("the whole file was read")

    monkeypatch.setattr(Source, "blocks", refuse)


@pytest.mark.parametrize("form", ["plain", "gzip", "fai", "bgzip"])
def test_only_a_first_run_without_an_index_reads_the_whole_genome(tmp_path, monkeypatch, form):
    monkeypatch.setattr("ribolex.io.genome_formats.PIECE_BYTES", 1001)
    path = save(tmp_path / "genome", form)
    before = set(tmp_path.iterdir())
    if form in ("plain", "gzip"):
        assert_reads(path)
    forbid_reading_through(monkeypatch)
    assert_reads(path)
    assert set(tmp_path.iterdir()) - before <= {tmp_path / "cache"}


def test_many_stretches_of_bgzip_earn_a_packed_copy(tmp_path, monkeypatch):
    monkeypatch.setattr("ribolex.io.genome._MOST_THROUGH_BGZIP", 100)
    assert_reads(path := save(tmp_path / "genome", "bgzip"))
    (tmp_path / "genome.gzi").unlink()
    forbid_reading_through(monkeypatch)
    assert_reads(path)


@pytest.mark.parametrize("form", ["fai", "bgzip"])
@pytest.mark.parametrize(
    "other",
    [GENOME | {"3": LETTERS}, GENOME | {"1": LETTERS[:70_000]}, dict(reversed(GENOME.items()))],
    ids=["longer", "one base shorter", "reordered"],
)
def test_a_stale_index_is_noticed(tmp_path, caplog, form, other):
    path = save(tmp_path / "genome", form)
    path.write_bytes(save(tmp_path / "other", form, other).read_bytes())
    assert_reads(path, other)
    assert "genome.fai does not fit" in caplog.text


@pytest.mark.parametrize("compress", [bytes, lambda text: gzip.compress(text, 0)])
def test_a_change_that_keeps_size_and_time_is_seen(tmp_path, compress):
    (path := tmp_path / "genome").write_bytes(compress(fasta()[0]))
    assert_reads(path)
    checksum, status = Source(path).checksum(), path.stat()
    other = {name: letters[::-1] for name, letters in reversed(GENOME.items())}
    path.write_bytes(compress(fasta(other)[0]))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert path.stat().st_size == status.st_size
    assert_reads(path, other)
    assert Source(path).checksum() != checksum


def test_results_do_not_depend_on_the_cache(tmp_path, folder, monkeypatch, rng):
    world = make_world(tmp_path, rng, 6).save()
    (genome := tmp_path / "genome.fa").write_bytes(gzip.compress(genome.read_bytes()))
    rows = [(t.chrom, t.span[0] + 60, t.span[0] + 90, ".", 1, t.strand) for t in world.transcripts]
    peaks = world.write("peaks.bed", rows)

    def files():
        ribolex.dataset(
            peaks, genome=genome, annotation=tmp_path / "genes.gtf", output=tmp_path / "out"
        )
        return {path.name: path.read_bytes() for path in (tmp_path / "out").glob("[a-z]*")}

    first = files()
    with monkeypatch.context() as patch:
        patch.setattr("ribolex.genome.transcripts.read_annotation", None)
        patch.setattr("ribolex.genome.regions._layers", None)
        assert files() == first
    for path in folder.iterdir():
        path.write_bytes(path.read_bytes()[5:])
    assert files() == first
    for setting in ("off", str(peaks / "no folder")):
        monkeypatch.setenv("RIBOLEX_CACHE", setting)
        assert files() == first


def spoil(path, rng):
    """Zero a stretch, or flip one bit, anywhere in the file."""
    data = bytearray(path.read_bytes())
    at = int(rng.choice([rng.integers(len(data)), len(data) - rng.integers(1, 200)]))
    zeroed = bytes(len(data[at : at + 3000]))
    data[at : at + len(zeroed)] = zeroed if rng.random() < 0.5 else data[at : at + 3000]
    data[at] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize("form", ["plain", "gzip"])
def test_a_damaged_entry_is_made_again(tmp_path, folder, rng, form):
    assert_reads(path := save(tmp_path / "genome", form))
    (entry,) = (each for each in folder.iterdir() if not each.suffix)
    whole = entry.read_bytes()
    for _ in range(25):
        spoil(entry, rng)
        assert_reads(path)
        assert entry.read_bytes() == whole


def test_damaged_arrays_are_never_served(tmp_path, rng):
    entry = cache.Entry.of("kind", [save(tmp_path / "genome", "plain")])
    for _ in range(25):
        assert cache.cached(entry, lambda: np.arange(9000)).tolist() == [*range(9000)]
        spoil(entry.path, rng)


def test_a_damaged_entry_that_cannot_be_removed_costs_only_time(tmp_path, folder, monkeypatch):
    assert_reads(path := save(tmp_path / "genome", "gzip"))
    (entry,) = (each for each in folder.iterdir() if not each.suffix)
    entry.write_bytes(bytes(60_000) + entry.read_bytes()[60_000:])
    monkeypatch.setattr(cache.Entry, "discard", lambda _: None)
    assert_reads(path)


def test_an_entry_of_a_foreign_type_is_made_again(tmp_path):
    entry = cache.Entry.of("kind", [save(tmp_path / "genome", "plain")])
    assert cache.cached(entry, lambda: range(3)) == cache.cached(entry, None) == range(3)
    assert cache.cached(entry.beside("other"), lambda: tmp_path) == tmp_path
    assert cache.cached(entry.beside("other"), lambda: "anew") == "anew"


def test_a_damaged_block_of_bgzip_is_an_error(tmp_path):
    data = (path := save(tmp_path / "genome", "bgzip")).read_bytes()
    path.write_bytes(data[:9000] + bytes(50) + data[9050:])
    with pytest.raises(ribolex.InputError, match="damaged"):
        assert_reads(path)


def test_runs_at_once_share_one_copy(tmp_path, folder):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(assert_reads, [save(tmp_path / "genome", "gzip")] * 4))
    assert len([path for path in folder.iterdir() if path.suffix != ".lock"]) == 1


def test_the_cache_is_bounded_and_clearing_spares_other_files(tmp_path, folder, monkeypatch):
    monkeypatch.setenv("RIBOLEX_CACHE_GB", "0.00016")  # Room for two packed copies.
    for name in "abc":
        assert_reads(save(tmp_path / name, "gzip"))
    (folder / "notes.txt").write_text("mine")
    assert 150_000 < ribolex.cache()["bytes"] <= 160_000
    with monkeypatch.context() as patch:
        forbid_reading_through(patch)
        assert_reads(tmp_path / "c")
    assert ribolex.cache(clear=True)["bytes"] == 0
    monkeypatch.setenv("RIBOLEX_CACHE_GB", "0.00001")
    assert_reads(tmp_path / "a")
    assert [path.name for path in folder.iterdir() if path.suffix != ".lock"] == ["notes.txt"]
