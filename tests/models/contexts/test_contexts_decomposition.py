"""The fast Algorithm 1 against a plain one, and the networks against plain ones."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from planted import random_strings
from torch.nn import functional

from ribolex.core.kmers import kmer_text
from ribolex.core.sequences import Sequences
from ribolex.models.contexts import networks
from ribolex.models.contexts.decomposition import (
    PADDING,
    Syntax,
    around_letters,
    decompose,
)
from ribolex.models.contexts.networks import (
    dropout_mask,
    layered_loss,
    loss_of,
    new_network,
    sum_rows,
)
from ribolex.models.contexts.scorer import Design, bag_logits
from ribolex.options.models import ARCHITECTURES

PAPER = Syntax(5, 1, 0, 5, 5, 5)
CPU = torch.device("cpu")

syntaxes = st.builds(
    Syntax,
    target_size=st.integers(1, 7),
    target_stride=st.integers(1, 6),
    target_gap=st.sampled_from([0, 0, 1, 3, 30]),
    flank_size=st.integers(1, 7),
    flank_stride=st.integers(1, 8),
    flank_span=st.integers(0, 5),
).filter(lambda syntax: syntax.target_size > 1 or not syntax.target_gap)
records = st.lists(
    st.text("ACGU", max_size=12) | st.text("ACGUACGUACGUN", min_size=30, max_size=70), max_size=4
)


def plain_context(string, start, syntax):
    """The words of the context whose target starts at `start`, with None for padding."""

    def word(places):
        letters = "".join(string[i] if 0 <= i < len(string) else "N" for i in places)
        return None if "N" in letters else letters

    size, gap, k = syntax.target_size, syntax.target_gap, syntax.flank_size
    target = [start + i + (gap if i >= (size + 1) // 2 else 0) for i in range(size)]
    steps = [i * syntax.flank_stride for i in range(syntax.flank_span)]
    left = [word(range(start - step - k, start - step)) for step in reversed(steps)]
    right = [word(range(target[-1] + 1 + step, target[-1] + 1 + step + k)) for step in steps]
    return [*left, word(target), *right]


def plain_algorithm_1(strings, syntax):
    width = syntax.target_size + syntax.target_gap
    return [
        [plain_context(s, j, syntax) for j in range(0, len(s) - width + 1, syntax.target_stride)]
        for s in strings
    ]


def spelled(bags):
    """The fast contexts as nested lists of words."""
    syntax = bags.syntax

    def word(token, form):
        size = syntax.forms[form][0]
        return None if token == PADDING else kmer_text(token - syntax.first_tokens[form], size)

    rows = bags.gather(np.arange(bags.context_count)).tolist()
    contexts = [list(map(word, row, syntax.slot_forms)) for row in rows]
    return [contexts[a:b] for a, b in zip(bags.offsets, bags.offsets[1:], strict=False)]


@given(records, syntaxes)
def test_decomposition_agrees_with_the_plain_algorithm(strings, syntax):
    bags = decompose(Sequences.from_strings(strings), syntax)
    assert spelled(bags) == plain_algorithm_1(strings, syntax)


@given(records, syntaxes)
def test_each_letter_gets_the_context_centred_on_it(strings, syntax):
    expected = [
        [plain_context(s, i - syntax.width // 2, syntax) for i in range(len(s))] for s in strings
    ]
    assert spelled(around_letters(Sequences.from_strings(strings), syntax)) == expected


def test_the_papers_window_has_97_contexts_of_11_words(rng):
    (string,) = random_strings(rng, 1)
    (contexts,) = spelled(decompose(Sequences.from_strings([string]), PAPER))
    assert len(contexts) == 97
    assert contexts[0][:6] == [None] * 5 + [string[:5]]
    assert "".join(contexts[40]) == string[15:70]


def random_network(architecture, syntax, rng):
    network = new_network(Design(architecture, 6, 10, 1, 1), syntax, rng=rng, device=CPU)
    with torch.no_grad():
        for weights in network.parameters():
            weights.copy_(torch.from_numpy(rng.normal(0, 0.3, weights.shape)))
    return network.eval()


def plain_head(network, sums):
    hidden = torch.relu(sums + network.bias)
    return functional.linear(hidden, network.output.weight, network.output.bias).item()


def plain_logit(network, tokens):
    """One materialised context through PyTorch's own layers, as in the paper's Figure S1."""
    architecture, table = network.design.architecture, network.table
    if architecture == "nn-bow":
        return plain_head(network, torch.bincount(tokens, minlength=len(table)).float() @ table)
    features = functional.embedding(tokens, table)
    if architecture != "nn-embed":
        filters = network.body[0].filters
        kernels = filters.weight.view(32, 4, -1).transpose(1, 2)
        responses = functional.conv1d(features.T, kernels, filters.bias)
        features = functional.max_pool1d(responses.relu(), 2).T
    if architecture.startswith("cnn-"):
        _, state = network.body[1].layer(features)
        features = state if architecture == "cnn-gru" else state[0]
    return plain_head(network, network.body[-1].weight @ features.flatten())


def tokens_of(words):
    base_4 = str.maketrans("ACGU", "0123")
    return torch.tensor([1 + int(word.translate(base_4), 4) if word else 0 for word in words])


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_scores_agree_with_materialised_contexts_one_by_one(architecture, rng):
    strings = [*random_strings(rng, 1, 70), "ACGUA", "ACGUACNNGUUUACG"]
    network = random_network(architecture, PAPER, rng)
    with torch.no_grad():
        expected = [
            np.array([plain_logit(network, tokens_of(context)) for context in bag])
            for bag in plain_algorithm_1(strings, PAPER)
        ]
    network.scorer().check(PAPER)
    bags = decompose(Sequences.from_strings(strings), PAPER)
    logits = network.scorer().context_logits(bags)
    assert logits == pytest.approx(np.concatenate(expected), abs=1e-4)
    means = np.array([np.mean(1 / (1 + np.exp(-bag))) for bag in expected])
    collective = bag_logits(logits, bags.offsets, "collective")
    assert collective == pytest.approx(np.log(means / (1 - means)), abs=1e-4)
    standard = bag_logits(logits, bags.offsets, "standard")
    assert standard == pytest.approx([max(bag) for bag in expected], abs=1e-4)


def test_the_baseline_scores_a_sequence_on_its_word_counts(rng):
    strings = [*random_strings(rng, 2, 40), "ACGUACNNGUUUACG", "NNNNNN"]
    network = random_network("nn-bow", PAPER, rng)
    expected = []
    for string in strings:
        words = [string[i : i + 5] for i in range(len(string) - 4)]
        known = tokens_of([word for word in words if "N" not in word]).long()
        expected.append(plain_logit(network, known))
    found = network.scorer().sequence_logits(decompose(Sequences.from_strings(strings), PAPER))
    assert found == pytest.approx(expected, abs=1e-4)


def test_the_gradient_of_summed_rows_is_pytorchs(rng):
    table = torch.tensor(rng.normal(size=(7, 5)), dtype=torch.float32, requires_grad=True)
    tokens, offsets = torch.from_numpy(rng.integers(7, size=20)), torch.tensor([0, 4, 4, 5, 20])
    theirs = functional.embedding_bag(tokens, table, offsets[:-1], mode="sum")
    (expected,) = torch.autograd.grad(theirs.square().sum(), table)
    (found,) = torch.autograd.grad(sum_rows(table, tokens, offsets).square().sum(), table)
    assert torch.allclose(found, expected, atol=1e-5)


def test_the_fused_loss_and_its_gradient_are_pytorchs(rng):
    network = random_network("nn-embed", PAPER, rng)
    tokens, labels = torch.from_numpy(rng.integers(1025, size=(300, 11))), rng.random(300) < 0.3
    kept = dropout_mask(300, 10, rng)
    assert kept.mean() == pytest.approx(0.5, abs=0.03)
    fused, layered = (
        loss(network, network(tokens, rng), labels, kept) for loss in (loss_of, layered_loss)
    )
    assert fused.item() == pytest.approx(layered.item(), rel=1e-5)
    gradients = (torch.autograd.grad(3 * loss, network.parameters()) for loss in (fused, layered))
    assert all(torch.allclose(a, b, atol=1e-5) for a, b in zip(*gradients, strict=True))


@pytest.mark.parametrize("architecture", ["cnn-lstm", "cnn-bilstm", "cnn-gru"])
def test_recurrent_dropout_is_all_that_training_changes(architecture, rng, monkeypatch):
    network = random_network(architecture, PAPER, rng)
    tokens = torch.from_numpy(rng.integers(1025, size=(20, 11)))
    for rates in ((0.1, 0), (0, 0.5), (0, 0)):
        monkeypatch.setattr(networks, "INPUT_DROPOUT", rates[0])
        monkeypatch.setattr(networks, "RECURRENT_DROPOUT", rates[1])
        trained = [plain_head(network, sums) for sums in network(tokens, rng)]
        scored = network.scorer().logits(len(tokens), tokens.numpy().__getitem__)
        assert np.allclose(trained, scored, atol=1e-4) == (not any(rates))
