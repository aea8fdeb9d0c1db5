import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st
from word_model import random_dna, word_predictor

from ribolex.core.motif import Pwm
from ribolex.core.sequences import Sequences
from ribolex.inference.scanning import ModelScan, MotifScan

LENGTHS = st.lists(st.integers(0, 200), min_size=1, max_size=4)


def sequences_of(rng, lengths):
    return Sequences.from_strings(random_dna(rng, n).replace("AAA", "ANA") for n in lengths)


@given(LENGTHS, st.integers(1, 60), st.integers(0, 99))
def test_a_model_scanned_in_pieces_gives_the_sites_of_the_whole(lengths, core, seed):
    sequences, predictor = sequences_of(np.random.default_rng(seed), lengths), word_predictor()
    found = pl.concat(ModelScan(predictor, 1000, core=core).tables(sequences, blocks=False))
    assert found.drop("peak").rows() == predictor.sites(sequences, 1000).bed(sequences).rows()


@given(LENGTHS, st.integers(1, 60), st.integers(0, 99))
def test_motifs_scanned_in_pieces_give_the_sites_of_the_whole(lengths, core, seed):
    rng = np.random.default_rng(seed)
    sequences = sequences_of(rng, lengths)
    motifs = [Pwm(f"w{width}", rng.dirichlet(np.ones(4), width)) for width in (3, 11)]
    scan = MotifScan(motifs, np.full(4, 0.25), 100, core=core)
    hits, found = scan.scanner.scan(sequences), pl.concat(scan.tables(sequences, blocks=False))
    expected = zip(sequences.names[hits.records], hits.starts, hits.p, strict=True)
    assert found.select("chrom", "start", "p").rows() == list(expected)


def test_of_close_peaks_from_different_transcripts_only_the_best_stands():
    rows = [("+", 10, 1.0), ("+", 10, 1.0), ("+", 17, 2.0), ("-", 17, 0.5), ("+", 25, 0.1)]
    table = pl.DataFrame(rows, ["strand", "peak", "score"], orient="row")
    assert sorted(ModelScan.distinct(table).rows()) == sorted(rows[2:])
