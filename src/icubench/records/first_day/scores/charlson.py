"""Charlson comorbidity index with its points for age (Charlson et al. 1987, 1994)."""

from icubench.records.first_day.conditions import charlson_conditions
from icubench.records.first_day.scores.bands import Day, band, total


def charlson(day: Day) -> float:
    """A gap where the history is unknown."""
    diseases: float = sum(
        condition.charlson * day[condition.name]
        for condition in charlson_conditions()
        if not (condition.superseded_by and day[condition.superseded_by] == 1)
    )
    return diseases + total(band(day["age"], {0: 0, 50: 1, 60: 2, 70: 3, 80: 4}))
