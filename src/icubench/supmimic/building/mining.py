"""Equations 1 to 5: distances, the percentile gates, and the exact nearest and farthest pairs.

No stays-by-stays matrix is ever held: distances are computed a block of rows at a time.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from icubench.core.stats import Floats

Rows = NDArray[np.intp]
"""Positions in the cohort, ascending."""
Hospitals = NDArray[np.intp]
"""Each stay's hospital, as a number."""

_BLOCK = 500_000  # distances at once
_BINS = 2**16
# Distances that are equal on paper can differ in their last bits. Rounded, they tie.
_DECIMALS = 12


@dataclass(frozen=True)
class Points:
    """Stays in one diagnosis's feature space."""

    scaled: Floats  # from 0 to 1; a category with two levels is the same thing
    categories: Floats  # codes, for categories with more levels

    def __len__(self) -> int:
        return len(self.scaled)

    def __getitem__(self, rows: Rows | slice) -> "Points":
        return Points(self.scaled[rows], self.categories[rows])

    @property
    def width(self) -> int:
        return int(self.scaled.shape[1] + self.categories.shape[1])

    def distances(self, others: "Points") -> Floats:
        """Equation 1, from each of these stays to each of the others."""
        total: Floats = cdist(self.scaled, others.scaled, "cityblock")  # Equation 2
        for mine, theirs in zip(self.categories.T, others.categories.T, strict=True):
            total += mine[:, None] != theirs  # Equation 3
        total /= self.width
        return total


class Found(NamedTuple):
    a: int
    b: int
    distance: float


class MinedPairs(NamedTuple):
    theta: float
    phi: float
    divergent: list[Found]  # DDT: a positive, then a negative; nearest first
    convergent: list[Found]  # DCT: two positives; farthest first


def to_points(values: Floats, categorical: NDArray[np.bool_]) -> Points:
    """Min-max scale gapless columns over the whole cohort. A constant column scales to 0."""
    low, span = values.min(axis=0), np.ptp(values, axis=0)
    many_levels = categorical & (span > 1)
    scaled = (values - low) / np.where(span > 0, span, 1)
    return Points(np.ascontiguousarray(scaled[:, ~many_levels]), values[:, many_levels])


def mine_pairs(
    points: Points,
    positives: Rows,
    negatives: Rows,
    count: int,
    *,
    reuse: bool,
    hospitals: Hospitals | None = None,
) -> MinedPairs:
    """The `count` best pairs that pass each gate. Ties go to the earlier stays.

    With `hospitals`, a positive is paired only with a negative of its own hospital.
    """
    sick, healthy = points[positives], points[negatives]
    theta, phi = _quartiles(sick)
    sides = None if hospitals is None else (hospitals[positives], hospitals[negatives])
    nearest = _best_pairs(sick, healthy, theta, count, reuse, sides)  # Equation 4
    farthest = _best_pairs(sick, None, phi, count, reuse)  # Equation 5
    return MinedPairs(
        theta,
        phi,
        [Found(int(positives[a]), int(negatives[b]), distance) for a, b, distance in nearest],
        [Found(int(positives[a]), int(positives[b]), distance) for a, b, distance in farthest],
    )


