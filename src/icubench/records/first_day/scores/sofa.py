"""Sequential Organ Failure Assessment (Vincent et al. 1996), over the first day."""

from math import nan

from icubench.records.first_day.scores.bands import Bands, Day, above, band, total, worst

_RATIO_ON_ANY_SUPPORT: Bands = {0: 2, 300: 1, 400: 0}


def published_sofa(day: Day) -> float:
    """The total that Sepsis-3 takes, in which a ventilated ratio from 200 to 400 counts too."""
    organs = sofa_by_organ(day)
    ventilated = band(day["sofa_pf_ventilated"], _RATIO_ON_ANY_SUPPORT)
    return total(worst(organs.pop("respiration"), ventilated), *organs.values())


def sofa_by_organ(day: Day) -> dict[str, float]:
    return {
        "respiration": worst(
            # As in mimic-code's first-day SOFA, a ventilated ratio of 200 or more earns nothing.
            band(day["sofa_pf_ventilated"], {0: 4, 100: 3, 200: 0}),
            band(day["sofa_pf_unventilated"], _RATIO_ON_ANY_SUPPORT),
        ),
        "coagulation": band(day["platelets_min"], {0: 4, 20: 3, 50: 2, 100: 1, 150: 0}),
        "liver": band(day["bilirubin_total_max"], {0: 0, 1.2: 1, 2: 2, 6: 3, 12: 4}),
        "cardiovascular": worst(
            band(day["mbp_min"], {0: 1, 70: 0}),
            band(_rate(day, "dobutamine"), {0: 2}),
            band(_rate(day, "dopamine"), {0: 2, above(5): 3, above(15): 4}),
            band(_rate(day, "epinephrine"), {0: 3, above(0.1): 4}),
            band(_rate(day, "norepinephrine"), {0: 3, above(0.1): 4}),
        ),
        "cns": band(day["gcs_min"], {3: 4, 6: 3, 10: 2, 13: 1, 15: 0}),
        "renal": worst(
            band(day["creatinine_max"], {0: 0, 1.2: 1, 2: 2, 3.5: 3, 5: 4}),
            band(day["urineoutput"], {0: 4, 200: 3, 500: 0}),
        ),
    }


def _rate(day: Day, drug: str) -> float:
    """A drug that ran at an unknown rate earns its lowest band."""
    return worst(day[f"{drug}_rate_max"], 0 if drug in day.get("vasoactive_drugs", ()) else nan)
