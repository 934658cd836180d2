"""Pooling one score over sites that may truly differ: a random-effects mean.

The variance between sites is Paule and Mandel's. The interval is Hartung and Knapp's, never made
narrower by sites that happen to agree. Both suit the few sites that a study has.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt

import numpy as np

from icubench.core.resampling import TAIL


@dataclass(frozen=True)
class Pooled:
    value: float
    low: float
    high: float
    weights: Sequence[float]  # of the sites; they add up to 1
    tau: float  # the standard deviation of the sites' true scores
    i_squared: float  # the share of the sites' spread that chance does not explain
    p: float  # of Cochran's Q, against sites that do not differ


def pool(values: Sequence[float], standard_errors: Sequence[float]) -> Pooled:
    """For two sites or more, each with a standard error above 0."""
    from scipy.optimize import brentq
    from scipy.special import chdtrc, stdtrit

    scores, variances, freedom = np.array(values), np.square(standard_errors), len(values) - 1

    def spread(between: float) -> float:
        """Cochran's Q, if the sites' true scores have this variance."""
        weights = 1 / (variances + between)
        return float(weights @ (scores - np.average(scores, weights=weights)) ** 2)

    q, between = spread(0), 0.0
    if q > freedom:  # at twice the scores' own variance, the spread is sure to be under `freedom`
        between = brentq(lambda guess: spread(guess) - freedom, 0, 2 * scores.var(ddof=1))
    weights = 1 / (variances + between)
    mean = float(np.average(scores, weights=weights))
    margin = float(stdtrit(freedom, 1 - TAIL)) / sqrt(weights.sum())
    return Pooled(
        value=mean,
        low=mean - margin,
        high=mean + margin,
        weights=(weights / weights.sum()).tolist(),
        tau=sqrt(between),
        i_squared=1 - freedom / q if q > freedom else 0.0,
        p=float(chdtrc(freedom, q)),
    )
