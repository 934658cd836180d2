"""The acute physiology score of APACHE III (Knaus et al. 1991)."""

from functools import partial
from math import isnan, nan

from icubench.records.first_day.scores.bands import Bands, Day, band, cell, total, worst

# By pH, then by pCO2.
_ACID_BASE: dict[float, Bands] = {
    0: {0: 12, 50: 4},
    7.20: {0: 9, 30: 6, 40: 3, 50: 2},
    7.30: {0: 9, 30: 0, 45: 1},
    7.35: {0: 5, 30: 0, 45: 1},
    7.45: {0: 5, 30: 0, 35: 2, 45: 12},
    7.50: {0: 3, 40: 12},
    7.60: {0: 0, 25: 3, 40: 12},
}

# By GCS verbal, then by GCS motor. The score leaves out combinations that cannot occur.
_EYES_CLOSED: dict[float, Bands] = {
    1: {1: 48, 3: 33, 5: 16},
    2: {1: 29, 3: 24, 5: nan},
    4: {1: nan},
}
_EYES_OPEN: dict[float, Bands] = {
    1: {1: 29, 3: 24, 5: 15},
    2: {1: 29, 3: 24, 5: 13, 6: 10},
    4: {1: 13, 5: 8, 6: 3},
    5: {1: 3, 6: 0},
}


def aps_iii(day: Day) -> float:
    furthest = partial(_furthest_from_normal, day)
    return total(
        furthest("heart_rate", 75, {0: 8, 40: 5, 50: 0, 100: 1, 110: 5, 120: 7, 140: 13, 155: 17}),
        furthest("mbp", 90, {0: 23, 40: 15, 60: 7, 70: 6, 80: 0, 100: 4, 120: 7, 130: 9, 140: 10}),
        furthest("temperature", 38, {0: 20, 33: 16, 33.5: 13, 34: 8, 35: 2, 36: 0, 40: 4}),
        furthest("resp_rate", 19, _breathing_bands(day)),
        furthest("hematocrit", 45.5, {0: 3, 41: 0, 50: 3}),
        furthest("wbc", 11.5, {0: 19, 1: 5, 3: 0, 20: 1, 25: 5}),
        furthest("sodium", 145.5, {0: 3, 120: 2, 135: 0, 155: 4}),
        furthest("albumin", 3.5, {0: 11, 2: 6, 2.5: 0, 4.5: 4}),
        furthest("glucose glucose_bedside gas_glucose", 130, {0: 8, 40: 9, 60: 0, 200: 3, 350: 5}),
        band(day["bun_max"], {0: 0, 17: 2, 20: 7, 40: 11, 80: 12}),
        band(day["bilirubin_total_max"], {0: 0, 2: 5, 3: 6, 5: 8, 8: 16}),
        band(day["daily_urine"], {0: 15, 400: 8, 600: 7, 900: 5, 1500: 4, 2000: 0, 4000: 1}),
        _creatinine(day),
        _oxygenation(day),
        worst(*(cell(ph, pco2, _ACID_BASE) for ph, pco2 in day.get("aps_ph_and_pco2", ()))),
        _neurology(day),
    )


def _furthest_from_normal(day: Day, measures: str, normal: float, bands: Bands) -> float:
    """The points of the value furthest from `normal`, even if another would earn more."""
    extremes = [day[f"{name}_{end}"] for name in measures.split() for end in ("min", "max")]
    ranked = [(round(abs(x - normal), 6), band(x, bands)) for x in extremes if not isnan(x)]
    return max(ranked)[1] if ranked else nan


def _breathing_bands(day: Day) -> Bands:
    slow: Bands = {0: 0} if day["invasive_ventilation"] == 1 else {0: 17, 6: 8, 12: 7}
    return {**slow, 14: 0, 25: 6, 35: 9, 40: 11, 50: 18}


def _creatinine(day: Day) -> float:
    chronic = day["advanced_kidney_disease"] == 1
    if day["creatinine_max"] >= 1.5 and day["daily_urine"] < 410 and not chronic:
        return 10  # acute renal failure
    return _furthest_from_normal(day, "creatinine", 1, {0: 3, 0.5: 0, 1.5: 4, 1.95: 7})


def _oxygenation(day: Day) -> float:
    """Score a pO2 taken off the ventilator; failing that, the gradient on 50% oxygen or more."""
    if not isnan(day["aps_po2"]):
        return band(day["aps_po2"], {0: 15, 50: 5, 70: 2, 80: 0})
    return band(day["aps_aado2"], {0: 0, 100: 7, 250: 9, 350: 11, 500: 14})


def _neurology(day: Day) -> float:
    parts = day.get("worst_gcs_parts")  # none while intubated
    if parts is None or None in parts:
        return nan
    eyes, verbal, motor = parts
    return cell(verbal, motor, _EYES_CLOSED if eyes == 1 else _EYES_OPEN)
