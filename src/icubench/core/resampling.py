"""The arithmetic behind intervals and tests, on plain arrays. `stats` says what is resampled."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Bounds = tuple[float, float] | None

RESAMPLES = 2000
TAIL = 0.025
_NOTHING = 1e-12
_ENOUGH_FOR_PERCENTILES = 10  # clusters


class Resampled(NamedTuple):
    """A value, and what it comes to in each resample. NaN is undefined."""

    value: float
    draws: Floats
    clusters: int
    bounds: Bounds
    at_a_bound: bool = False  # for a difference: its first term is, which its draws do not show
    is_skill: bool = False  # or a difference in skill

    @property
    def standard_error(self) -> float | None:
        if not self._is_measurable:
            return None
        return float(np.nanstd(self.draws) * np.sqrt(self.clusters / (self.clusters - 1)))

    @property
    def _is_measurable(self) -> bool:
        return not (self.clusters < 2 or np.isnan(self.value) or np.isnan(self.draws).all())

    @property
    def interval(self) -> tuple[float | None, float | None]:
        from scipy.special import ndtr, stdtrit

        if not self._is_measurable:
            return None, None
        # Plain 2.5% tails are too narrow with few clusters. This is the expanded percentile
        # interval, which moves them out as far as Student's t would.
        widened = np.sqrt(self.clusters / (self.clusters - 1)) * stdtrit(self.clusters - 1, TAIL)
        low, high = np.quantile(self.draws[~np.isnan(self.draws)], [ndtr(widened), ndtr(-widened)])
        low, high = self._with_unseen_clusters(float(low), float(high))
        if self.is_skill and self.clusters < _ENOUGH_FOR_PERCENTILES:
            return self._with_students_interval(low, high)
        return low, high

    @property
    def p(self) -> float | None:
        """Two-sided, against a true value of 0."""
        from scipy.special import stdtr

        if (error := self.standard_error) is None:
            return None
        if error < _NOTHING:  # every cluster agrees, so fall back on the sign test
            return 1.0 if abs(self.value) < _NOTHING else 2.0 ** (1 - self.clusters)
        # A t-test, since counting draws could not go below 1 / RESAMPLES, which a correction for
        # many comparisons needs.
        return float(2 * stdtr(self.clusters - 1, -abs(self.value) / error))

    def _with_students_interval(self, low: float, high: float) -> tuple[float, float]:
        """No draw lies beyond the clusters, and a few of them often agree in sign by luck."""
        from scipy.special import stdtrit

        reach = float(-stdtrit(self.clusters - 1, TAIL)) * (self.standard_error or 0)
        least, most = self.bounds or (-np.inf, np.inf)
        return min(low, max(least, self.value - reach)), max(high, min(most, self.value + reach))

    def _with_unseen_clusters(self, low: float, high: float) -> tuple[float, float]:
        """Resampling cannot show a kind of cluster that the sample lacks.

        Where all clusters agree, or so many that the interval reaches a bound, allow for the
        largest share of others that a sample of this size could miss (Clopper and Pearson's).
        """
        if self.bounds is None or not self.bounds[0] <= self.value <= self.bounds[1]:
            return low, high
        least, most = self.bounds
        if min(high - low, low - least, most - high) > _NOTHING and not self.at_a_bound:
            return low, high
        unseen = 1 - TAIL ** (1 / self.clusters)
        low = min(max(low, least), self.value - unseen * (self.value - least))
        return low, max(min(high, most), self.value + unseen * (most - self.value))


@lru_cache(maxsize=24)  # a breakdown comes back to the size of each of its groups
def bootstrap_weights(clusters: int) -> Floats:
    """How often each cluster is drawn in each resample, after a first row for the data as it is."""
    chances = np.full(clusters, 1 / clusters)
    drawn = np.random.default_rng(0).multinomial(clusters, chances, RESAMPLES)
    weights = np.vstack([np.ones(clusters), drawn])
    weights.flags.writeable = False
    return weights


def draws_from_jackknife(value: float, without_each: Floats) -> Floats:
    """Bootstrap draws to first order, from the value with each cluster left out in turn."""
    clusters = len(without_each)
    influences = (without_each.mean() - without_each) * (clusters - 1) / clusters
    return np.asarray(value + (bootstrap_weights(clusters)[1:] - 1) @ influences)
