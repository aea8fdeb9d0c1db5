import polars as pl
import pytest

from ribolex.core.errors import InputError
from ribolex.io.sample_sheet import Sample, read_sample_sheet
from ribolex.io.source import as_source

SHEET = (
    "sample\tcondition\tcrosslinks\tinput\n"
    "a\twt\ta.bed\tin.bed\n"
    "b\tkd\tb_plus.bw, b_minus.bw\tin.bed\n"
)


@pytest.fixture
def read(tmp_path):
    for name in ("a.bed", "b_plus.bw", "b_minus.bw", "in.bed"):
        (tmp_path / name).touch()

    def read(text):
        (tmp_path / "sheet.txt").write_text(text)
        return read_sample_sheet(tmp_path / "sheet.txt")

    return read


@pytest.mark.parametrize(
    "text",
    [
        SHEET,
        "\ufeffMy libraries\n" + SHEET.replace("sample", "Sample ID").replace("\n", "\r\n\r\n"),
        SHEET.replace("b_plus.bw, b_minus.bw", '"b_plus.bw,b_minus.bw"').replace("\t", ","),
    ],
    ids=["clean", "titled, from Windows", "commas"],
)
def test_paths_lie_beside_the_sheet(read, tmp_path, text):
    shared, strands = [tmp_path / "in.bed"], [tmp_path / "b_plus.bw", tmp_path / "b_minus.bw"]
    assert read(text) == [
        Sample("a", "wt", [tmp_path / "a.bed"], shared, None),
        Sample("b", "kd", strands, shared, None),
    ]


def test_a_frame_has_its_paths_in_the_working_folder(read, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pl.DataFrame({"batch": 1, "crosslinks": "a.bed", "condition": "wt", "sample": "a"})
    samples = read_sample_sheet(as_source(frame, "samples"))
    assert samples == [Sample("a", "wt", [tmp_path / "a.bed"], [], "1")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SHEET.replace("b_minus", "typo"), r"line 3: there is no file .*typo\.bw"),
        (SHEET.replace("a.bed\tin", "a.bed\tout"), r"line 2: there is no file .*out\.bed"),
        (SHEET.replace("b\tkd", "A\tkd"), "line 3: line 2 has the sample 'A' already"),
        (SHEET + "c\tkd\t./a.bed\t\n", "line 4: line 2 has the file a.bed already"),
        (SHEET.replace("kd", "WT"), "'wt' and 'WT' differ only in letter case"),
        (SHEET.replace("kd", ""), "line 3: the cell for the condition is empty"),
        (SHEET.replace("input", "batch").removesuffix("in.bed\n"), "line 3: .* batch is empty"),
        (SHEET.replace("condition", "colour"), "has no column 'condition'"),
        (SHEET.replace("input", "Sample name"), "'sample' and 'Sample name' may each hold"),
        (SHEET.splitlines()[0], "and rows under them"),
        (SHEET.replace("\t", ","), "line 3: .*quote any cell"),
    ],
)
def test_a_faulty_sheet_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)
