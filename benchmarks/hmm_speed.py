"""One Baum-Welch iteration beside hmmlearn's, on one thread.

python benchmarks/hmm_speed.py [SEQUENCES]
"""

import logging
import sys

import numpy as np
from harness import call, print_machine, print_table
from hmmlearn.hmm import CategoricalHMM
from threadpoolctl import threadpool_limits

from ribolex.core.threads import limit_threads
from ribolex.models.hmm.decoder import Decoder, Symbols
from ribolex.models.hmm.topology import normalised

LENGTH = 100
CASES = ((20, 20, 10), (60, 3, 40))
"""States, transitions a state, and how many times as fast as hmmlearn we mean to be."""


def compare(sequences, letters, states, fan_out, target):
    rng = np.random.default_rng(0)
    symbols = rng.integers(letters, size=sequences * LENGTH, dtype=np.uint8)
    initial, emissions = np.full(states, 1 / states), rng.dirichlet(np.ones(letters), states)
    transitions = np.zeros((states, states))
    for state, row in enumerate(transitions):
        hops = [1, *rng.choice([0, *range(2, states)], fan_out - 1, replace=False)]
        row[(state + np.array(hops)) % states] = rng.dirichlet(np.ones(fan_out))
    results = {}

    def ours():
        text = Symbols(symbols, np.arange(sequences + 1) * LENGTH)
        _, *counts = Decoder(initial, transitions, emissions).counts(text)
        results["ours"] = [normalised(each) for each in counts]

    def theirs():
        peer = CategoricalHMM(states, n_iter=1, init_params="", implementation="scaling")
        peer.startprob_, peer.transmat_, peer.emissionprob_ = initial, transitions, emissions
        peer.fit(symbols[:, None].astype(int), [LENGTH] * sequences)
        results["theirs"] = [peer.startprob_, peer.transmat_, peer.emissionprob_]

    mine, peer = call(ours, 7).cpu, call(theirs, 3).cpu
    apart = max(np.abs(a - b).max() for a, b in zip(*results.values(), strict=True))
    return letters, states, fan_out, 1000 * mine, 1000 * peer, peer / mine, target, f"{apart:.0e}"


if __name__ == "__main__":
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    sequences = int(sys.argv[1]) if sys.argv[1:] else 2000
    print_machine()
    columns = ("Letters", "States", "Transitions a state", "ribolex, ms", "hmmlearn, ms")
    with limit_threads(1), threadpool_limits(1):
        rows = (compare(sequences, letters, *case) for letters in (4, 20) for case in CASES)
        print_table((*columns, "Ratio", "Target", "Largest difference"), rows)
