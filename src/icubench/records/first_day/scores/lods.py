"""Logistic Organ Dysfunction System (Le Gall et al. 1996): each organ's worst finding."""

from math import isnan, nan

from icubench.records.first_day.scores.bands import Day, above, band, total, worse_extreme, worst


def lods(day: Day) -> float:
    neurologic = band(day["gcs_min"], {3: 5, 6: 3, 9: 1, 14: 0})
    cardiovascular = worst(
        worse_extreme(day, "heart_rate", {0: 5, 30: 0, 140: 1}),
        worse_extreme(day, "sbp", {0: 5, 40: 3, 70: 1, 90: 0, 240: 1, 270: 3}),
    )
    pulmonary = band(day["lods_pf"], {0: 3, 150: 1})  # only if ventilated or on CPAP
    haematologic = worst(
        worse_extreme(day, "wbc", {0: 3, 1: 1, 2.5: 0, 50: 1}),
        band(day["platelets_min"], {0: 1, 50: 0}),
    )
    hepatic = worst(
        band(day["bilirubin_total_max"], {0: 0, 2: 1}),
        band(day["pt_max"], {0: 0, above(15): 1}),  # 3 s over a standard of 12
    )
    return total(neurologic, cardiovascular, _renal(day), pulmonary, haematologic, hepatic)


def _renal(day: Day) -> float:
    """mimic-code needs all three values, and scores urea nitrogen from 7.5 instead of 17."""
    as_mimic_code = day["as_mimic_code"] == 1
    points = (
        band(day["bun_max"], {0: 0, 7.5 if as_mimic_code else 17: 1, 28: 3, 56: 5}),
        band(day["creatinine_max"], {0: 0, 1.2: 1, 1.6: 3}),
        band(day["daily_urine"], {0: 5, 500: 3, 750: 0, 10_000: 3}),
    )
    return nan if as_mimic_code and any(map(isnan, points)) else worst(*points)
