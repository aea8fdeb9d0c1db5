from itertools import pairwise, product

import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM

from ribolex.core.arrays import offsets_of
from ribolex.core.sequences import Sequences
from ribolex.core.threads import limit_threads
from ribolex.models.hmm.decoder import Decoder, Symbols
from ribolex.models.hmm.topology import Background, normalised, read_symbols


def random_hmm(rng, states, letters, density):
    kept = (rng.random((states, states)) < density) | np.roll(np.eye(states, dtype=bool), 1, axis=1)
    transitions = normalised(rng.random((states, states)) * kept)
    return rng.dirichlet(np.ones(states)), transitions, rng.dirichlet(np.ones(letters), states)


def text_of(rows):
    return Symbols(np.concatenate(rows).astype(np.uint8), offsets_of([len(row) for row in rows]))


def peer_of(hmm):
    peer = CategoricalHMM(len(hmm[0]), n_iter=1, init_params="")
    peer.startprob_, peer.transmat_, peer.emissionprob_ = (part.copy() for part in hmm)
    return peer


@pytest.mark.parametrize(("states", "letters", "density"), [(3, 4, 1), (11, 20, 1), (30, 4, 0.1)])
def test_everything_agrees_with_hmmlearn(rng, states, letters, density):
    hmm = random_hmm(rng, states, letters, density)
    rows = [rng.integers(letters, size=length) for length in rng.integers(1, 70, 150)]
    text, decoder, peer = text_of(rows), Decoder(*hmm), peer_of(hmm)
    data = text.symbols[:, None].astype(int), text.lengths

    expected = [peer.score(row[:, None]) for row in rows]
    np.testing.assert_allclose(decoder.log_likelihoods(text), expected, atol=1e-4)
    np.testing.assert_allclose(decoder.posteriors(text), peer.predict_proba(*data), atol=1e-5)
    path = decoder.viterbi(text)
    inner = np.delete(np.arange(len(path)), text.offsets[:-1])
    steps = (hmm[0][path[text.offsets[:-1]]], hmm[1][path[inner - 1], path[inner]])
    reached = np.log(np.concatenate([*steps, hmm[2][path, text.symbols]])).sum()
    assert reached == pytest.approx(peer.decode(*data)[0], abs=1e-3)

    peer.fit(*data)
    stepped = (peer.startprob_, peer.transmat_, peer.emissionprob_)
    for counts, wanted in zip(decoder.counts(text)[1:], stepped, strict=True):
        np.testing.assert_allclose(normalised(counts), wanted, atol=1e-5)


def test_everything_agrees_with_enumerating_every_path(rng):
    initial, transitions, emissions = random_hmm(rng, 3, 4, 0.6)
    table, row = np.column_stack([emissions, np.ones(3)]), np.array([2, 0, 4, 3, 3, 1])
    paths = np.array(list(product(range(3), repeat=len(row))))
    chances = initial[paths[:, 0]] * table[paths, row].prod(axis=1)
    chances *= transitions[paths[:, :-1], paths[:, 1:]].prod(axis=1)
    posteriors, passed = np.zeros((len(row), 3)), np.zeros((3, 3))
    for path, share in zip(paths, chances / chances.sum(), strict=True):
        posteriors[np.arange(len(row)), path] += share
        for step in pairwise(path):
            passed[step] += share

    decoder, text = Decoder(initial, transitions, table), text_of([row])
    counts = decoder.counts(text)
    assert counts.log_likelihood == pytest.approx(np.log(chances.sum()), abs=1e-5)
    np.testing.assert_allclose(decoder.posteriors(text), posteriors, atol=1e-6)
    np.testing.assert_allclose(counts.initial, posteriors[0], atol=1e-6)
    np.testing.assert_allclose(counts.transitions, passed, atol=1e-6)
    np.testing.assert_allclose(counts.emissions, posteriors.T @ np.eye(5)[row], atol=1e-6)
    assert decoder.viterbi(text).tolist() == paths[chances.argmax()].tolist()


def test_a_long_sequence_and_an_unused_state_do_not_underflow(rng):
    initial, transitions, emissions = random_hmm(rng, 4, 20, 1)
    initial[3] = transitions[:, 3] = 0
    hmm = normalised(initial), normalised(transitions), emissions
    row = rng.integers(20, size=200_000)
    counts = Decoder(*hmm).counts(text_of([row]))
    assert counts.log_likelihood == pytest.approx(peer_of(hmm).score(row[:, None]), rel=1e-6)
    assert counts.emissions.sum() == pytest.approx(len(row), rel=1e-2)
    assert counts.emissions[3].sum() < 1e-9


def test_results_depend_on_neither_the_other_sequences_nor_the_threads(rng):
    decoder = Decoder(*random_hmm(rng, 9, 4, 0.7))
    rows = [rng.integers(4, size=length) for length in rng.integers(0, 50, 300)]
    alone = [decoder.log_likelihoods(text_of([row]))[0] for row in rows]
    assert decoder.log_likelihoods(text_of(rows)).tolist() == alone
    with limit_threads(1):
        serial = decoder.counts(text_of(rows))
    with limit_threads(3):
        assert np.array_equal(decoder.counts(text_of(rows)).transitions, serial.transitions)


def test_the_background_reads_context_within_records_only():
    background = Background.fit(Sequences.from_strings(["AAC" * 3000]))
    text = read_symbols(Sequences.from_strings(["CAAC", "", "AA", "CNA"]))
    chances = np.exp(background.log_probabilities(text))
    np.testing.assert_allclose(chances, [1 / 3, 1, 1, 1, 2 / 3, 1 / 2, 1 / 3, 1, 2 / 3], atol=0.01)
