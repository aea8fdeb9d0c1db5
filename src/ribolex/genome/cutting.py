"""Cutting many short stretches out of a genome as it streams by."""

import numpy as np

from ribolex.core.alphabet import COMPLEMENT, INVALID, RNA
from ribolex.core.arrays import spans
from ribolex.core.axis import Axis, chromosome_of, lay, on_minus, positions
from ribolex.core.intervals import Intervals
from ribolex.core.threads import chunks
from ribolex.io.genome import Piece

_LETTERS_AT_ONCE = 1 << 20
_COMPLEMENT = np.append(COMPLEMENT, np.full(256 - len(COMPLEMENT), INVALID, np.uint8))


class Cutter:
    """Fills `codes` with the letters of `blocks`, end to end and each 5′ to 3′."""

    def __init__(self, axis: Axis, blocks: Intervals) -> None:
        self.codes = np.full(blocks.passed[-1], RNA.size, np.uint8)
        forward = lay(chromosome_of(blocks.starts), False, *positions(blocks).sides)
        order = np.argsort(forward.starts)
        self._axis, self._forward = axis, forward[order]
        self._minus, self._targets = on_minus(blocks.starts)[order], blocks.passed[order]
        self._longest = int(blocks.lengths.max(initial=1))

    def take_from(self, piece: Piece) -> bool:
        """Copy what the piece holds, and tell whether there was anything."""
        if (number := self._axis.number(piece.name)) < 0:
            return False
        start, end = lay(np.array(number), False, np.array(piece.start), np.array(piece.end)).sides
        first, last = np.searchsorted(self._forward.starts, [start - self._longest, end])
        for chunk in chunks(last - first, _LETTERS_AT_ONCE // self._longest + 1):
            near = np.arange(first + chunk.start, first + chunk.stop)
            for minus in (False, True):
                chosen = near[self._minus[near] == minus]
                blocks = self._forward[chosen]
                low, high = (np.clip(side, start, end) for side in blocks.sides)
                sources = spans(low - start, high - low)
                if minus:
                    mirrors = np.repeat(self._targets[chosen] + blocks.ends - start - 1, high - low)
                    self.codes[mirrors - sources] = _COMPLEMENT[piece.codes(sources)]
                else:
                    shifts = np.repeat(self._targets[chosen] + start - blocks.starts, high - low)
                    self.codes[sources + shifts] = piece.codes(sources)
        return bool(last > first)
