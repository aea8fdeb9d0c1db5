import errno
import gzip
import io
import itertools
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ribolex.core.errors import OutputError
from ribolex.io.folder import ResultFolder
from ribolex.io.output import output_file
from ribolex.io.tsv import format_log10, format_tsv


def visible(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.name[0] != "."}


def test_a_file_is_replaced_only_on_success(tmp_path):
    path = tmp_path / "table.tsv"
    path.write_text("earlier")
    with pytest.raises(KeyboardInterrupt), output_file(path) as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "earlier")
    with output_file(path) as stream:
        stream.write(b"later")
    assert path.read_text() == "later"


def test_a_gz_name_gets_gzip(tmp_path):
    with output_file(tmp_path / "new" / "table.tsv.gz") as stream:
        stream.write(b"text")
    assert gzip.decompress((tmp_path / "new" / "table.tsv.gz").read_bytes()) == b"text"


def test_an_input_is_never_overwritten_even_through_a_link(tmp_path):
    (tmp_path / "input.fa").write_text("precious")
    (tmp_path / "link").symlink_to("input.fa")
    with (
        pytest.raises(OutputError, match="input"),
        output_file(tmp_path / "link", [tmp_path / "input.fa"]),
    ):
        pass
    assert (tmp_path / "input.fa").read_text() == "precious"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux's full device")
def test_a_full_disk_is_named():
    with pytest.raises(OutputError, match="No space"), output_file("/dev/full") as stream:
        stream.write(b"text")


def test_a_rerun_removes_only_its_own_stale_files(tmp_path):
    ResultFolder(tmp_path / "out").write({"a": "1", "stale": "1", "reused": "1", "edited": "1"})
    (tmp_path / "out" / "notes").write_text("mine")
    (tmp_path / "out" / "edited").write_text("mine")
    ResultFolder(tmp_path / "out", [tmp_path / "out" / "reused"]).write({"a": "2"})
    assert visible(tmp_path / "out") == {"a": "2", "reused": "1", "edited": "mine", "notes": "mine"}


def test_an_edited_result_is_kept_beside_the_new_one(tmp_path):
    ResultFolder(tmp_path).write({"motifs.meme": "1"})
    (tmp_path / "motifs.meme").write_text("curated")
    assert not ResultFolder(tmp_path).is_whole()
    ResultFolder(tmp_path).write({"motifs.meme": "2"})
    assert visible(tmp_path) == {"motifs.meme": "2", "motifs.edited.meme": "curated"}


def test_a_file_of_the_users_is_not_replaced(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(OutputError, match="did not write"):
        ResultFolder(tmp_path).write({"a": "1", "report.html": "1"})
    assert visible(tmp_path) == {"report.html": "mine"}


@pytest.mark.parametrize("earlier", [{}, {"a": "1", "b": "1"}])
def test_a_disk_that_fills_midway_leaves_the_folder_as_it_was(tmp_path, monkeypatch, earlier):
    if earlier:
        ResultFolder(tmp_path / "out").write(earlier)
    before, write = sorted(tmp_path.rglob("*")), Path.write_bytes

    def fill_up(path, data):
        if path.name == "b":
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, data)

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(OutputError, match="No space"):
        ResultFolder(tmp_path / "out").write({"a": "2", "b": "2"})
    assert sorted(tmp_path.rglob("*")) == before
    assert not earlier or visible(tmp_path / "out") == earlier


def test_runs_into_one_folder_never_mix(tmp_path):
    def run(number):
        ResultFolder(tmp_path / "out").write({f"file{i}": str(number) for i in range(20)})

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(run, range(6)))
    assert len(set(visible(tmp_path / "out").values())) == 1
    assert ResultFolder(tmp_path / "out").is_whole()


def test_a_kill_at_any_step_leaves_the_old_results_or_the_new(tmp_path, monkeypatch):
    old = {"a": "1", "stale": "1", "figures/f": "1"}
    new = {"a": "2", "fresh": "2", "figures/f": "2"}
    ResultFolder(out := tmp_path / "out").write(old)
    (out / "notes").write_text("mine")
    numbers, replace = itertools.count(), Path.replace

    def photograph(path, target):
        shutil.copytree(out, tmp_path / f"killed{next(numbers)}", symlinks=True)
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", photograph)
        ResultFolder(out).write(new)
    assert not any(path.is_symlink() for path in out.rglob("*"))
    states = []
    for folder in tmp_path.glob("killed*"):
        states.append({n: (folder / n).read_text() for n in old | new if (folder / n).exists()})
        assert ResultFolder(folder).is_whole()
        ResultFolder(folder).write(dict.fromkeys(old | new, "3"))
        assert {(folder / name).read_text() for name in (*old, *new, "notes")} == {"3", "mine"}
    assert all(state in (old, new) for state in states)
    assert old in states
    assert new in states


def test_a_file_system_without_links_still_takes_results(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EPERM, "Operation not permitted")

    ResultFolder(tmp_path).write({"a": "1", "stale": "1"})
    monkeypatch.setattr(Path, "hardlink_to", refuse)
    ResultFolder(tmp_path).write({"a": "2"})
    assert visible(tmp_path) == {"a": "2"}


def test_headings_cannot_become_formulae():
    assert format_tsv(pl.DataFrame({"=1+1": [1], "a\tb": [2]})) == "'=1+1\ta b\n1\t2\n"


def test_names_cannot_become_formulae():
    names = ["=1+1", "+x", "-x", "@x", "a-b", "-"]
    lines = format_tsv(pl.DataFrame({"name": names, "score": -1.0})).splitlines()[1:]
    assert lines == [f"{n}\t-1.0000" for n in ("'=1+1", "'+x", "'-x", "'@x", "a-b", "-")]


@given(st.text())
def test_no_text_breaks_a_column(name):
    text = format_tsv(pl.DataFrame({"name": [name], "score": [1.0]}))
    assert [line.count("\t") for line in text.split("\n")] == [1, 1, 0]
    assert pl.read_csv(io.StringIO(text), separator="\t")["score"].to_list() == [1.0]


@pytest.mark.parametrize(
    ("value", "text"), [(0, "1.0e+00"), (-2.001, "1.0e-02"), (-400.5, "3.2e-401")]
)
def test_tiny_p_values_keep_their_digits(value, text):
    assert format_log10(value) == text
