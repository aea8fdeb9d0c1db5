import pytest
from hypothesis import given
from hypothesis import strategies as st

from ribolex.core.alphabet import RNA
from ribolex.core.errors import InputError
from ribolex.core.sequences import Sequences
from ribolex.io.fasta import format_fasta, read_fasta, stream_fasta
from ribolex.io.source import Source

RECORD = st.tuples(
    st.sampled_from(["", " a", "b gene=G", "chr1:100-130(-)"]),
    st.one_of(st.just("ACGUN\nacgtn" * 3), st.text("ACGU\n ", max_size=60)),
)


@given(
    st.lists(RECORD, min_size=1, max_size=5), st.integers(1, 40), st.sampled_from(["\n", "\r\n"])
)
def test_blocks_of_any_size_give_the_records_of_the_whole(tmp_path, records, block, newline):
    text = "\ufeff; a comment\n" + "\n".join(f">{name}\n{body}" for name, body in records)
    (path := tmp_path / "a.fa").write_text(text, newline=newline)
    streamed = Sequences.concatenate(list(stream_fasta(Source(path), RNA, block=block)))
    whole = read_fasta(path)
    assert format_fasta(streamed) == format_fasta(whole)
    assert streamed.loci.describe() == whole.loci.describe()


@pytest.mark.parametrize("block", range(1, 30))
def test_a_fault_is_blamed_on_its_line_wherever_a_block_ends(tmp_path, block):
    (path := tmp_path / "a.fa").write_text(">a\nACGU\n>b\nACGUACGU\nACGUACGU\nACGU>c\nACGU\n")
    with pytest.raises(InputError, match="line 6: '>' stands inside"):
        list(stream_fasta(Source(path), RNA, block=block))


def test_binary_data_in_a_header_is_refused(tmp_path):
    (path := tmp_path / "a.fa").write_bytes(b">(A\0\0 0.2\nACGU\n")
    with pytest.raises(InputError, match="not plain text"):
        list(stream_fasta(Source(path), RNA))
