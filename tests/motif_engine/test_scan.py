from itertools import product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ribolex.core.alphabet import PROTEIN, RNA
from ribolex.core.arrays import offsets_of
from ribolex.core.motif import Pwm
from ribolex.core.sequences import Sequences
from ribolex.motif_engine import scan
from ribolex.motif_engine.scan import MotifScanner, log_odds


def test_p_values_equal_those_of_enumerating_every_word(rng):
    background, motif = np.array([0.4, 0.1, 0.2, 0.3]), Pwm("m", rng.dirichlet(np.ones(4), 5))
    words = np.array(list(product(range(4), repeat=5)))
    scores = log_odds(motif.matrix, background)[np.arange(5), words].sum(axis=1)
    exact = (scores >= scores[:, None]) @ background[words].prod(axis=1)
    sequences = Sequences.pack(words.ravel(), offsets_of([5] * len(words)))
    hits = MotifScanner([motif], background, 0.2).scan(sequences)
    assert hits.records.tolist() == np.flatnonzero(exact <= 0.2).tolist()
    np.testing.assert_allclose(hits.p, exact[hits.records])
    plain = np.log2(0.99 * motif.matrix / background + 0.01)[np.arange(5), words].sum(axis=1)
    np.testing.assert_allclose(hits.bits, plain[hits.records], atol=0.025)


@given(
    alphabet=st.sampled_from([RNA, PROTEIN]),
    widths=st.lists(st.integers(1, 18), min_size=1, max_size=4),
    lengths=st.lists(st.integers(0, 150), max_size=5),
    max_p=st.sampled_from([0, 0.003, 0.1, 1]),
    seed=st.integers(0, 99),
)
def test_sites_equal_those_of_scoring_every_window(
    monkeypatch, alphabet, widths, lengths, max_p, seed
):
    monkeypatch.setattr(scan, "_CHUNK", 37)
    rng, size = np.random.default_rng(seed), alphabet.size
    background = np.full(size, 1 / size)
    motifs = [Pwm("m", rng.dirichlet(np.full(size, 0.4), width), alphabet) for width in widths]
    codes = np.where(rng.random(sum(lengths)) < 0.02, size, rng.integers(size, size=sum(lengths)))
    sequences = Sequences.pack(codes, offsets_of(lengths), alphabet)
    scanner = MotifScanner(motifs, background, max_p)
    matrices = [log_odds(motif.matrix, background) for motif in motifs]
    expected = [
        (record, start, index)
        for record, length in enumerate(lengths)
        for start in range(length)
        for index, matrix in enumerate(matrices)
        if len(word := sequences[record][start : start + len(matrix)]) == len(matrix)
        and word.max() < size
        and matrix[np.arange(len(word)), word].sum() >= scanner.thresholds[index]
    ]
    assert list(zip(*scanner.scan(sequences)[:3], strict=True)) == expected
