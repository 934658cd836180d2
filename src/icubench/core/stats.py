"""Scores with intervals that respect clustering (windows in a patient, items in a diagnosis).

A `Measure` keeps each item's counts beside the formula that turns counts into a score. Intervals,
breakdowns and paired tests then work on any score without knowing what it means.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from operator import add

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

Formula = Callable[[Floats, Floats], Floats]
"""(counts summed per cluster [clusters × k], weights [draws × clusters]) -> a score per draw."""

RESAMPLES = 2000
FEW_CLUSTERS = 20
"""With fewer clusters than this an interval is only a rough guide, and outputs say so."""


@dataclass(frozen=True, eq=False)
class Measure:
    """One metric for one system: a row of counts per item, and each item's cluster."""

    task: str
    metric: str
    formula: Formula
    items: Sequence[str]
    clusters: Sequence[str]
    counts: Floats
    higher_is_better: bool = True

    def only(self, items: Collection[str]) -> "Measure":
        """The same metric over some of the items."""
        wanted = set(items)
        kept = [index for index, item in enumerate(self.items) if item in wanted]
        return replace(
            self,
            items=[self.items[index] for index in kept],
            clusters=[self.clusters[index] for index in kept],
            counts=self.counts[kept],
        )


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
    """One system's score minus another's on their shared items, with a two-sided p-value."""

    p: float | None


def measure(
    task: str,
    metric: str,
    formula: Formula,
    rows: Iterable[tuple[str, str, Sequence[float]]],
    *,
    higher_is_better: bool = True,
) -> Measure:
    """From (item, cluster, counts) rows. An item's rows add up: asked twice, it is still one."""
    sums: dict[tuple[str, str], Sequence[float]] = {}
    for item, cluster, counts in rows:
        earlier = sums.get((item, cluster))
        sums[item, cluster] = counts if earlier is None else list(map(add, earlier, counts))
    items, clusters = [item for item, _ in sums], [cluster for _, cluster in sums]
    totals = np.array(list(sums.values()), dtype=np.float64)
    return Measure(task, metric, formula, items, clusters, totals, higher_is_better)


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
    """Counts are (numerator, denominator). Every cluster with a denominator weighs the same."""
    per_cluster = ratio(totals[:, 0], totals[:, 1])
    defined = ~np.isnan(per_cluster)
    return ratio(weights[:, defined] @ per_cluster[defined], weights[:, defined].sum(axis=1))


def point_value(scored: Measure) -> float | None:
    """The score alone, where no interval is needed."""
    totals = _cluster_totals(scored)
    if not len(totals):
        return None
    return _defined(float(scored.formula(totals, np.ones((1, len(totals))))[0]))


def item_values(scored: Measure) -> Floats | None:
    """Each item's own score, for a metric that is a ratio of two counts."""
    if not scored.items or scored.formula not in (pooled_ratio, mean_of_ratios):
        return None
    return ratio(scored.counts[:, 0], scored.counts[:, 1])


def estimate(scored: Measure, *, seed: int = 0) -> Estimate:
    """The score, with a bootstrap interval that resamples whole clusters."""
    value, draws, clusters = _bootstrap(scored, seed)
    return Estimate(_defined(value), *_interval(draws, clusters), len(scored.items), clusters)


def compare(first: Measure, second: Measure, *, seed: int = 0) -> Difference:
    """`first` minus `second` on the items both have, resampling the same clusters for both."""
    from scipy.special import stdtr

    first, second = first.only(second.items), second.only(first.items)
    value, draws, clusters = _bootstrap(first, seed)
    other_value, other_draws, _ = _bootstrap(second, seed)
    gap, gaps = value - other_value, draws - other_draws
    low, high = _interval(gaps, clusters)
    p = None
    if low is not None and not np.isnan(gap):
        # A t-test on the bootstrap's standard error: counting draws could not go below
        # 1 / RESAMPLES, which a correction for many comparisons needs.
        error = float(np.nanstd(gaps)) * np.sqrt(clusters / (clusters - 1))
        if error > 1e-12:
            p = float(2 * stdtr(clusters - 1, -abs(gap) / error))
        else:  # every cluster agrees, so fall back on the sign test
            p = 1.0 if abs(gap) < 1e-12 else 2.0 ** (1 - clusters)
    return Difference(_defined(gap), low, high, len(first.items), clusters, p)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction for multiple comparisons, in the order given."""
    adjusted, floor = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        floor = max(floor, min(1.0, (len(p_values) - rank) * p_values[index]))
        adjusted[index] = floor
    return adjusted


def _bootstrap(scored: Measure, seed: int) -> tuple[float, Floats, int]:
    totals = _cluster_totals(scored)
    if not len(totals):
        return np.nan, np.empty(0), 0
    scores = scored.formula(totals, _weights(len(totals), seed))
    return float(scores[0]), scores[1:], len(totals)


def _cluster_totals(scored: Measure) -> Floats:
    row_of = {name: row for row, name in enumerate(sorted(set(scored.clusters)))}
    totals = np.zeros((len(row_of), scored.counts.shape[-1]))
    if row_of:
        np.add.at(totals, [row_of[name] for name in scored.clusters], scored.counts)
    return totals


@lru_cache(maxsize=8)
def _weights(clusters: int, seed: int) -> Floats:
    """How often each cluster is drawn in each resample, after a first row for the data as it is."""
    chances = np.full(clusters, 1 / clusters)
    drawn = np.random.default_rng(seed).multinomial(clusters, chances, RESAMPLES)
    weights = np.vstack([np.ones(clusters), drawn])
    weights.flags.writeable = False
    return weights


def _interval(draws: Floats, clusters: int) -> tuple[float | None, float | None]:
    from scipy.special import ndtr, stdtrit

    draws = draws[~np.isnan(draws)]
    if clusters < 2 or not len(draws):
        return None, None
    # Plain 2.5% tails are too narrow with few clusters. This is the expanded percentile
    # interval, which moves them out as far as Student's t would.
    tail = ndtr(np.sqrt(clusters / (clusters - 1)) * stdtrit(clusters - 1, 0.025))
    low, high = np.quantile(draws, [tail, 1 - tail])
    return float(low), float(high)


def _defined(value: float) -> float | None:
    return None if np.isnan(value) else value
