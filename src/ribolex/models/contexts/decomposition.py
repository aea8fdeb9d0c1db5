"""Algorithm 1: a sequence is a bag of contexts, each a target k-mer between two flanks.

Each k-mer is coded once. A context is a place in that array of tokens, and its slots are fixed
offsets from there, so only the contexts of one batch are ever gathered.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Bools, Codes, Ints, offsets_of, spans
from ribolex.core.kmers import kmer_codes
from ribolex.core.sequences import Sequences
from ribolex.options.models import ContextsSettings

PADDING = 0
"""The token of a k-mer that crosses an end of its record, or holds an unknown letter."""
NEAR = 3
"""A word is near the letters that lie this close to its middle."""


@dataclass(frozen=True)
class Syntax:
    """The form of a context. Flanks are tiled outward from the target."""

    target_size: int
    target_stride: int
    target_gap: int
    flank_size: int
    flank_stride: int
    flank_span: int

    @classmethod
    def of(cls, settings: ContextsSettings) -> Self:
        return cls(*(getattr(settings, field.name) for field in fields(cls)))

    @property
    def width(self) -> int:
        """Letters from the target's first to its last, the gap included."""
        return self.target_size + self.target_gap

    @property
    def flank_length(self) -> int:
        return self.flank_size + (self.flank_span - 1) * self.flank_stride if self.flank_span else 0

    @property
    def length(self) -> int:
        return self.width + 2 * self.flank_length

    @property
    def reach(self) -> int:
        """Letters on each side of a position that its context, or a word near it, can cover."""
        return self.width // 2 + max(self.flank_length, NEAR + self.flank_size // 2)

    @property
    def slot_count(self) -> int:
        return 2 * self.flank_span + 1

    @property
    def slot_starts(self) -> Ints:
        """Where each k-mer starts, relative to the target, from left to right."""
        outward = np.arange(self.flank_span) * self.flank_stride
        return np.concatenate([-self.flank_size - outward[::-1], [0], self.width + outward])

    @property
    def forms(self) -> list[tuple[int, int]]:
        """The size and gap of each kind of word: the target's, then the flanks' if they differ."""
        target, flank = (self.target_size, self.target_gap), (self.flank_size, 0)
        return [target, flank] if self.flank_span and flank != target else [target]

    @property
    def first_tokens(self) -> Ints:
        """The first token of each kind of word, and then the number of tokens."""
        return PADDING + 1 + offsets_of([4**size for size, _ in self.forms])

    @property
    def vocabulary(self) -> int:
        return int(self.first_tokens[-1])

    @property
    def slot_forms(self) -> Ints:
        """Which of `forms` each slot holds."""
        return np.where(self.slot_starts == 0, 0, len(self.forms) - 1)


@dataclass(frozen=True, eq=False)
class Bags:
    """The contexts of many records, numbered bag after bag."""

    syntax: Syntax
    tokens: Ints
    """Form × place: the word that starts there. Padding lies between the records."""
    origins: Ints
    """The place of each bag's first target."""
    counts: Ints
    """Contexts in each bag."""

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def offsets(self) -> Ints:
        return offsets_of(self.counts)

    @property
    def context_count(self) -> int:
        return int(self.offsets[-1])

    def take(self, indices: Ints | Bools) -> Self:
        """Some of the bags, on the same tokens."""
        return replace(self, origins=self.origins[indices], counts=self.counts[indices])

    def locate(self, contexts: Ints) -> tuple[Ints, Ints]:
        """Each context's bag, and where in the record its target starts."""
        bags = np.searchsorted(self.offsets, contexts, side="right") - 1
        return bags, (contexts - self.offsets[bags]) * self.syntax.target_stride

    def places(self, contexts: Ints) -> Ints:
        """Where in `tokens` each context's target is."""
        bags, starts = self.locate(contexts)
        return np.asarray(self.origins[bags] + starts)

    def gather(self, contexts: Ints) -> Ints:
        """Context × slot: the tokens of the contexts with these numbers."""
        return self.tokens.take(self.places(contexts)[:, None] + self._slots)

    def words(self, bags: Ints) -> tuple[Ints, Ints]:
        """The words at the chosen bags' targets, without padding, and each bag's offset in them."""
        counts = self.counts[bags]
        steps = spans(np.zeros_like(counts), counts) * self.syntax.target_stride
        tokens = self.tokens[:, np.repeat(self.origins[bags], counts) + steps].T.ravel()
        known = np.flatnonzero(tokens != PADDING)
        return tokens[known], np.searchsorted(known, offsets_of(counts) * len(self.tokens))

    @cached_property
    def _slots(self) -> Ints:
        return self.syntax.slot_forms * int(self.tokens.shape[1]) + self.syntax.slot_starts


def decompose(sequences: Sequences, syntax: Syntax) -> Bags:
    """A context for each target that lies wholly within its record."""
    tokens, origins = _tokenize(sequences, syntax)
    counts = np.maximum((sequences.lengths - syntax.width) // syntax.target_stride + 1, 0)
    return Bags(syntax, tokens, origins, counts)


def around_letters(sequences: Sequences, syntax: Syntax) -> Bags:
    """A context centred on each letter, whatever the target's stride."""
    tokens, origins = _tokenize(sequences, syntax)
    unit = replace(syntax, target_stride=1)
    return Bags(unit, tokens, origins - syntax.width // 2, sequences.lengths)


def around_rings(sequences: Sequences, syntax: Syntax) -> Bags:
    """A context centred on each letter of records whose ends are joined.

    Every word then stands once in every slot, wherever in the record it lies.
    """
    lengths, margin = sequences.lengths, syntax.reach
    extended = lengths + 2 * margin
    turns = spans(np.full(len(lengths), -margin), extended) % np.repeat(lengths, extended)
    codes = sequences.codes[turns + np.repeat(sequences.offsets[:-1], extended)]
    bags = around_letters(Sequences.pack(codes, offsets_of(extended)), syntax)
    return replace(bags, origins=bags.origins + margin, counts=lengths)


def _tokenize(sequences: Sequences, syntax: Syntax) -> tuple[Ints, Ints]:
    """The tokens of records set apart by unknown letters, and the place of each first letter."""
    runs = np.full(2 * len(sequences) + 1, syntax.reach + syntax.width)
    runs[1::2] = sequences.lengths
    letters = np.full(runs.sum(), RNA.size, np.uint8)
    letters[np.repeat(np.arange(len(runs)) % 2 == 1, runs)] = sequences.codes
    tokens = np.full((len(syntax.forms), len(letters)), PADDING, np.uint16)
    for row, (size, gap), first in zip(tokens, syntax.forms, syntax.first_tokens, strict=False):
        words = _words(letters, size, gap)
        np.add(words, int(first), out=row, where=words < 4**size, casting="unsafe")
    return tokens, offsets_of(runs)[1:-1:2]


def _words(letters: Codes, size: int, gap: int) -> Ints:
    """The word at each letter, with `gap` letters skipped mid-word; `4**size` or more if none."""
    whole = Sequences.pack(letters, offsets_of([len(letters)]))
    if not gap:
        return kmer_codes(whole, size)
    tail = size // 2
    tails = np.roll(kmer_codes(whole, tail), -(size - tail + gap))
    tails[tails == 4**tail] = 4**size
    return (kmer_codes(whole, size - tail) << 2 * tail) + tails
