"""A stay's features as grouped text for a prompt. What was not measured is left out."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from typing import Any

from icubench.records.first_day.conditions import charlson_conditions
from icubench.records.first_day.features import CONDITIONS, SUMMARIES, Feature, catalogue

Values = Mapping[str, Any]

_LEGEND = (
    "Repeated values read: first → last (lowest to highest, mean). What is not listed was not "
    "recorded. Scores count unrecorded inputs as normal, and an intubated patient as GCS 15. "
    "The SOFA listed gives no points for a PaO2/FiO2 of 200 or more on a ventilator."
)
# The GCS total is 15 while intubated, which would read as "awake".
_TOLD_OTHERWISE = {"gcs_min", "gcs_intubated", "gcs_intubated_first", "gcs_intubated_last"}


def describe_features(row: Values, *, admission_codes: bool = False) -> str:
    """Describe a row of the catalogue's features. It must never be imputed first."""
    values = {name: value for name, value in row.items() if value not in (None, "")}
    lines: defaultdict[str, list[str]] = defaultdict(list)  # by heading
    for feature in _features_with_a_line():
        if feature.name == "gcs_verbal_first" and values.get("gcs_intubated"):
            lines[feature.group].append(_verbal_when_intubated(values))
        elif feature.name in values:
            lines[feature.group].append(_line(feature, values))
    coded_in = "this admission" if admission_codes else "earlier admissions"
    lines[f"Comorbidities coded in {coded_in}"] = _comorbidities(values)
    sections = ("\n".join([f"## {heading}", *body]) for heading, body in lines.items())
    return "\n".join([_LEGEND, *sections])


@cache
def _features_with_a_line() -> tuple[Feature, ...]:
    """A measure has all of its summaries or none, and they share the line of the first."""
    return tuple(
        feature
        for feature in catalogue()
        if feature.summary in (None, SUMMARIES[0])
        and feature.name not in _TOLD_OTHERWISE
        and feature.group != CONDITIONS
    )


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
    return first if low == high else f"{first} → {last} ({low} to {high}, {mean})"


def _verbal_when_intubated(values: Values) -> str:
    if "gcs_verbal_first" not in values:
        return "GCS verbal: intubated"
    first, last = (
        "intubated" if values.get(f"gcs_intubated_{end}") else "not intubated"
        for end in ("first", "last")
    )
    testable = _course("gcs_verbal", values)
    return f"GCS verbal: intubated for part of the day ({first} → {last}); otherwise {testable}"


def _comorbidities(values: Values) -> list[str]:
    if (index := values.get("charlson_comorbidity_index")) is None:
        return ["history unknown"]
    present = [entry.label for entry in charlson_conditions() if values.get(entry.name)]
    return [
        "; ".join(present) or "None of the Charlson conditions",
        f"Charlson index, with age: {_number(index)}",
    ]


def _number(value: float) -> str:
    """Three significant digits, but every digit before the point."""
    return f"{value:.0f}" if abs(value) >= 100 else f"{value + 0.0:.3g}"  # + 0.0 makes -0 into 0
