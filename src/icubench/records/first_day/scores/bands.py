"""The notation of the scores.

Bands map the lowest value of each band to its points: {0: 11, 40: 2, 70: 0} gives 11 under 40,
2 from 40 up to 70, and 0 from 70. The first band is open below. A gap gives a gap.
"""

from bisect import bisect_right
from collections.abc import Mapping
from itertools import filterfalse
from math import inf, isnan, nan, nextafter
from typing import Any

Day = Mapping[str, Any]
Bands = Mapping[float, float]


def above(limit: float) -> float:
    """The start of a band that leaves out `limit` itself."""
    return nextafter(limit, inf)


def band(value: float, bands: Bands) -> float:
    return nan if isnan(value) else bands[_start(value, bands)]


def cell(row: float, column: float, table: Mapping[float, Bands]) -> float:
    """The points in a table whose rows and columns are both bands."""
    return band(column, table[_start(row, table)])


def worse_extreme(day: Day, measure: str, bands: Bands) -> float:
    """The points of the measure's lowest or highest value, whichever earns more."""
    return worst(band(day[f"{measure}_min"], bands), band(day[f"{measure}_max"], bands))


def worst(*points: float) -> float:
    return max(filterfalse(isnan, points), default=nan)


def total(*points: float) -> float:
    """The sum, in which what was not measured counts as normal."""
    return sum(filterfalse(isnan, points))


def _start(value: float, bands: Mapping[float, object]) -> float:
    """Where the band that holds `value` starts. Bands are written in rising order."""
    starts = list(bands)
    return starts[bisect_right(starts, value, lo=1) - 1]
