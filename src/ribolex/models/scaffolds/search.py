"""Training: rounds in which scaffolds are proposed, chosen by the machine, and refined.

φ is linear in each column of each matrix, so a column's four letters act as four more basis
functions, and the machine can say how best to mix them.
"""

from collections import Counter

import numpy as np
from numpy.random import Generator

from ribolex.core.alphabet import RNA
from ribolex.core.arrays import Bools, Codes, Floats, Ints
from ribolex.core.jit import vector_kernel
from ribolex.core.motif import information
from ribolex.core.statistics import effective_weights
from ribolex.core.study import Study
from ribolex.core.threads import checkpoint
from ribolex.models.scaffolds import proposals
from ribolex.models.scaffolds.basis import Basis, multiply_by_smoothed, part_tables
from ribolex.models.scaffolds.rvm import RelevanceMachine
from ribolex.models.scaffolds.scaffold import (
    MAX_SPAN,
    MAX_WIDTH,
    PlacedMatrix,
    Scaffold,
    WeightedScaffolds,
    floored_matrix,
)
from ribolex.options.models import ScaffoldsSettings

_COLUMNS = 16
"""Columns that are looked at: the matrix's own, and those on either side."""
_FLANK = 4
_STEP_VARIANCE = 0.3
"""The prior variance of the relative change in a letter of probability 1/4."""
_SIGNIFICANT = 6.0
"""The χ² that a column needs in order to change."""
_FLAT, _FLAT_AT_SITES = 0.01, 0.2
"""Bits below which an outer column is dropped: after a Newton step, and among sites' letters."""
_CERTAIN, _VAGUE = 1.5, 1.2
"""Bits over which the sites' letter is all but certain, and under which a column is vague."""
_ONE_HOT = np.eye(RNA.size + 1, RNA.size, dtype=np.uint8).view(np.uint32).ravel()


def letter_slopes(basis: Basis, scaffold: Scaffold, index: int) -> Floats:
    """The share of φ owed to each letter at each column of one matrix: (column, letter) × record.

    Columns start `_FLANK` before the matrix. It is the derivative of φ by the letter's log-odds.
    """
    part, tables = scaffold.parts[index], part_tables(scaffold)
    lead, slack = part.first - scaffold.start, part.last - part.first
    slopes = np.zeros((basis.count, _COLUMNS * RNA.size), np.float32)
    for block in basis.blocks:
        others = block.terms(scaffold, tables, without=index) * block.fits(scaffold)
        sites = np.ones(len(others) + slack, np.float32)
        block.multiply_by_odds(tables[index], lead, sites)
        multiply_by_smoothed(np.pad(others, slack), part.chances[::-1].copy(), sites)
        starts, counts = block.anchors(scaffold)
        letters = np.pad(block.codes, (_FLANK, MAX_SPAN), constant_values=RNA.size)[lead:]
        one_hot = _ONE_HOT.take(letters).view(np.uint8)
        _sum_letters(sites, one_hot, starts, counts + slack * (counts > 0), block.records, slopes)
    return slopes.T * basis.shares(scaffold)


@vector_kernel
def _sum_letters(
    sites: Floats, one_hot: Codes, starts: Ints, counts: Ints, records: Ints, slopes: Floats
) -> None:
    for stretch in range(len(starts)):
        own, total, count = sites[starts[stretch] :], slopes[records[stretch]], counts[stretch]
        # Two sites at a time, since each store must wait for the one before it.
        for i in range(0, count, 2):
            a, b = own[i], own[i + 1] if i + 1 < count else np.float32(0)
            window = one_hot[4 * (starts[stretch] + i) :]
            for j in range(len(total)):
                total[j] += a * np.float32(window[j]) + b * np.float32(window[j + 4])


def refinements(
    basis: Basis, machine: RelevanceMachine, scaffold: Scaffold, index: int, coefficient: float
) -> list[Scaffold]:
    """Scaffolds a step away in one matrix. `coefficient` is the log-odds of a unit of φ."""
    slopes, part = letter_slopes(basis, scaffold, index), scaffold.parts[index]
    found = _trimmed(scaffold, index, _at_sites(slopes, machine, coefficient), _FLAT_AT_SITES)
    missing = np.isnan(slopes[0])
    slopes[:, missing] = 0
    slopes -= slopes.sum(axis=1, keepdims=True) / np.float32(max((~missing).sum(), 1))
    slopes[:, missing] = 0
    factors = machine.factors(slopes * np.float32(coefficient))
    for matrix in _newton_steps(_with_flanks(part), part.width, *factors):
        found += _trimmed(scaffold, index, matrix, _FLAT)
    return found


