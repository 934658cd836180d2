"""A stay's features as grouped text for a prompt. It says only what the record shows."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from typing import Any

from icubench.records.first_day.conditions import listed_conditions
from icubench.records.first_day.features import (
    BEYOND_LIMIT,
    CONDITIONS,
    MEDICATIONS,
    SUMMARIES,
    Feature,
    catalogue,
)
from icubench.records.first_day.medications import medications

Values = Mapping[str, Any]

_LEGEND = (
    "Repeated values read: first → last (lowest to highest, mean). This is a summary: what it does "
    "not list is unknown. Scores give no points for an unrecorded input, or for the GCS of an "
    "intubated patient, so they can be too low."
)
_MIMIC_CODE_LEGEND = (
    " Their totals take the urine recorded as the whole day's, and the SOFA total gives no points "
    "for a PaO2/FiO2 of 200 or more on a ventilator."
)
_TOLD_OTHERWISE = {
    "gcs_min",  # it is 15 while intubated, which would read as "awake"
    "gcs_intubated",
    "gcs_intubated_first",
    "gcs_intubated_last",
    "troponin_t_undetectable",
}


def describe_features(
    row: Values, *, admission_codes: bool = False, as_mimic_code: bool = False
) -> str:
    """Describe a row of the catalogue's features. It must never be imputed first."""
    values = {name: value for name, value in row.items() if value not in (None, "")}
    unfounded = _unfounded(values, as_mimic_code)
    lines: defaultdict[str, list[str]] = defaultdict(list)  # by heading
    for feature in _features_with_a_line():
        if feature.name == "gcs_verbal_first" and values.get("gcs_intubated"):
            lines[feature.group].append(_verbal_when_intubated(values))
        elif feature.name == "sofa_cns" and values.get("gcs_intubated"):
            lines[feature.group].append(_nervous_system_when_intubated(values))
        elif feature.name in values and feature.name not in unfounded:
            lines[feature.group].append(_line(feature, values))
    if drugs := [entry.label for entry in medications() if values.get(entry.feature)]:
        lines[MEDICATIONS] = [f"Among those ordered or given: {'; '.join(drugs)}"]
    coded_in = "this admission" if admission_codes else "earlier admissions"
    lines[f"Comorbidities coded in {coded_in}"] = _comorbidities(values)
    sections = ("\n".join([f"## {heading}", *body]) for heading, body in lines.items())
    return "\n".join([_LEGEND + _MIMIC_CODE_LEGEND if as_mimic_code else _LEGEND, *sections])


@cache
def _features_with_a_line() -> tuple[Feature, ...]:
    """A measure has all of its summaries or none, and they share the line of the first."""
    return tuple(
        feature
        for feature in catalogue()
        if feature.summary in (None, SUMMARIES[0])
        and feature.name not in _TOLD_OTHERWISE
        and feature.group not in (CONDITIONS, MEDICATIONS)
    )


def _unfounded(values: Values, as_mimic_code: bool) -> set[str]:
    """The features whose number comes from a convention for gaps, and not from this patient."""

    def lacks(*measures: str) -> bool:
        return any(f"{measure}_max" not in values for measure in measures)

    conditions = {
        "pre_icu_hours": values.get("pre_icu_hours", 0) < 0,  # the admission was registered late
        "bladder_irrigation": not values.get("bladder_irrigation"),
        "sofa_cardiovascular": "vasopressor" not in values,
        "sofa_renal": as_mimic_code and values.get("urine_hours", 24) < 20,
        "sofa_respiration": as_mimic_code and values.get("sofa_respiration", 0) < 3,
        # The infection was suspected over a day before ICU entry, when no SOFA was taken.
        "sepsis3": values.get("sepsis3") == 0
        and values.get("suspected_infection") == 1
        and values.get("sofa", 0) >= 2,
        "meld": lacks("creatinine", "bilirubin_total", "inr"),
        "sirs": lacks("heart_rate", "resp_rate", "temperature", "wbc"),
        "oasis": lacks("heart_rate", "resp_rate"),
        **dict.fromkeys(("sapsii", "apsiii", "lods"), lacks("heart_rate", "creatinine", "wbc")),
    }
    unfounded = {name for name, applies in conditions.items() if applies}
    if not any(name.startswith("sofa_") for name in values.keys() - unfounded):
        unfounded.add("sofa")
    return unfounded


def _line(feature: Feature, values: Values) -> str:
    if measure := feature.measure:
        label = f"{measure.label} ({measure.unit})" if measure.unit else measure.label
        return f"{label}: {_course(measure.name, values)}"
    value = values[feature.name]
    if feature.is_text:
        text = " ".join(value.split())  # on one line, a source's words cannot pose as a heading
    elif feature.levels:
        text = feature.levels.get(value) or _number(value)
    elif feature.name == "age" and value >= 90:
        text = "90+"  # MIMIC hides the exact age
    else:
        text = _number(value)
    return f"{feature.label}: {text} {feature.unit or ''}".rstrip()


def _course(measure: str, values: Values) -> str:
    first, last, low, high, mean = (_number(values[f"{measure}_{end}"]) for end in SUMMARIES)
    if low == high:
        return first
    if low.startswith("<") or high.startswith(">"):  # then the mean is not known
        return f"{first} → {last} ({low} to {high})"
    return f"{first} → {last} ({low} to {high}, {mean})"


def _verbal_when_intubated(values: Values) -> str:
    if "gcs_verbal_first" not in values:
        return "GCS verbal: intubated"
    first, last = (
        "intubated" if values.get(f"gcs_intubated_{end}") else "not intubated"
        for end in ("first", "last")
    )
    testable = _course("gcs_verbal", values)
    return f"GCS verbal: intubated for part of the day ({first} → {last}); otherwise {testable}"


def _nervous_system_when_intubated(values: Values) -> str:
    line = "SOFA nervous system: not testable while intubated"
    if "gcs_verbal_first" in values and "sofa_cns" in values:
        return f"{line}; otherwise {_number(values['sofa_cns'])}"
    return line


def _comorbidities(values: Values) -> list[str]:
    if (index := values.get("charlson_comorbidity_index")) is None:
        return ["history unknown"]
    present = [entry.label for entry in listed_conditions() if values.get(entry.name)]
    return [
        "; ".join(present) or "None of the Charlson conditions was coded",
        f"Charlson index, with age: {_number(index)}",
    ]


def _number(value: float) -> str:
    """Three significant digits, but every digit before the point."""
    limit = round(value, 6)
    if sign := {limit - BEYOND_LIMIT: "<", limit + BEYOND_LIMIT: ">"}.get(value):
        return f"{sign}{limit:g}"
    return f"{value:.0f}" if abs(value) >= 100 else f"{value + 0.0:.3g}"  # + 0.0 makes -0 into 0
