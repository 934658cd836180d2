"""Sequential Organ Failure Assessment (Vincent et al. 1996), over the first day."""

from math import nan

from icubench.records.first_day.scores.bands import Bands, Day, above, band, worst
from icubench.records.render import as_set_on_pump


def sofa_by_organ(day: Day, *, as_mimic_code: bool = False) -> dict[str, float]:
    """In mimic-code's first-day SOFA, a ventilated PaO2/FiO2 of 200 or more earns nothing."""
    mild: Bands = {200: 0} if as_mimic_code else {200: 2, 300: 1, 400: 0}

    def rate(drug: str) -> float:
        """A drug that ran at an unknown rate earns its lowest band."""
        charted = day[f"{drug}_rate_max"]
        # A pump set to 0.1 is charted as 0.1002, which must not earn the band above 0.1.
        highest = charted if as_mimic_code else as_set_on_pump(charted)
        return worst(highest, 0 if drug in day.get("vasoactive_drugs", ()) else nan)

    return {
        "respiration": worst(
            band(day["sofa_pf_ventilated"], {0: 4, 100: 3, **mild}),
            band(day["sofa_pf_unventilated"], {0: 2, 300: 1, 400: 0}),
        ),
        "coagulation": band(day["platelets_min"], {0: 4, 20: 3, 50: 2, 100: 1, 150: 0}),
        "liver": band(day["bilirubin_total_max"], {0: 0, 1.2: 1, 2: 2, 6: 3, 12: 4}),
        "cardiovascular": worst(
            band(day["mbp_min"], {0: 1, 70: 0}),
            band(rate("dobutamine"), {0: 2}),
            band(rate("dopamine"), {0: 2, above(5): 3, above(15): 4}),
            band(rate("epinephrine"), {0: 3, above(0.1): 4}),
            band(rate("norepinephrine"), {0: 3, above(0.1): 4}),
        ),
        "cns": band(day["sofa_gcs"], {3: 4, 6: 3, 10: 2, 13: 1, 15: 0}),
        "renal": worst(
            band(day["creatinine_max"], {0: 0, 1.2: 1, 2: 2, 3.5: 3, 5: 4}),
            band(day["daily_urine"], {0: 4, 200: 3, 500: 0}),
        ),
    }
