"""The graph of an HMM's states, in which cycles come out as rings and chains as lines.

Places are complex numbers: in units of one edge's length while they are laid out, and then in the
axes' units, of which an inch has 110. The imaginary axis points down.
"""

import cmath
from itertools import pairwise

import numpy as np
import polars as pl
from scipy.sparse.csgraph import connected_components, shortest_path
lazy from matplotlib.axes import Axes
lazy from matplotlib.patches import Circle, PathPatch, Polygon
lazy from matplotlib.path import Path

from ribolex.core.alphabet import Alphabet
from ribolex.core.arrays import Array, Floats
from ribolex.models.explanations import HmmExplanation
from ribolex.plot.figure import INK, MUTED, PALETTE, Figure, Margins
from ribolex.plot.logos import draw_stacks, letter_table
from ribolex.results.models import repeats_of

_EDGE, _RADIUS, _MARGIN, _LEGEND_ROW, _INCH = 96, 27, 72, 18, 110
_COLOURS, _PLAIN = (PALETTE[0], *PALETTE[2:6]), PALETTE[1]
_DASHED = (0, (3, 2))
_CLEARING = {"facecolor": "white", "linewidth": 0, "pad": 0.3}
_FAINTEST, _LABELLED = 0.04, 0.15
"""The least probability of a transition that is drawn, and of one that is labelled."""
_WIDTH, _GAP, _NEAREST = 9, 1.25, 0.9
_TIE = 0.12
"""The least share of a state's traffic that keeps a neighbour close to it."""


def state_graph(name: str, hmm: HmmExplanation, *, caption: str = "") -> Figure:
    """All states but the background, which is where the dashed arrows come from and go to.

    The table has a row for each state. Each coloured cycle or branch has a column, which holds
    the next state along it, or the background's number at a branch's end.
    """
    states = slice(hmm.size)
    motif, traffic, emissions = hmm.in_motif[states], hmm.occupancy[states], hmm.emissions[states]
    transitions = hmm.transitions[states, states]
    flow = traffic[:, None] * transitions * (motif[:, None] == motif)
    places = arrange(flow, traffic) * _EDGE + _MARGIN * (1 + 1j)
    entries, routes = hmm.entries[states] * motif, _routes(hmm)
    table = letter_table(emissions, hmm.alphabet).rename({"position": "state"})
    table = table.with_columns(
        x=places.real,
        y=places.imag,
        in_motif=motif,
        distance_from_background=np.abs(emissions - hmm.background).sum(axis=1) / 2,
        entry=entries / (entries.sum() or 1),
        exit=hmm.transitions[states][:, ~hmm.in_motif].sum(axis=1) * motif,
        **{f"to_{state}": column for state, column in enumerate(transitions.T)},
        **{
            label: pl.col("state").replace_strict(steps, default=None)
            for label, steps in routes.items()
        },
    )
    width = max(places.real.max() + _MARGIN, 320)
    height = places.imag.max() + _MARGIN + _LEGEND_ROW * len(routes)

    def draw(table: pl.DataFrame, ax: Axes) -> None:
        _draw(table, ax, hmm.alphabet, list(routes))
        ax.set(xlim=(0, width), ylim=(-height, 0), aspect="equal")
        ax.set_axis_off()

    return Figure(name, table, draw, caption, (width / _INCH, height / _INCH), Margins(0, 0, 0, 0))


def _routes(hmm: HmmExplanation) -> dict[str, dict[int, int]]:
    """The cycles and branches that get a colour: those with a step that no earlier one has."""
    named = [
        (f"cycle of period {len(each.states)}: {each.word}", [*each.states, each.states[0]])
        for each in repeats_of(hmm)[:3]
    ]
    if len(hmm.branches) > 1:
        named += [(f"branch {n}", [*b.states, hmm.size]) for n, b in enumerate(hmm.branches, 1)]
    routes, seen = {}, set[tuple[int, int]]()
    for label, states in named[: len(_COLOURS)]:
        if not {step for step in pairwise(states) if hmm.size not in step} <= seen:
            routes[label] = dict(pairwise(states))
            seen.update(pairwise(states))
    return routes


