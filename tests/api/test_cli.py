import json
import os
import random
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from planted import plant, random_strings, write_fasta
from sklearn.metrics import average_precision_score, roc_auc_score

import ribolex
from ribolex.api.commands import COMMANDS
from ribolex.cli.parser import parse

PROGRAM = (sys.executable, "-m", "ribolex")


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_a_function_and_an_example_that_parses(name, capsys):
    assert callable(getattr(ribolex, name.replace(" ", "_")))
    assert parse(shlex.split(COMMANDS[name].example)[1:])[0] == name
    with pytest.raises(SystemExit, match="0"):
        parse([*name.split(), "--help"])
    assert COMMANDS[name].example in " ".join(capsys.readouterr().out.split())


def modules_after(code):
    script = f"import sys\ntry:\n    {code}\nexcept SystemExit:\n    pass\nprint(*sys.modules)"
    return subprocess.check_output([sys.executable, "-c", script], text=True).split()


def test_help_loads_nothing_heavy():
    loaded = modules_after("from ribolex.cli.main import main; main(['discover', '--help'])")
    assert "ribolex.cli.parser" in loaded
    assert not {"numpy", "torch", "polars", "numba"} & set(loaded)


@pytest.mark.parametrize("kind", ["locator", "contexts", "scaffolds", "hmm"])
def test_using_a_model_loads_neither_pytorch_nor_matplotlib(kind):
    model = Path(__file__).parents[1] / "stored" / "format3" / f"{kind}.safetensors"
    calls = [f"ribolex.{each}({str(model)!r}, ['ACGU' * 30])" for each in ("predict", "scan")]
    loaded = modules_after(f"import ribolex; {'; '.join(calls)}")
    assert "ribolex.api.scan" in loaded
    assert not {"torch", "matplotlib", "oxbow"} & set(loaded)


@pytest.mark.parametrize("fault", ["ImportError('no torch')", "OSError('libcudnn.so is gone')"])
@pytest.mark.parametrize("kind", ["locator", "contexts"])
def test_a_pytorch_that_does_not_load_is_named_and_is_no_bug(tmp_path, fault, kind):
    (tmp_path / "torch.py").write_text(f"raise {fault}")
    rows = (f">{i}\n{''.join(random.Random(i).choices('ACGU', k=50))}\n" for i in range(40))
    (tmp_path / "in.fa").write_text("".join(rows))
    command = [sys.executable, "-m", "ribolex", "train", "in.fa", "--model", kind, "-qo", "model"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("error: Training needs PyTorch, which is missing or broken")
    assert "bug" not in done.stderr


def test_motifs_loads_no_network():
    loaded = modules_after("import ribolex; ribolex.motifs(['ACGUUGCAAGGCUAGCUA'] * 9)")
    assert "numba" in loaded
    assert "torch" not in loaded


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("discover in.fa", "-o"),
        ("discover -o out", "Give peaks, sequences"),
        ("discover in.fa -o out --window wide", "--window must be a whole number"),
        ("discover in.fa -o out --window 1000000000", "--window must be at most"),
        ("discover in.fa -o out --model forest", "one of locator"),
        ("discover in.fa -o out --architecture cnn", "--model contexts"),
        ("discover in.fa -o out --alphabet protein", "--model hmm"),
        ("discover in.fa -o out --control-method genomic", "needs peaks"),
        ("discover in.fa in.fa -o out", "--control"),
        ("discover in.fa -o out --threads 0", "at least 1"),
        ("discover peaks.bed -o out", "--genome"),
        ("divine", "Unknown command"),
    ],
)
def test_bad_usage_says_what_to_do(cli, rng, tmp_path, words, message):
    write_fasta(tmp_path / "in.fa", random_strings(rng, 9))
    (tmp_path / "peaks.bed").write_text("chr1\t5\t9\ta\t0\t+\n")
    status, out, error = cli(*words.split())
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert message in error
    assert not (tmp_path / "out").exists()


