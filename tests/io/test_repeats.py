"""The same repeats, in each of their formats, give the same families."""

import pytest

import ribolex
from ribolex import InputError
from ribolex.io.repeats import read_repeats
from ribolex.io.source import Source

REPEATS = [
    (1000, 1300, "+", "AluSx", "SINE", "Alu", "Alu"),
    (2000, 2900, "-", "L1MA4", "LINE", "L1", "L1"),
    (3000, 3040, "+", "(TG)n", "Simple_repeat", "Simple_repeat", "simple repeat"),
    (4000, 4300, "-", "MLT1A", "LTR", "ERVL-MaLR", "ERVL-MaLR"),
]
RMSK = "585\t900\t125\t10\t5\tchr1\t{0}\t{1}\t-99\t{2}\t{3}\t{4}\t{5}\t1\t300\t-12\t1"
LAYOUTS = {
    "BED": ("", "chr1\t{0}\t{1}\t{3}\t900\t{2}"),
    "BED with families": ("", "chr1\t{0}\t{1}\t{3}#{4}/{5}\t900\t{2}"),
    "out": (
        "   SW  perc perc perc  query  position in query  matching repeat  position in repeat\n"
        "score  div. del. ins.  sequence  begin end (left) "
        "repeat class/family begin end (left) ID\n\n",
        "{score:5} 12.5  1.0  0.5  chr1  {first} {1} (99) {c} {3} {4}/{5}  (12) 300 1  7{star}",
    ),
    "GFF2": (
        "##gff-version 2\n",
        'chr1\tRepeatMasker\tsimilarity\t{first}\t{1}\t12.5\t{2}\t.\tTarget "Motif:{3}" 1 300',
    ),
    "GFF3": ("", "chr1\tRM\tdispersed_repeat\t{first}\t{1}\t9\t{2}\t.\tID=1;Target={3} 1 300"),
    "GTF": ("", 'chr1\trmsk\texon\t{first}\t{1}\t9\t{2}\t.\tgene_id "{3}"; family_id "{5}";'),
    "rmsk": ("", RMSK),
    "some fields of rmsk": (
        "#genoName\tgenoStart\tgenoEnd\tstrand\trepName\trepClass\trepFamily\n",
        "chr1\t{0}\t{1}\t{2}\t{3}\t{4}\t{5}",
    ),
}


def written(layout):
    text, form = LAYOUTS[layout]
    for i, row in enumerate(REPEATS):
        more = {"first": row[0] + 1, "c": row[2].replace("-", "C"), "star": " *" * (i % 2)}
        text += form.format(*row, **more, score=30**i) + "\n"
    return text


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_repeats(layout):
    _, loci, table = read_repeats(Source("repeats", written(layout).encode()))
    assert [*zip(loci.starts, loci.ends, strict=True)] == [row[:2] for row in REPEATS]
    assert table["strand"].to_list() == [1, -1, 1, -1]
    assert table["family"].to_list() == [row[-1] for row in REPEATS]


@pytest.mark.parametrize(
    "text", ['1\tx\texon\t5\t9\t.\t+\t.\tgene_id "g";', "a\tb\tc\n1\tx\ty", ">1\nACGUACGU"]
)
def test_other_files_are_refused_before_any_work(text, monkeypatch):
    monkeypatch.setattr("ribolex.api.discover.make_study", None)
    with pytest.raises(InputError, match="repeat") as caught:
        ribolex.discover(["ACGU"], repeats=Source("given", text.encode()), atlas="none")
    assert "--columns" not in str(caught.value)
