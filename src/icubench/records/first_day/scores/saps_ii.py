"""Simplified Acute Physiology Score II (Le Gall et al. 1993). It has no look-back."""

from icubench.records.first_day.scores.bands import Day, band, total, worse_extreme


def saps_ii(day: Day) -> float:
    return total(
        band(day["age"], {0: 0, 40: 7, 60: 12, 70: 15, 75: 16, 80: 18}),
        worse_extreme(day, "heart_rate_icu", {0: 11, 40: 2, 70: 0, 120: 4, 160: 7}),
        worse_extreme(day, "sbp_icu", {0: 13, 70: 5, 100: 0, 200: 2}),
        band(day["temperature_icu_max"], {0: 0, 39: 3}),
        band(day["saps_pf"], {0: 11, 100: 9, 200: 6}),  # only if ventilated or on CPAP
        band(day["saps_urine"], {0: 11, 500: 4, 1000: 0}),
        band(day["bun_icu_max"], {0: 0, 28: 6, 84: 10}),
        worse_extreme(day, "wbc_icu", {0: 12, 1: 0, 20: 3}),
        worse_extreme(day, "potassium_icu", {0: 3, 3: 0, 5: 3}),
        worse_extreme(day, "sodium_icu", {0: 5, 125: 0, 145: 1}),
        band(day["bicarbonate_icu_min"], {0: 6, 15: 3, 20: 0}),
        band(day["bilirubin_total_icu_max"], {0: 0, 4: 4, 6: 9}),
        band(day["gcs_icu_min"], {3: 26, 6: 13, 9: 7, 11: 5, 14: 0}),
        _chronic_disease(day),
        _type_of_admission(day),
    )


def _chronic_disease(day: Day) -> int:
    points = {"aids": 17, "haematological_cancer": 10, "metastatic_cancer": 9}
    return max((points[name] for name in points if day[name] == 1), default=0)


def _type_of_admission(day: Day) -> int:
    if day["first_service_surgical"] != 1:
        return 6
    return 0 if day["scored_as_elective"] == 1 else 8