def _draw(table: pl.DataFrame, ax: Axes, alphabet: Alphabet, routes: list[str]) -> None:
    places = table["x"].to_numpy() + 1j * table["y"].to_numpy()
    motif, transitions = table["in_motif"].to_numpy(), table.select("^to_.*$").to_numpy()
    others = transitions * (motif[:, None] == motif) * ~np.eye(len(table), dtype=bool)
    # Of the faint arrows, only a state's likeliest way in or out is worth what it would cross.
    likeliest = (others == others.max(axis=0)) | (others == others.max(axis=1, keepdims=True))
    drawn = (others >= _LABELLED) | (likeliest & (others >= _FAINTEST))
    outlines: dict[int, str] = {}
    colours: dict[tuple[int, int], str] = {}
    for number, (label, colour) in enumerate(zip(routes, _COLOURS, strict=False)):
        steps = table.select("state", label).drop_nulls().rows()
        outlines = {state: colour for state, _ in steps} | outlines
        colours = dict.fromkeys(steps, colour) | colours
        level = -(places.imag.max() + _MARGIN + _LEGEND_ROW * number)
        ax.plot([16, 34], [level, level], color=colour, linewidth=2.5)
        ax.text(42, level, label, va="center", fontsize=8)
    for source, target in sorted(np.argwhere(drawn).tolist(), key=lambda edge: transitions[*edge]):
        bend = _bend(places, source, target, both_ways=drawn[target, source])
        colour = colours.get((source, target), _PLAIN)
        _edge(ax, places[source], places[target], bend, transitions[source, target], colour)
    for state, row in enumerate(table.iter_rows(named=True)):
        at, stay = places[state], transitions[state, state]
        taken = [*np.angle(places[drawn[state] | drawn[:, state]] - at), -2.3]
        if stay >= _LABELLED:
            _loop(ax, at, _free_direction(taken, -1j), stay, colours.get((state, state), _PLAIN))
        for share, side in ((row["entry"], -1), (row["exit"], 1)):
            if share >= 0.3:
                out = _free_direction(taken, side)
                tail, tip = (at + out * (_RADIUS + 2), at + out * (_RADIUS + 30))[::side]
                _arrow(ax, [tail, tail, tail, tip], 0.2, MUTED, dashed=True)
        heights = np.array([[row[letter] for letter in alphabet.letters]]) * 38
        draw_stacks(ax, heights * (heights >= 2), alphabet, x=at.real, y=-at.imag - 18, step=28)
        ax.collections[-1].set_alpha(min(0.25 + 2.5 * row["distance_from_background"], 1))
        _circle(ax, state, at, outlines.get(state, INK) if motif[state] else MUTED, motif[state])


def _circle(ax: Axes, number: int, at: complex, colour: str, solid: bool) -> None:
    style = "solid" if solid else _DASHED
    ax.add_artist(Circle(_xy(at), _RADIUS, fill=False, color=colour, lw=1.4, linestyle=style))
    badge = _xy(at + _RADIUS * cmath.exp(-2.3j))
    ax.add_artist(Circle(badge, 8, color=colour, linewidth=0))
    ax.text(*badge, str(number), ha="center", va="center_baseline", fontsize=6.5, color="white")


def _bend(places: Array, source: int, target: int, *, both_ways: bool) -> float:
    """How far to bow an edge, as a share of its length, so that it passes clear of other states."""
    start, span = places[source], places[target] - places[source]
    others = np.delete(places, [source, target])
    along = np.linspace(0, 1, 21)[:, None]
    bends = (0.12, 0.3, 0.45, 0.6) if both_ways else (0, 0.15, -0.15, 0.3, -0.3, 0.45, -0.45)

    def clearance(bend: float) -> float:
        curve = start + span * (along - 4j * bend * along * (1 - along))
        return float(np.abs(curve - others).min(initial=_RADIUS + 8))

    return max(bends, key=clearance)


def _edge(ax: Axes, start: complex, end: complex, bend: float, p: float, colour: str) -> None:
    control = (start + end) / 2 - 2j * bend * (end - start)
    tail = start + _unit(control - start) * (_RADIUS + 2)
    tip = end + _unit(control - end) * (_RADIUS + 2)
    _arrow(ax, [tail, (tail + 2 * control) / 3, (tip + 2 * control) / 3, tip], p, colour)
    if _LABELLED <= p < 0.9:
        aside = -1j * _unit(end - start) * (1 if bend >= 0 else -1)
        _label(ax, p, (tail + 2 * control + tip) / 4 + complex(15 * aside.real, 9 * aside.imag))


def _loop(ax: Axes, at: complex, out: complex, p: float, colour: str) -> None:
    tail, tip = (at + out * cmath.exp(turn) * (_RADIUS + 2) for turn in (-0.4j, 0.4j))
    first, second = (at + out * cmath.exp(turn) * 2.3 * _RADIUS for turn in (-0.5j, 0.5j))
    _arrow(ax, [tail, first, second, tip], p, colour)
    _label(ax, p, at + out * 2.25 * _RADIUS)


def _free_direction(taken: list[float], preferred: complex) -> complex:
    """The direction furthest from the angles taken, to which it is added."""
    options = preferred * np.exp(2j * np.pi * np.arange(24) / 24)
    room = np.abs(np.angle(options[:, None] * np.exp(-1j * np.array(taken)))).min(axis=1)
    best = complex(options[(np.minimum(room, 1.1) + 0.2 * (options / preferred).real).argmax()])
    taken.append(cmath.phase(best))
    return best