def completions(
    basis: Basis, machine: RelevanceMachine, scaffold: Scaffold, index: int, coefficient: float
) -> list[Scaffold]:
    """The scaffold with the letters of its sites, if they are all but certain where it is vague."""
    matrix = _at_sites(letter_slopes(basis, scaffold, index), machine, coefficient)
    vague = information(_with_flanks(scaffold.parts[index])) < _VAGUE
    incomplete = (vague & (information(matrix) > _CERTAIN)).any()
    return _trimmed(scaffold, index, matrix, _FLAT_AT_SITES) if incomplete else []


def _with_flanks(part: PlacedMatrix) -> Floats:
    matrix = np.full((_COLUMNS, RNA.size), 1 / RNA.size)
    matrix[_FLANK : _FLANK + part.width] = part.matrix
    return matrix


def _at_sites(slopes: Floats, machine: RelevanceMachine, coefficient: float) -> Floats:
    """The frequencies of letters at a matrix's sites, in the class that its scaffold favours."""
    favoured = ((machine.targets > 0.5) == (coefficient > 0)) & ~np.isnan(slopes[0])
    return floored_matrix(slopes[:, favoured].sum(axis=1, dtype=float).reshape(_COLUMNS, RNA.size))


def _trimmed(scaffold: Scaffold, index: int, matrix: Floats, flat: float) -> list[Scaffold]:
    """The scaffold with the best columns that one matrix can hold, unless all are flat."""
    bits, part = information(matrix), scaffold.parts[index]
    first = int(np.convolve(bits, np.ones(MAX_WIDTH), "valid").argmax())
    kept = (first + np.flatnonzero(bits[first : first + MAX_WIDTH] > flat)).tolist()
    if not kept:
        return []
    new = PlacedMatrix(matrix[kept[0] : kept[-1] + 1], part.offset + kept[0] - _FLANK, part.spread)
    return [scaffold.with_part(index, new)]


def _newton_steps(matrix: Floats, width: int, sparsity: Floats, quality: Floats) -> list[Floats]:
    """The matrix after a step in the best column, and after one and two in all significant ones."""
    sparsity = sparsity + np.diag(RNA.size * np.maximum(matrix.ravel(), 0.02) / _STEP_VARIANCE)
    columns = _columns_to_change(sparsity, quality, width)
    found = []
    for chosen, stride in [(columns[:1], 1), (columns, 1), (columns, 2)][len(columns) < 2 :]:
        steps, cells = np.zeros(matrix.size), _cells(chosen)
        steps[cells] = stride * np.linalg.solve(sparsity[np.ix_(cells, cells)], quality[cells])
        factors = np.where(steps > 0, 1 + steps, np.exp(np.minimum(steps, 0)))
        found.append(floored_matrix(matrix * factors.reshape(matrix.shape)))
    return found


def _cells(columns: list[int]) -> Ints:
    return np.arange(_COLUMNS * RNA.size).reshape(_COLUMNS, -1)[columns].ravel()


def _columns_to_change(sparsity: Floats, quality: Floats, width: int) -> list[int]:
    """The best column, and then each that is significant given those before, within the width."""
    chosen: list[int] = []
    low, high = _FLANK, _FLANK + width - 1
    every = np.arange(_COLUMNS)
    while True:
        blocks = sparsity.reshape(_COLUMNS, RNA.size, _COLUMNS, RNA.size)[every, :, every]
        pulls = quality.reshape(_COLUMNS, RNA.size, 1)
        merit = (pulls * np.linalg.solve(blocks + 1e-6 * np.eye(RNA.size), pulls)).sum(axis=(1, 2))
        merit[(np.maximum(every, high) - np.minimum(every, low) >= MAX_WIDTH)] = -1
        merit[chosen] = -1
        column = int(merit.argmax())
        if chosen and merit[column] < _SIGNIFICANT:
            return chosen
        chosen.append(column)
        low, high, cells = min(low, column), max(high, column), _cells([column])
        share = np.linalg.solve(blocks[column], sparsity[cells]).T
        sparsity, quality = sparsity - share @ sparsity[cells], quality - share @ quality[cells]


_STARTS = 64
"""Random motifs in the first round."""
_WORDS = 16
"""Proposed in a round, of each number of letters."""
_PAIRS = 12
_END_WORDS = 4
_SEED_EVERY = 3
"""Pairs and ends are slower to propose and to evaluate than words, so they skip rounds."""
_REFINED = 3
"""Matrices refined in a round."""
_LONE_MOVES, _OTHER_MOVES = 64, 10
"""Random moves kept in a round: those that give a lone matrix, and the others."""
_LEAST_ROUNDS, _PATIENCE = 12, 4
_RESPACING_COST = 6.0
_FAVOUR = 0.1
"""The share of the model's evidence that completing a matrix may cost."""
_MOST_DISPERSION, _MOST_IMBALANCE = 10.0, 2.0
_SEARCH_LETTERS, _SEARCH_RECORDS = 5_000_000, 40_000


