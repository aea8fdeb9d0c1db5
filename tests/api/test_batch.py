import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from distributed import Client, LocalCluster
from planted import plant, random_strings, write_fasta

import ribolex
from ribolex.api.batch import run_jobs

WORDS = {"fox": "UGCAUGU", "fox 2": "UGCAUGU", "qki": "UACUAAC"}
QUICK = {"model": "scaffolds", "folds": 2}


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("batch"), np.random.default_rng(0)
    for name, word in WORDS.items():
        write_fasta(folder / f"{name}.fa", plant(rng, random_strings(rng, 150, 50), word)[0])
    rows = "".join(f"{name};{name}.fa;\r\n" for name in WORDS)
    (folder / "manifest.csv").write_text(f"My experiments;;\r\nName;Positives;Seed\r\n{rows}")
    return folder / "manifest.csv"


@pytest.fixture(scope="module")
def local(manifest):
    ribolex.batch(manifest, output=manifest.parent / "local", **QUICK)
    return contents(manifest.parent / "local")


def contents(folder):
    return {
        str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("[!.]*") if p.is_file()
    }


def wait_for_a_row(folder):
    deadline = time.monotonic() + 300
    while not (done := list(folder.glob("[!.]*/summary.json"))):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return done[0]


def test_a_row_equals_discover_and_the_index_pairs_like_motifs(manifest, local):
    alone = ribolex.discover(manifest.parent / "qki.fa", **QUICK)
    assert local["qki/scores.tsv"].decode() == alone.files["scores.tsv"]
    alike = local["index.html"].decode().partition("<h2>Motifs that are alike")[2]
    assert "fox 2" in alike
    assert "qki" not in alike


def test_only_new_changed_and_failed_rows_run_again(cli, manifest, tmp_path):
    fox, qki = (manifest.parent / f"{name}.fa" for name in ("fox", "qki"))
    rows = [
        f"same\t{fox}\t",
        f"option\t{fox}\t1",
        "input\tcopy.fa\t",
        "bad\tlater.fa\t",
        f"../up\t{fox}\t",
    ]
    (tmp_path / "copy.fa").write_bytes(fox.read_bytes())

    def run():
        (tmp_path / "rows.tsv").write_text("\n".join(["name\tpositives\tseed", *rows]))
        status, _, error = cli(
            "batch", "rows.tsv", "-o", "all", "--model", "scaffolds", "--folds", 2
        )
        return status, {
            line.split(":")[0] for line in error.splitlines() if line.endswith(": done")
        }

    assert run() == (1, {"same", "option", "input"})
    assert "no such file" in (tmp_path / "all" / "index.html").read_text()
    assert not (tmp_path / "up").exists()
    for name in ("copy.fa", "later.fa"):
        (tmp_path / name).write_bytes(qki.read_bytes())
    rows[1], rows[4] = f"option\t{fox}\t2", ""
    assert run() == (0, {"option", "input", "bad"})
    assert run() == (0, set())


def test_a_cluster_that_loses_a_worker_gives_the_same_files(manifest, local, tmp_path):
    details = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**details) as cluster, Client(cluster) as client:
        victim = min(client.run(os.getpid).values())
        options = ["--model", "scaffolds", "--folds", "2", "--scheduler", cluster.scheduler_address]
        command = [sys.executable, "-m", "ribolex", "batch", manifest, "-o", tmp_path, *options]
        with subprocess.Popen(command) as process:
            wait_for_a_row(tmp_path)
            os.kill(victim, signal.SIGKILL)
    assert process.returncode == 0
    assert contents(tmp_path) == local


def test_a_killed_run_resumes_without_redoing_finished_rows(manifest, local, tmp_path):
    options = ["--model", "scaffolds", "--folds", "2", "--workers", "1"]
    command = [sys.executable, "-m", "ribolex", "batch", manifest, "-o", tmp_path, *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        finished = wait_for_a_row(tmp_path)
        process.kill()
        process.stderr.read()  # It ends once the workers, which share it, have ended too.
    written = finished.stat().st_mtime_ns
    ribolex.batch(manifest, output=tmp_path, **QUICK)
    assert finished.stat().st_mtime_ns == written
    assert contents(tmp_path) == local


def test_a_job_that_kills_its_worker_loses_only_itself():
    def work(number):
        return number * 2 if number else os._exit(1)

    outcomes = dict(run_jobs(work, {n: n for n in range(4)}, scheduler=None, workers=2))
    assert isinstance(outcomes.pop(0), Exception)
    assert outcomes == {1: 2, 2: 4, 3: 6}


def test_repeated_names_are_refused_before_any_work(tmp_path):
    (tmp_path / "rows.csv").write_text("name,positives\nfox,a.fa\nFOX,b.fa\n")
    with pytest.raises(ribolex.InputError, match="line 3: line 2 has the name"):
        ribolex.batch(tmp_path / "rows.csv", output=tmp_path / "all")


def test_a_rows_report_bears_its_name_and_links_back_to_the_index(local):
    report = local["fox 2/report.html"].decode()
    assert '<a href="../index.html">All experiments</a><span>fox 2</span>' in report
    assert b'href="./fox%202/report.html"' in local["index.html"]
    assert {"figures/logo_qki.svg", "figures/logo_qki.tsv"} <= local.keys()


def test_only_one_worker_opens_a_gpu(manifest, tmp_path, monkeypatch):
    pools = []

    def pretend(function, jobs, *, scheduler, workers):
        pools.append(([job.run.device for job, _ in jobs.values()], workers))
        return [(line, "not run") for line in jobs]

    monkeypatch.setattr(sys.modules[ribolex.batch.__module__], "run_jobs", pretend)
    devices = enumerate(["", "auto", "cpu", "cuda", "cuda"])
    rows = "".join(f"row{n},{manifest.parent / 'qki.fa'},{device}\n" for n, device in devices)
    (tmp_path / "rows.csv").write_text(f"name,positives,device\n{rows}")
    with pytest.raises(ribolex.BatchError):
        ribolex.batch(tmp_path / "rows.csv", output=tmp_path / "all", workers=8)
    assert pools == [(["cpu"] * 3, 3), (["cuda"] * 2, 1)]
