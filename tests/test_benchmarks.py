"""The benchmarks still start, and the one of nulls holds at a size that takes seconds."""

import runpy
import sys
from pathlib import Path

import harness
import pytest
from claims import Row, rate
from nulls import SUBJECTS

SCRIPTS = sorted(Path(harness.__file__).parent.glob("*.py"))
ABSENT = ("keras", "memelite", "MOODS", "gtfparse", "pyranges")


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_each_script_imports_without_the_peers_and_shows_its_help(script, monkeypatch, capsys):
    monkeypatch.setenv("KERAS_BACKEND", "torch")
    for peer in ABSENT:
        monkeypatch.setitem(sys.modules, peer, None)
    names = runpy.run_path(str(script))
    assert names["__doc__"]
    if "main" in names and script.stem != "harness":
        monkeypatch.setattr(sys, "argv", [script.name, "--help"])
        with pytest.raises(SystemExit) as stopped:
            runpy.run_path(str(script), run_name="__main__")
        assert not stopped.value.code
        assert "usage" in capsys.readouterr().out.lower()


def test_a_measured_process_does_not_inherit_the_memory_of_the_benchmark():
    small, large = (harness.run(sys.executable, "-c", f"b'x' * ({n} << 20)") for n in (0, 200))
    assert small.megabytes < 50 < 200 < large.megabytes


@pytest.mark.parametrize("name", SUBJECTS)
def test_each_claim_keeps_its_stated_rate_and_its_power(name, request):
    subject = SUBJECTS[name]
    if subject.REAL_DATA:
        request.getfixturevalue("data")
    rows = list(subject.rows(subject.QUICK))
    assert rows
    assert [fault for row in rows for fault in row.faults] == []


@pytest.mark.parametrize(
    ("errors", "found", "faults"),
    [
        ([1] * 14 + [0] * 186, [1] * 18 + [0] * 2, 0),
        ([1] * 22 + [0] * 178, [1] * 20, 1),
        ([0] * 200, [1] * 13 + [0] * 7, 1),
        ([0.03, 0.08, 0.06, 0.04], [0.96, 0.91, 0.94], 0),
        ([0.09, 0.11, 0.10, 0.10], [0.50, 0.52, 0.48], 2),
    ],
)
def test_a_row_fails_only_beyond_sampling_error(errors, found, faults):
    row = Row("a claim", "a null", 0.05, rate(errors), "an effect", rate(found), 0.95)
    assert len(row.faults) == faults
