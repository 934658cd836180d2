"""Scores with intervals that respect clustering (windows in a patient, items in a diagnosis).

A `Measure` keeps each item's counts beside the formula that turns counts into a score. Intervals,
breakdowns and paired tests then work on any score without knowing what it means.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import add
from typing import NamedTuple

import numpy as np

from icubench.core.coded import Coded, Places
from icubench.core.resampling import RESAMPLES as RESAMPLES
from icubench.core.resampling import (
    TAIL,
    Bounds,
    Resampled,
    bootstrap_weights,
    draws_from_jackknife,
)
from icubench.core.resampling import Floats as Floats

Formula = Callable[[Floats, Floats], Floats]
"""(counts summed per unit [units × k], weights [draws × units]) -> a score per draw."""

FEW_CLUSTERS = 20
"""With fewer clusters than this an interval is only a rough guide, and outputs say so."""


class _Columns(NamedTuple):
    items: Coded
    clusters: Coded
    stays: Coded
    donors: Coded


@dataclass(frozen=True, eq=False)
class Measure:
    """One metric for one system: rows of counts, each with its item and its cluster."""

    task: str
    metric: str
    formula: Formula
    items: Sequence[str]
    clusters: Sequence[str]  # what is resampled
    counts: Floats
    higher_is_better: bool = True
    bounds: Bounds = (0, 1)  # the least and the most that the score can be
    stays: Sequence[str] = ()  # if given, the formula's units are these and not whole clusters
    donors: Sequence[str] = ()  # if given, the other cluster that each row rests on

    def only(self, items: Collection[str]) -> "Measure":
        """The same metric over some of the items."""
        if (is_kept := self.columns.items.is_in(items)).all():
            return self
        kept = _Columns._make(c.rows(is_kept) if c else c for c in self.columns)
        return replace(self, counts=self.counts[is_kept], **kept._asdict())

    @cached_property
    def columns(self) -> _Columns:
        return _Columns._make(map(Coded.of, (self.items, self.clusters, self.stays, self.donors)))

    @property
    def units(self) -> Coded:
        """What the formula weighs, for each row."""
        return self.columns.stays or self.columns.clusters

    @cached_property
    def resampled(self) -> Resampled:
        return _resample(self, self._drawn_from)

    @cached_property
    def _estimate(self) -> "Estimate":
        found, items = self.resampled, self.columns.items.distinct_count
        return Estimate(_defined(found.value), *found.interval, items, found.clusters)

    @cached_property
    def _drawn_from(self) -> list[str]:
        return sorted({*self.columns.clusters.distinct, *self.columns.donors.distinct})


@dataclass(frozen=True)
class Estimate:
    """A score and its 95% interval, from `n` items. None where it is undefined."""

    value: float | None
    low: float | None
    high: float | None
    n: int
    clusters: int


@dataclass(frozen=True)
class Difference(Estimate):
    """An estimate with its two-sided p-value against 0."""

    p: float | None


def measure(
    task: str,
    metric: str,
    formula: Formula,
    rows: Iterable[tuple[str, str, Sequence[float]]],
    *,
    higher_is_better: bool = True,
    bounds: Bounds = (0, 1),
) -> Measure:
    """From (item, cluster, counts) rows. An item's rows add up: asked twice, it is still one."""
    sums: dict[tuple[str, str], Sequence[float]] = {}
    for item, cluster, counts in rows:
        earlier = sums.get((item, cluster))
        sums[item, cluster] = counts if earlier is None else list(map(add, earlier, counts))
    items, clusters = [item for item, _ in sums], [cluster for _, cluster in sums]
    totals = np.array(list(sums.values()), dtype=np.float64)
    return Measure(task, metric, formula, items, clusters, totals, higher_is_better, bounds)


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """Element-wise division that gives NaN (undefined) for a zero denominator."""
    quotient = np.full(np.broadcast(numerator, denominator).shape, np.nan)
    np.divide(numerator, denominator, out=quotient, where=denominator > 0)
    return quotient


def pooled_ratio(totals: Floats, weights: Floats) -> Floats:
    """Counts are (numerator, denominator). Every item weighs the same."""
    pooled = weights @ totals
    return ratio(pooled[:, 0], pooled[:, 1])


def mean_of_ratios(totals: Floats, weights: Floats) -> Floats:
    """Counts are (numerator, denominator). Every unit with a denominator weighs the same."""
    per_unit = ratio(totals[:, 0], totals[:, 1])
    defined = ~np.isnan(per_unit)
    return ratio(weights[:, defined] @ per_unit[defined], weights[:, defined].sum(axis=1))


def weighted_mean_of_ratios(totals: Floats, weights: Floats) -> Floats:
    """As `mean_of_ratios`, where an item may count for less than a whole one.

    A third count is the denominator as it would be if all counted in full.
    """
    wholes = totals[:, 2:]
    return pooled_ratio(totals[:, :2] / np.where(wholes > 0, wholes, 1), weights)


@dataclass(frozen=True)
class LessFloor:
    """A share less the same share on other counts, which are the second half of each row."""

    formula: Formula

    def __call__(self, totals: Floats, weights: Floats) -> Floats:
        half = totals.shape[1] // 2
        real, swapped = (
            self.formula(part, weights) for part in (totals[:, :half], totals[:, half:])
        )
        return (real - swapped).round(12) + 0.0  # no rounding error, and no minus zero

    def is_at_a_bound(self, totals: Floats, weights: Floats) -> bool:
        """Whether the first share is too often 0, 1 or undefined for draws to show its spread."""
        real = self.formula(np.hsplit(totals, 2)[0], weights).round(12)
        return bool((np.isin(real, (0, 1)) | np.isnan(real)).mean() > TAIL)


