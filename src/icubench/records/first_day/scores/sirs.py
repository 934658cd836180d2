"""How many criteria of the systemic inflammatory response were met (Bone et al. 1992)."""

from icubench.records.first_day.scores.bands import Day


def sirs(day: Day) -> int:
    criteria = (
        day["temperature_min"] < 36 or day["temperature_max"] > 38,
        day["heart_rate_max"] > 90,
        day["resp_rate_max"] > 20 or day["abg_pco2_min"] < 32,
        day["wbc_min"] < 4 or day["wbc_max"] > 12 or day["bands_max"] > 10,
    )
    return sum(criteria)
