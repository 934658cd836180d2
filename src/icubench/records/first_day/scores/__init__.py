"""Severity scores, one a file. Each reads a stay's first-day values, in which a gap is NaN."""

from math import isnan, nan
from typing import Any

from icubench.records.first_day.conditions import conditions, conditions_coded_by
from icubench.records.first_day.scores.aps_iii import aps_iii
from icubench.records.first_day.scores.bands import Day, total
from icubench.records.first_day.scores.charlson import charlson
from icubench.records.first_day.scores.lods import lods
from icubench.records.first_day.scores.meld import meld
from icubench.records.first_day.scores.oasis import oasis
from icubench.records.first_day.scores.saps_ii import saps_ii
from icubench.records.first_day.scores.sirs import sirs
from icubench.records.first_day.scores.sofa import sofa_by_organ


def add_scores(day: dict[str, Any]) -> dict[str, Any]:
    day |= _coded_conditions(day)
    if day["end_stage_kidney_disease"] == 1:  # its creatinine and urine stage no acute injury
        day |= dict.fromkeys(("kdigo_stage", "kdigo_stage_creatinine", "kdigo_stage_urine"), nan)
    organs = sofa_by_organ(day, as_mimic_code=day["as_mimic_code"] == 1)
    day |= {f"sofa_{organ}": points for organ, points in organs.items()}
    day["sofa"] = total(*organs.values())
    day["sepsis3"] = _sepsis3(day)
    day["sapsii"] = saps_ii(day)
    day["apsiii"] = aps_iii(day)
    day["oasis"] = oasis(day)
    day["lods"] = lods(day)
    day["sirs"] = sirs(day)
    day["meld"] = meld(day)
    day["charlson_comorbidity_index"] = charlson(day)
    return day


def _coded_conditions(day: Day) -> dict[str, int]:
    """Without any codes the history is unknown, which is not the same as healthy."""
    if not (codes := day.get("icd_codes")):
        return {}
    found = frozenset().union(*map(conditions_coded_by, codes))
    return {condition.name: int(condition.name in found) for condition in conditions()}


def _sepsis3(day: Day) -> float:
    """Singer et al. (2016), with the usual baseline SOFA of zero."""
    if isnan(day["suspected_infection"]):
        return nan
    return int(day["infection_is_recent"] == 1 and total(*sofa_by_organ(day).values()) >= 2)
