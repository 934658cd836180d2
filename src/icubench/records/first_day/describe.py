"""A stay's features as grouped text for a prompt. What was not measured is left out."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from functools import cache
from typing import Any, NamedTuple

from icubench.records.first_day.features import (
    CONDITIONS,
    ID_COLUMNS,
    SUMMARIES,
    Feature,
    Measure,
    catalogue,
)

Row = Mapping[str, Any]

_LEGEND = (
    "Repeated values read: first → last (lowest to highest, mean). What is not listed was not "
    "recorded. Scores count unrecorded inputs as normal, and an intubated patient as GCS 15. "
    "The SOFA listed gives no points for a PaO2/FiO2 of 200 or more on a ventilator."
)
_GAPS = (None, "")
# The GCS total is 15 while intubated, which would read as "awake".
_TOLD_OTHERWISE = {"gcs_min", "gcs_intubated", "gcs_intubated_first", "gcs_intubated_last"}


def describe_features(row: Row, features: Sequence[Feature] | None = None) -> str:
    """Describe measured values; a row must never be imputed first.

    `features` gives the labels and units, by default the catalogue's. Other columns are listed
    by their own names, so pass `()` for a table whose units may not be ours.
    """
    known, subjects = _catalogue_layout() if features is None else _layout(features)
    # NaN is the one value that differs from itself.
    values = {name: value for name, value in row.items() if value not in _GAPS and value == value}
    lines: dict[str, dict[str, str]] = defaultdict(dict)  # group, then what the line is about
    for about, (feature, columns) in subjects.items():
        if about == "gcs_verbal" and values.get("gcs_intubated"):
            lines[feature.group][about] = _verbal_when_intubated(values)
        elif not values.keys().isdisjoint(columns):
            lines[feature.group][about] = _line(feature, values)
    if "charlson_comorbidity_index" in known:
        lines[CONDITIONS] = dict(_history(values, known))
    others = "Other" if known else "Recorded values"
    for name, value in values.items():
        if name not in known and name not in ID_COLUMNS:
            lines[others][name] = f"{_plain(name)}: {_plain(value)}"
    sections = ["\n".join([f"## {group}", *found.values()]) for group, found in lines.items()]
    return "\n".join([_LEGEND, *sections] if known else sections)


class _Layout(NamedTuple):
    known: Mapping[str, Feature]
    subjects: Mapping[str, tuple[Feature, Set[str]]]  # one for each line, with the columns it tells


def _layout(features: Sequence[Feature]) -> _Layout:
    subjects: dict[str, tuple[Feature, set[str]]] = {}
    for feature in features:
        if feature.name not in _TOLD_OTHERWISE and feature.group != CONDITIONS:
            about = feature.measure.name if feature.measure else feature.name
            subjects.setdefault(about, (feature, set()))[1].add(feature.name)
    return _Layout({feature.name: feature for feature in features}, subjects)


@cache
def _catalogue_layout() -> _Layout:
    return _layout(catalogue())


def _line(feature: Feature, values: Row) -> str:
    if feature.measure:
        return _measure_line(feature.measure, values)
    value = values[feature.name]
    if feature.name == "age" and not isinstance(value, str) and value >= 90:
        text = "90+"  # MIMIC hides the exact age
    elif feature.levels:
        text = feature.levels.get(value) or _plain(value)
    else:
        text = _number(value)
    return f"{feature.label}: {text} {feature.unit or ''}".rstrip()


def _measure_line(measure: Measure, values: Row) -> str:
    label = f"{measure.label} ({measure.unit})" if measure.unit else measure.label
    return f"{label}: {_course(measure.name, values)}"


def _course(measure: str, values: Row) -> str:
    found = [values.get(f"{measure}_{summary}") for summary in SUMMARIES]
    if None in found:
        pairs = zip(SUMMARIES, found, strict=True)
        return ", ".join(f"{name} {_number(value)}" for name, value in pairs if value is not None)
    first, last, low, high, mean = map(_number, found)
    return first if low == high else f"{first} → {last} ({low} to {high}, {mean})"


def _verbal_when_intubated(values: Row) -> str:
    testable = _course("gcs_verbal", values)
    if not testable:
        return "GCS verbal: intubated"
    first, last = (
        "intubated" if values.get(f"gcs_intubated_{end}") else "not intubated"
        for end in ("first", "last")
    )
    return f"GCS verbal: intubated for part of the day ({first} → {last}); otherwise {testable}"


def _history(values: Row, known: Mapping[str, Feature]) -> Iterator[tuple[str, str]]:
    index = "charlson_comorbidity_index"
    if index not in values:
        yield index, "history unknown"
        return
    flags = [each for each in known.values() if each.group == CONDITIONS and each.levels]
    present = [flag.label for flag in flags if values.get(flag.name)]
    yield "conditions", "; ".join(present) or "None of the Charlson conditions"
    yield index, _line(known[index], values)


def _number(value: Any) -> str:
    """Three significant digits, but every digit before the point."""
    if isinstance(value, str):
        return _plain(value)
    return f"{value:.0f}" if abs(value) >= 100 else f"{value + 0.0:.3g}"


def _plain(value: object) -> str:
    """A user's value on one line, so that it cannot pose as a heading."""
    return f"{value:.7g}" if isinstance(value, float) else " ".join(str(value).split())
