"""Oxford Acute Severity of Illness Score (Johnson et al. 2013)."""

from icubench.records.first_day.scores.bands import Bands, Day, above, band, total, worse_extreme

_TEMPERATURE: Bands = {0: 3, 33.22: 4, above(35.93): 2, above(36.39): 0, 36.89: 2, above(39.88): 6}


def oasis(day: Day) -> float:
    return total(
        band(day["pre_icu_hours"], {0: 5, 0.17: 3, 4.95: 0, 24: 2, 311.8: 1}),
        band(day["age"], {0: 0, 24: 3, 54: 6, 78: 9, 90: 7}),
        band(day["gcs_min"], {3: 10, 8: 4, 14: 3, 15: 0}),
        worse_extreme(day, "heart_rate", {0: 4, 33: 0, 89: 1, 107: 3, above(125): 6}),
        worse_extreme(day, "mbp", {0: 4, 20.65: 3, 51: 2, 61.33: 0, above(143.44): 3}),
        worse_extreme(
            day, "resp_rate", {0: 10, 6: 1, 13: 0, above(22): 1, above(30): 6, above(44): 9}
        ),
        worse_extreme(day, "temperature", _TEMPERATURE),
        band(day["daily_urine"], {0: 10, 671.09: 5, 1427: 1, above(2544.14): 0, above(6896.8): 8}),
        band(day["invasive_ventilation"], {0: 0, 1: 9}),
        band(day["scored_as_elective"], {0: 6, 1: 0}),
    )