def train(study: Study, settings: ScaffoldsSettings, *, rng: Generator) -> WeightedScaffolds:
    """Search until the marginal likelihood stops rising."""
    search = Search(_sample(study, rng), settings, rng)
    history = [search.gain]
    for number in range(settings.scaffold_rounds):
        checkpoint()
        search.run_round(number)
        history.append(search.gain)
        if number >= _LEAST_ROUNDS and _has_stalled(history):
            break
    search.complete()
    return search.result()


def _has_stalled(history: list[float]) -> bool:
    """Whether the last rounds gained under 2 nats, or under 2% of all that was gained."""
    return history[-1] - history[-1 - _PATIENCE] < max(2, 0.02 * history[-1])


class Search:
    """The working set of scaffolds, and the machine that weighs them."""

    def __init__(self, study: Study, settings: ScaffoldsSettings, rng: Generator) -> None:
        self._settings, self._rng, self._labels = settings, rng, study.labels
        self._basis = Basis(study.sequences.codes, study.sequences.offsets)
        self._seeds = proposals.Seeds(self._basis)
        self._starts = [proposals.random_scaffold(rng) for _ in range(_STARTS)]
        dispersion = _dispersion(self._basis.values(self._starts), study)
        self._machine = RelevanceMachine(study.labels, _counts(study) / dispersion)
        self._empty_evidence = self._machine.evidence
        self._prior_odds = float(self._machine.weights[0])
        self._used: list[Scaffold] = []
        self._moments: Floats = np.zeros((2, 0))
        self._refined: Counter[tuple[Scaffold, int]] = Counter()

    @property
    def gain(self) -> float:
        """The log marginal likelihood, over that of a model with no scaffold."""
        return self._machine.evidence - self._empty_evidence

    def run_round(self, number: int) -> None:
        candidates = [*self._seeded(number), *self._refinements(), *self._moves()]
        self._offer(list(filter(self._allowed, candidates)))

    def complete(self) -> None:
        """Fill in the letters that the strongest scaffolds' sites share, at some cost in evidence.

        Half a motif can classify as well as the whole, but it is the whole that users want to read.
        """
        for part in range(self._settings.scaffold_matrices):
            found = []
            for index in sorted(self._movable(), key=lambda i: -self._strengths[i])[:_REFINED]:
                if part < len(self._used[index].parts):
                    found += completions(*self._matrix_at(index, part))
            if allowed := list(filter(self._allowed, found)):
                self._offer(allowed, favour=_FAVOUR * self.gain)

    def _offer(self, candidates: list[Scaffold], *, favour: float = 0) -> None:
        values, pool = self._basis.values(candidates), [*self._used, *candidates]
        moments = np.hstack([self._moments, _standardize(values, self._labels)])
        costs, most = _costs(pool, len(self._used)), self._settings.max_scaffolds
        chosen = self._machine.select(values, costs, most=most, favour=favour)
        self._used, self._moments = [pool[index] for index in chosen], moments[:, chosen]

    @property
    def _strengths(self) -> Floats:
        return np.abs(self._machine.weights[1:])

    def _matrix_at(
        self, index: int, part: int
    ) -> tuple[Basis, RelevanceMachine, Scaffold, int, float]:
        """What `refinements` and `completions` need to know of one matrix in use."""
        coefficient = self._machine.weights[1 + index] / self._moments[1, index]
        return self._basis, self._machine, self._used[index], part, coefficient

    def result(self) -> WeightedScaffolds:
        """The working set, with log-odds for classes of one size."""
        bias, weights = self._machine.weights[0], self._machine.weights[1:]
        order = np.argsort(-self._strengths, kind="stable")
        means, deviations = self._moments[:, order]
        scaffolds = [self._used[index] for index in order]
        return WeightedScaffolds(
            scaffolds, weights[order], means, deviations, float(bias) - self._prior_odds
        )

    def _allowed(self, scaffold: Scaffold) -> bool:
        return scaffold.within_limits and len(scaffold.parts) <= self._settings.scaffold_matrices

    def _seeded(self, number: int) -> list[Scaffold]:
        residuals = self._machine.residuals
        scaffolds = self._seeds.words(residuals, _WORDS) + (self._starts if number == 0 else [])
        if number % _SEED_EVERY == 0:
            scaffolds += self._seeds.ends(residuals, _END_WORDS)
        if number % _SEED_EVERY == 0 and self._settings.scaffold_matrices > 1:
            scaffolds += self._seeds.pairs(residuals, _PAIRS)
        return scaffolds

    def _movable(self) -> list[int]:
        return [index for index, scaffold in enumerate(self._used) if not scaffold.place]

    def _refinements(self) -> list[Scaffold]:
        """Refine the strongest matrices, putting off those that were tried in vain."""
        used, strengths = self._used, self._strengths
        matrices = [(i, part) for i in self._movable() for part in range(len(used[i].parts))]
        urgency = [strengths[i] * 0.25 ** self._refined[used[i], part] for i, part in matrices]
        found = []
        for rank in np.argsort(-self._rng.uniform(0.5, 1, len(urgency)) * urgency)[:_REFINED]:
            index, part = matrices[rank]
            self._refined[used[index], part] += 1
            found += refinements(*self._matrix_at(index, part))
        return found

    def _moves(self) -> list[Scaffold]:
        """The paper's moves, on stronger scaffolds more often. Lone matrices are cheap to try."""
        movable = self._movable()
        if not movable:
            return []
        others = [self._used[index] for index in movable]
        strengths = self._strengths[movable] + 1e-12
        parents = self._rng.choice(movable, 2 * _LONE_MOVES, p=strengths / strengths.sum())
        wanted = {True: _LONE_MOVES, False: _OTHER_MOVES}
        found = proposals.mirrored(self._used[parents[0]])
        for index in parents:
            child = proposals.sample(self._used[index], others, self._rng)
            if child is not self._used[index] and wanted[child.lone] and self._allowed(child):
                wanted[child.lone] -= 1
                found.append(child)
        return found