def test_a_misspelt_keyword_gets_a_suggestion():
    with pytest.raises(ribolex.UsageError, match="Did you mean --window"):
        ribolex.dataset(["ACGU"], windw=5)


@pytest.mark.parametrize(
    "command", ["discover", "motifs", "dataset", "train", "predict", "evaluate", "scan"]
)
@pytest.mark.parametrize("content", [b"", b"\x1f\x8b\x08\x00", b"\0\1\2", b">a\nMKLE\n", None])
def test_bad_data_gets_one_line_and_no_output(cli, demo, tmp_path, command, content):
    (tmp_path / "bad").mkdir() if content is None else (tmp_path / "bad").write_bytes(content)
    model = [demo / "model.safetensors"] * (command in ("predict", "evaluate", "scan"))
    status, out, error = cli(command, *model, "bad", "-o", "out")
    assert (status, out, error.count("\n")) == (1, "", 1)
    assert error.startswith("error: bad")
    assert [path.name for path in tmp_path.iterdir()] == ["bad"]


def test_predict_gives_a_row_for_every_record(cli, demo, rng, tmp_path):
    long = random_strings(rng, 1, 200_000)[0]
    (tmp_path / "in.fa").write_text(f">=x\n{long[:101]}\n>empty\n>n\n{'N' * 101}\n>=x\n{long}\n")
    status, out, error = cli("predict", demo / "model.safetensors", "in.fa")
    header, first, empty, unknown, last = (line.split("\t") for line in out.splitlines())
    assert (status, header) == (0, ["name", "score", "best_position"])
    assert (empty, unknown) == (["empty", "NA", "NA"], ["n", "NA", "NA"])
    assert first[0] == last[0] == "'=x"
    assert 0 <= int(first[2]) < 101 and 0 <= int(last[2]) < 200_000
    assert "2 of 4" in error


def test_train_predict_and_evaluate_agree(cli, rng, tmp_path):
    for name in ("train", "test"):
        bound, starts = plant(rng, random_strings(rng, 300), "UACUAACA")
        write_fasta(tmp_path / f"{name}.fa", bound)
        write_fasta(tmp_path / f"{name}.control.fa", unbound := random_strings(rng, 300))
    assert cli("train", "train.fa", "--control", "train.control.fa", "-o", "model")[0] == 0
    predicted = ribolex.predict("model", bound + unbound)
    figures = json.loads(cli("evaluate", "model", "test.fa", "--control", "test.control.fa")[1])
    labels = [1] * 300 + [0] * 300
    assert figures["auroc"] == pytest.approx(roc_auc_score(labels, predicted["score"]), abs=1e-4)
    assert figures["aupr"] == pytest.approx(
        average_precision_score(labels, predicted["score"]), abs=1e-4
    )
    assert 0.95 < figures["auroc_interval"][0] <= figures["auroc"] <= figures["auroc_interval"][1]
    assert (abs(predicted["best_position"][:300].to_numpy() - starts - 4) <= 3).mean() > 0.9


def test_a_closed_pipe_is_no_error(demo, rng, tmp_path):
    write_fasta(tmp_path / "in.fa", random_strings(rng, 20))
    reader, writer = os.pipe()
    os.close(reader)
    command = [*PROGRAM, "predict", demo / "model.safetensors", tmp_path / "in.fa"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize(
    ("sent", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)]
)
def test_an_interrupt_or_a_kill_leaves_earlier_results(rng, tmp_path, sent, status):
    positives = write_fasta(tmp_path / "in.fa", random_strings(rng, 3000))
    ribolex.dataset(positives, output=tmp_path / "out")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    command = [*PROGRAM, "discover", positives, "-o", tmp_path / "out"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert "controls" in process.stderr.readline()
        process.send_signal(sent)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == status
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


def test_the_callers_pytorch_keeps_its_threads(demo_model):
    torch.set_num_threads(3)
    ribolex.predict(demo_model, ["ACGUUGCAUGCUAGCUA"])
    assert torch.get_num_threads() == 3
