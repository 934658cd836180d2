"""Model for End-stage Liver Disease, with sodium (Kamath et al. 2001; OPTN policy of 2016)."""

from math import isnan, log

from icubench.records.first_day.scores.bands import Day


def meld(day: Day) -> float:
    creatinine = 4 if day["dialysis_present"] == 1 else min(_at_least_1(day["creatinine_max"]), 4)
    risk = (
        0.957 * log(creatinine)
        + 0.378 * log(_at_least_1(day["bilirubin_total_max"]))
        + 1.120 * log(_at_least_1(day["inr_max"]))
        + 0.643
    )
    initial = min(round(10 * risk), 40)
    if initial <= 11 or isnan(day["sodium_min"]):
        return initial
    deficit: float = 137 - min(max(day["sodium_min"], 125), 137)
    return round(initial + 1.32 * deficit - 0.033 * initial * deficit, 3)


def _at_least_1(value: float) -> float:
    return value if value > 1 else 1