def _costs(pool: list[Scaffold], in_use: int) -> Floats:
    """Each scaffold's cost. Matrices that a scaffold in use has paid for are cheap to respace."""
    costs, paid = [], set()
    for index, scaffold in enumerate(pool):
        matrices = tuple(id(part.matrix) for part in scaffold.parts)
        costs.append(min(scaffold.cost, _RESPACING_COST) if matrices in paid else scaffold.cost)
        if index < in_use:
            paid.add(matrices)
    return np.array(costs)


def _standardize(values: Floats, labels: Bools) -> Floats:
    """Centre each row on the controls' mean and scale it, in place. Returns both numbers.

    A record that is too short for a scaffold thereby counts as an average control.
    """
    missing, controls = np.isnan(values), (~labels).astype(np.float32)
    values[missing] = 0
    counts = (~missing & ~labels).sum(axis=1).astype(np.float32)
    means = values @ controls / np.maximum(counts, 1)
    values -= means[:, None]
    values[missing] = 0
    deviations = values.std(axis=1)
    # What varies only by rounding, or fits no control, becomes zero and is never chosen.
    deviations[(deviations <= 1e-4 * means) | (counts == 0)] = np.inf
    values /= deviations[:, None]
    return np.array([means, deviations], np.float64)


def _counts(study: Study) -> Floats:
    """How many observations each record counts as. A weighted class has its effective size.

    The commoner class is lightened, since the machine's bound is loose far from even odds.
    """
    counts, sides = effective_weights(study.labels, study.importance), study.labels.astype(int)
    sizes = np.bincount(sides, counts, 2).clip(1)
    return np.asarray(counts * np.minimum(_MOST_IMBALANCE * sizes.min() / sizes, 1)[sides])


def _dispersion(values: Floats, study: Study) -> float:
    """The variance of the likelihood's slope over groups, relative to that over records.

    Twins put it below 1, but trusting that only lets in more scaffolds, and no better ones.
    """
    _standardize(values, study.labels)
    slopes = values * (study.labels - study.labels.mean())
    slopes -= slopes.mean(axis=1, keepdims=True)
    grouped = np.array([np.square(np.bincount(study.groups, row)).sum() for row in slopes])
    ratio = np.median(grouped / (np.square(slopes).sum(axis=1) + 1e-12))
    return float(np.clip(ratio, 1, _MOST_DISPERSION))


def _sample(study: Study, rng: Generator) -> Study:
    """As many records as a search can afford: twins together, and the rarer class first."""
    share = min(_SEARCH_LETTERS / len(study.sequences.codes), _SEARCH_RECORDS / len(study))
    if share >= 1:
        return study
    sizes = np.bincount(study.labels, minlength=2)
    wanted = share * len(study)
    quotas = np.maximum(wanted / 2, wanted - sizes[::-1])
    draws = rng.random(int(study.pairs.max()) + 1)[study.pairs]
    return study.take(draws < (quotas / sizes)[study.labels.astype(int)])