def _arrow(ax: Axes, curve: list[complex], p: float, colour: str, dashed: bool = False) -> None:
    """A cubic curve with a head, thicker and darker for a likelier transition."""
    tail, first, second, tip = curve
    width, alpha = 0.8 + 2.6 * p, min(0.35 + 3.5 * p, 1)
    head = _unit(tip - second) * (6 + 1.3 * width)
    neck = tip - head
    points = [_xy(each) for each in (tail, first, second - head / 2, neck)]
    line = Path(points, [Path.MOVETO, *[Path.CURVE4] * 3])
    style, thickness = _DASHED if dashed else "solid", width * 72 / _INCH
    ax.add_artist(PathPatch(line, fill=False, color=colour, lw=thickness, ls=style, alpha=alpha))
    corners = [_xy(each) for each in (tip, neck + 0.45j * head, neck - 0.45j * head)]
    ax.add_artist(Polygon(corners, color=colour, linewidth=0, alpha=alpha))


def _label(ax: Axes, p: float, at: complex) -> None:
    ax.text(*_xy(at), f"{p:.0%}", ha="center", va="center", fontsize=7, color=MUTED, bbox=_CLEARING)


def _xy(place: complex) -> tuple[float, float]:
    return place.real, -place.imag


def _unit(vector: complex) -> complex:
    return cmath.exp(1j * cmath.phase(vector))


def arrange(flow: Floats, traffic: Floats) -> Array:
    """Lay out each connected part, and put the parts in rows, from 0 rightward and downward.

    `flow` is how often each transition is taken, and `traffic` how often each state is visited.
    """
    strength = np.minimum(
        (flow + flow.T) / np.maximum(np.minimum.outer(traffic, traffic), 1e-12), 1
    )
    places = np.zeros(len(flow), complex)
    corner, bottom = 0j, 0.0
    lengths = np.where(strength >= _TIE, 2 - strength, 0)  # Weak ties are long.
    distances, (count, parts) = shortest_path(lengths), connected_components(lengths)
    for part in np.arange(count)[:, None] == parts:
        own = _folded(_upright(_embed(distances[np.ix_(part, part)])))
        if corner.real and corner.real + own.real.max() > _WIDTH:
            corner = 1j * (bottom + _GAP)
        places[part] = own + corner
        corner += own.real.max() + _GAP
        bottom = max(bottom, places[part].imag.max())
    return places


def _embed(distances: Floats) -> Array:
    """Classical scaling, refined by stress majorisation (Gansner, Koren & North 2004)."""
    count = len(distances)
    if count <= 2:
        return np.arange(count) + 0j
    centring = np.eye(count) - 1 / count
    values, vectors = np.linalg.eigh(-0.5 * centring @ distances**2 @ centring)
    places = vectors[:, -2:] * np.sqrt(np.maximum(values[-2:], 0)) @ [1j, 1]
    places += 0.01 * np.exp(2.4j * np.arange(count))  # Parts states that scaling puts together.
    weights = (distances + np.diag(np.full(count, np.inf))) ** -2
    inverse = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights)
    for _ in range(200):
        directions = np.exp(1j * np.angle(places[:, None] - places))
        places = inverse @ (weights * distances * directions).sum(axis=1)
    for _ in range(100):
        apart = places[:, None] - places
        overlap = np.maximum(_NEAREST - np.abs(apart), 0) * (weights > 0)
        places += (overlap * np.exp(1j * np.angle(apart))).sum(axis=1) / 3
    nearest = np.where(weights > 0, np.abs(places[:, None] - places), np.inf).min(axis=1)
    return np.asarray(places / max(np.median(nearest), 1))


def _upright(places: Array) -> Array:
    """Wider than tall, read from the left and clockwise, and touching both axes."""
    places = places - places.mean()
    stretch = (places**2).sum()
    is_round = abs(stretch) < 0.15 * (np.abs(places) ** 2).sum()
    places = places * np.exp(-1j * (np.angle(places[0]) if is_round else np.angle(stretch) / 2))
    if places[0].real > 0:
        places = -places
    if (places.conj() * np.roll(places, -1)).imag.sum() < 0:
        places = places.conj()
    return np.asarray(places - complex(places.real.min(), places.imag.min()))


def _folded(places: Array) -> Array:
    """Wind a chain that is too long for the page back and forth, in level rows."""
    length, height = places.real.max(), places.imag.max()
    if length < _WIDTH + 1.5 or height > length / 4:
        return places
    rows, along = np.divmod(places.real + 0.5, _WIDTH + 1)
    folded = np.where(rows % 2, _WIDTH + 1 - along, along) + 1j * places.imag
    bottom = 0.0
    for row in np.unique(rows):
        x, y = folded[rows == row].real, folded[rows == row].imag
        centred = x - x.mean()
        level = y - centred * (centred @ y) / (centred @ centred + 0.5)
        folded[rows == row] = x + 1j * (level - level.min() + bottom)
        bottom += np.ptp(level) + _GAP
    return np.asarray(folded - folded.real.min())