def point_value(scored: Measure) -> float | None:
    """The score alone, where no interval is needed."""
    if not scored.items:
        return None
    totals, _ = _unit_totals(scored)
    return _defined(float(scored.formula(totals, np.ones((1, len(totals))))[0]))


def estimate(scored: Measure) -> Estimate:
    """The score, with a bootstrap interval that resamples whole clusters."""
    return scored._estimate


def standard_error(scored: Measure) -> float | None:
    return scored.resampled.standard_error


def against_zero(scored: Measure) -> Difference:
    return _tested(scored.resampled, scored)


def compare(first: Measure, second: Measure) -> Difference:
    """`first` minus `second` on the items both have, resampling the same clusters for both."""
    return mean_difference([(first, second)])


def mean_difference(pairs: Sequence[tuple[Measure, Measure]]) -> Difference:
    """The same, averaged over several pairs, on the items that all of them have."""
    shared = set.intersection(*({*m.columns.items.distinct} for pair in pairs for m in pair))
    measures = [scored.only(shared) for pair in pairs for scored in pair]
    names = sorted({name for scored in measures for name in scored._drawn_from})
    found = [m.resampled if m._drawn_from == names else _resample(m, names) for m in measures]
    sides = zip(found[::2], found[1::2], strict=True)
    gaps = [(ours.value - theirs.value, ours.draws - theirs.draws) for ours, theirs in sides]
    value, draws = (np.mean(part, axis=0) for part in zip(*gaps, strict=True))
    first = measures[0]
    width = first.bounds[1] - first.bounds[0] if first.bounds else None
    bounds = (-width, width) if width else None
    gap = Resampled(float(value), draws, found[0].clusters, bounds, is_skill=found[0].is_skill)
    return _tested(gap, first)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction for multiple comparisons, in the order given."""
    adjusted, floor = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        floor = max(floor, min(1.0, (len(p_values) - rank) * p_values[index]))
        adjusted[index] = floor
    return adjusted


def _tested(found: Resampled, scored: Measure) -> Difference:
    items = scored.columns.items.distinct_count
    return Difference(_defined(found.value), *found.interval, items, found.clusters, found.p)


def _resample(scored: Measure, names: Sequence[str]) -> Resampled:
    """`names` are the clusters to draw from, in order."""
    if not scored.items:
        return Resampled(np.nan, np.empty(0), 0, scored.bounds)
    totals, unit_of_row = _unit_totals(scored)
    cluster_of_unit = np.zeros(len(totals), np.intp)
    cluster_of_unit[unit_of_row] = scored.columns.clusters.places_in(names)
    if scored.donors:
        weights = np.ones((1, len(totals)))
        value = float(scored.formula(totals, weights)[0])
        left_out = _without_each(scored, names, totals, unit_of_row, cluster_of_unit)
        draws = draws_from_jackknife(value, np.fromiter(left_out, np.float64))
    else:
        weights = bootstrap_weights(len(names))[:, cluster_of_unit]
        scores = scored.formula(totals, weights)
        value, draws = float(scores[0]), scores[1:]
    formula = scored.formula
    at_a_bound = isinstance(formula, LessFloor) and formula.is_at_a_bound(totals, weights)
    clusters, is_skill = scored.columns.clusters.distinct_count, isinstance(formula, LessFloor)
    return Resampled(value, draws, clusters, scored.bounds, at_a_bound, is_skill)


def _without_each(
    scored: Measure,
    names: Sequence[str],
    totals: Floats,
    unit_of_row: Places,
    cluster_of_unit: Places,
) -> Iterator[float]:
    """The score with each cluster left out in turn, along with the rows that it is a donor to.

    Bootstrap weights cannot drop a row with either of two clusters unless they are multiplied,
    which overstates the variance up to threefold.
    """
    donor_of_row = scored.columns.donors.places_in(names)
    by_donor = donor_of_row.argsort(kind="stable")
    ends = np.bincount(donor_of_row, minlength=len(names)).cumsum()
    for cluster, lent in enumerate(np.split(by_donor, ends[:-1])):
        rest = totals - sums_by_place(scored.counts[lent], unit_of_row[lent], len(totals))
        rest[abs(rest) < 1e-9] = 0  # rounding must not leave an emptied unit a denominator
        kept = np.where(cluster_of_unit == cluster, 0.0, 1.0)
        yield float(scored.formula(rest, kept[np.newaxis])[0])


def _unit_totals(scored: Measure) -> tuple[Floats, Places]:
    """The counts summed for each unit, and each row's unit."""
    units = scored.units
    unit_of_row = units.places_in(units.distinct)
    return sums_by_place(scored.counts, unit_of_row, units.distinct_count), unit_of_row


def sums_by_place(counts: Floats, unit_of_row: Places, units: int) -> Floats:
    """As `np.add.at` gives them, and several times faster."""
    width = counts.shape[1]
    cells = unit_of_row[:, np.newaxis] * width + np.arange(width)
    sums = np.bincount(cells.ravel(), counts.ravel(), units * width)
    return np.asarray(sums, np.float64).reshape(units, width)


def _defined(value: float) -> float | None:
    return None if np.isnan(value) else value