def _best_pairs(
    sick: Points,
    healthy: Points | None,
    gate: float,
    count: int,
    reuse: bool,
    hospitals: tuple[Hospitals, Hospitals] | None = None,
) -> list[Found]:
    """The nearest pairs of `sick` and `healthy`, or the farthest within `sick` if that is None.

    Each sick stay has a cost: that of its best pair or, while it is stale, a lower bound on that.
    A stay goes stale again when its partner is taken, and is searched only if it would then win.
    """
    if healthy is None:
        partners, sign, cost = sick, -1, np.full(len(sick), -np.inf)
    else:
        partners, sign, cost = healthy, 1, _no_nearer_than(sick, healthy)
    partner = np.zeros(len(sick), dtype=np.intp)
    stale = np.ones(len(sick), dtype=bool)
    taken: list[int] = []  # partners that nobody may have
    had: defaultdict[int, list[int]] = defaultdict(list)  # the partners that a stay has had

    def search(rows: Rows) -> None:
        costs = sick[rows].distances(partners)
        if healthy is None:
            costs *= -1
            costs[np.arange(len(sick)) <= rows[:, None]] = np.inf  # each pair once
        if hospitals:
            costs[hospitals[0][rows, None] != hospitals[1]] = np.inf
        costs[:, taken] = np.inf
        for place, row in enumerate(rows.tolist()):
            costs[place, had.get(row, [])] = np.inf
        cost[rows] = costs.min(axis=1).round(_DECIMALS)
        partner[rows] = (costs <= cost[rows, None] + 0.6 * 10**-_DECIMALS).argmax(axis=1)
        stale[rows] = False

    found: list[Found] = []
    while len(found) < count and cost[a := int(cost.argmin())] < sign * gate:
        if stale[a]:
            waiting = np.flatnonzero(stale)
            search(waiting[cost[waiting].argsort(kind="stable")[: _rows_per_block(partners)]])
            continue
        b = int(partner[a])
        found.append(Found(a, b, abs(float(cost[a]))))
        if reuse:
            had[a].append(b)
            stale[a] = True
        else:
            taken += [a, b] if healthy is None else [b]
            cost[taken if healthy is None else a] = np.inf
            stale[:] = (stale | np.isin(partner, taken)) & (cost < np.inf)
    return found


def _no_nearer_than(sick: Points, healthy: Points) -> Floats:
    """A lower bound on each sick stay's distance to every healthy one.

    It is Equation 1 on a grid of 16-bit integers, which is faster than floating point.
    """
    steps = np.iinfo(np.int16).max // sick.width
    theirs = (healthy.scaled * steps).astype(np.int16).T.copy()
    their_codes = healthy.categories.T.copy()
    gaps = np.empty_like(theirs)
    bounds = np.empty(len(sick))
    for row, mine in enumerate((sick.scaled * steps).astype(np.int16)):
        np.abs(np.subtract(theirs, mine[:, None], out=gaps), out=gaps)
        differing = (their_codes != sick.categories[row, :, None]).sum(axis=0, dtype=np.int16)
        bounds[row] = (gaps.sum(axis=0, dtype=np.int16) + steps * differing).min()
    return (bounds - sick.width - 1) / (steps * sick.width)  # a feature is off by under a step


def _quartiles(sick: Points) -> tuple[float, float]:
    """The exact 25th and 75th percentiles of the distances within `sick`, as NumPy defines them.

    A histogram finds the bins that hold them, and a second pass looks inside those bins.
    """
    counts = np.zeros(_BINS + 1, dtype=np.intp)
    for _, bins in _distances_within(sick):
        counts += np.bincount(bins, minlength=_BINS + 1)
    places = np.array([0.25, 0.75]) * (counts.sum() - 1)
    ranks = np.concatenate([np.floor(places), np.ceil(places)])
    up_to = counts.cumsum()
    homes = np.searchsorted(up_to, ranks, side="right")

    inside: dict[int, Counter[float]] = {home: Counter() for home in homes}
    for distances, bins in _distances_within(sick):
        for home, seen in inside.items():
            values, times = np.unique(distances[bins == home], return_counts=True)
            seen.update(dict(zip(values.tolist(), times.tolist(), strict=True)))

    def at(rank: float, home: int) -> float:
        values, times = np.array(sorted(inside[home].items())).T
        rank -= up_to[home] - counts[home]
        return float(values[np.searchsorted(times.cumsum(), rank, side="right")])

    below, above = np.reshape(list(map(at, ranks, homes)), (2, 2))
    theta, phi = (below + (above - below) * (places % 1)).round(_DECIMALS)
    return float(theta), float(phi)


def _distances_within(sick: Points) -> Iterator[tuple[Floats, Rows]]:
    """Each pair's distance once, with its histogram bin."""
    step = _rows_per_block(sick)
    for start in range(0, len(sick) - 1, step):
        block = sick[start : start + step].distances(sick[start:])
        distances = block[np.arange(block.shape[1]) > np.arange(len(block))[:, None]]
        yield distances, (distances * _BINS).astype(np.intp)


def _rows_per_block(partners: Points) -> int:
    return max(1, _BLOCK // len(partners))
