import struct

import bigwigs
import numpy as np
import pytest

from ribolex.core.arrays import texts
from ribolex.core.errors import UsageError
from ribolex.core.loci import Loci
from ribolex.io import track
from ribolex.io.track import track_files, track_paths

SIZE = 3000


def read_track(path):
    """Each chromosome's values, after checking that intervals ascend and never overlap."""
    if path.suffix == ".bw":
        rows = bigwigs.rows(path)
    else:
        cells = map(str.split, path.read_text().splitlines())
        rows = [(chrom, int(start), int(end), float(value)) for chrom, start, end, value in cells]
    values, last = {}, ("", 0)
    for chrom, start, end, value in rows:
        assert last <= (chrom, start) and start < end
        values.setdefault(chrom, np.full(SIZE, np.nan))[start:end] = value
        last = (chrom, end)
    return values


@pytest.mark.parametrize("name", ["t.bw", "t.bedGraph"])
def test_overlapping_spliced_loci_keep_their_highest_values(tmp_path, rng, monkeypatch, name):
    monkeypatch.setattr(track, "_WINDOW", 700)
    monkeypatch.setattr(track, "_BRANCHES", 3)
    expected = {1: {}, -1: {}}
    with track_files(tmp_path / name) as writer:
        for _ in range(60):
            chrom, strand = f"chr{rng.integers(12)}", rng.choice([1, -1])
            starts, ends = np.sort(rng.choice(SIZE, 6, replace=False)).reshape(3, 2).T
            places = np.concatenate([np.arange(a, b) for a, b in zip(starts, ends, strict=True)])
            values = rng.choice([-1.25, 0, 0.5, 3, np.nan], len(places))
            loci = Loci(texts([chrom]), np.array([strand]), starts, ends, np.array([0, 3]))
            writer.add(loci, values)
            whole = expected[strand].setdefault(chrom, np.full(SIZE, np.nan))
            whole[places] = np.fmax(whole[places], values[::strand])
    for strand, path in zip(expected, track_paths(tmp_path / name), strict=True):
        np.testing.assert_equal(read_track(path), expected[strand])


def test_bigwig_has_sizes_summaries_and_zooms_and_may_be_empty(tmp_path, rng):
    values = rng.normal(size=1 << 18).round(2)
    with track_files(tmp_path / "t.bw") as writer:
        writer.known_sizes = {"I": 10**6}
        writer.add(Loci.single(texts(["I"]), *np.array([[0], [len(values)], [1]])), values)
    plus, minus = track_paths(tmp_path / "t.bw")
    assert bigwigs.sizes(plus) == bigwigs.sizes(minus) == {"I": 10**6}
    assert not bigwigs.rows(minus)
    header = plus.read_bytes()
    covered, _, most = struct.unpack_from("<Qdd", header, struct.unpack_from("<Q", header, 44)[0])
    assert (covered, most) == (len(values), pytest.approx(values.max()))
    for span, zoom in list(bigwigs.zooms(plus).items())[:4]:
        means = zoom["sum"] / zoom["bases_covered"]
        np.testing.assert_allclose(means, values.reshape(-1, span).mean(axis=1), atol=1e-5)


def test_a_failed_run_leaves_no_track_and_a_bad_name_is_refused(tmp_path):
    with pytest.raises(KeyboardInterrupt), track_files(tmp_path / "t.bw"):
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())
    with pytest.raises(UsageError, match="must end in"):
        track_paths(tmp_path / "t.txt")
