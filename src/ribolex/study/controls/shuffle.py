"""Shuffled controls: the same dinucleotides for RNA, the same residues for protein."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import PROTEIN, RNA
from ribolex.core.arrays import Codes, Ints, owners
from ribolex.core.jit import kernel
from ribolex.core.records import Records
from ribolex.core.sequences import Sequences
from ribolex.core.study import Control, Study
from ribolex.core.threads import chunks, thread_map
from ribolex.options.study import ControlSettings
from ribolex.study.controls.draws import counters, random_below
from ribolex.study.controls.twins import describe_twins, known_stretches, twin_study

ALPHABETS = (RNA, PROTEIN)
CONTROL = Control("shuffle", "shuffled sequence", made_up=True)


def make_controls(positives: Records, settings: ControlSettings, *, rng: Generator) -> Study:
    real = positives.sequences
    twins = shuffle(real, rng=rng)
    kept = "dinucleotide" if real.alphabet == RNA else "amino acid"
    words = f"Each control is one positive, shuffled so as to keep its count of every {kept}."
    return twin_study(positives, twins, CONTROL, describe_twins(real, twins, words))


def shuffle(sequences: Sequences, *, rng: Generator) -> Sequences:
    """Draw uniformly from the orders that keep a record's dinucleotides, or a protein's residues.

    Unknown letters stay in place, and in RNA each stretch between them is shuffled on its own.
    """
    codes = sequences.codes.copy()
    if sequences.alphabet == RNA:
        starts, ends = known_stretches(sequences)
        seeds = counters(len(starts), rng)

        def run(chunk: slice) -> None:
            work = np.zeros((4, 5), np.int64), np.zeros(4, np.int64)
            _shuffle_stretches(codes, starts[chunk], ends[chunk], seeds[chunk], *work)

        thread_map(run, chunks(len(starts), 8192))
    else:
        known = np.flatnonzero(codes < sequences.alphabet.size)
        order = np.argsort(owners(sequences.offsets)[known] + rng.random(len(known)) / 2)
        codes[known] = codes[known[order]]
    return replace(sequences, codes=codes)


@kernel
def _shuffle_stretches(
    codes: Codes, starts: Ints, ends: Ints, seeds: Ints, edges: Ints, exits: Ints
) -> None:
    """A uniform Eulerian path through each stretch's graph of dinucleotides (Kandel et al.).

    `edges[a, b]` counts the unused steps from letter a to b, and `edges[a, 4]` is their sum.
    `exits[a]` is the step that leaves a for the last time. Those steps must form a tree toward
    the last letter, which Wilson's loop-erased walk draws with the right probability.
    """
    for stretch in range(len(starts)):
        start, end, counter = starts[stretch], ends[stretch], seeds[stretch]
        for position in range(start, end - 1):
            edges[codes[position], codes[position + 1]] += 1
            edges[codes[position], 4] += 1
        in_tree = 1 << codes[end - 1]
        for first in range(4):
            letter = first
            while edges[first, 4] and not in_tree >> letter & 1:
                counter += 1
                exits[letter] = _draw_step(edges, letter, counter)
                letter = exits[letter]
            letter = first
            while edges[first, 4] and not in_tree >> letter & 1:
                in_tree |= 1 << letter
                edges[letter, exits[letter]] -= 1
                letter = exits[letter]
        for letter in range(4):
            edges[letter, 4] -= edges[letter, 4] > 0 and letter != codes[end - 1]
        letter = int(codes[start])
        for position in range(start + 1, end):
            step = exits[letter]
            if edges[letter, 4]:
                step = _draw_step(edges, letter, counter + position - start)
                edges[letter, step] -= 1
                edges[letter, 4] -= 1
            codes[position] = letter = step


@kernel
def _draw_step(edges: Ints, letter: int, counter: int) -> int:
    rank = random_below(counter, edges[letter, 4])
    step = passed = 0
    for candidate in range(3):
        passed += edges[letter, candidate]
        step += rank >= passed
    return step
