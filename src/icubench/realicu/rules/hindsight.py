"""What only a labeller can tell: the coded diagnoses, and which samples were wrong."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from icubench.realicu.chart import topics
from icubench.realicu.rules.moment import HOUR, value_of
from icubench.realicu.rules.tables import table
from icubench.records.events import Event, Kind

_ICD = re.compile(r"//ICD//(9|10)//([\w.]+)$")


def coded(later_events: Iterable[Event]) -> dict[str, Event]:
    """The event behind each `coded NAME` and `principal NAME` that holds for this admission."""
    found: dict[str, Event] = {}
    for event in later_events:
        if event.kind is Kind.DIAGNOSIS and (icd := _ICD.search(event.code)):
            version, code = icd[1], icd[2].replace(".", "").upper()
            for name, diagnosis in table("diagnoses").items():
                if re.match(diagnosis[f"icd{version}"], code):
                    found[f"coded {name}"] = event
                    if event.value == 1:
                        found[f"principal {name}"] = event
    return found


def without_implausible(events: Sequence[Event]) -> list[Event]:
    """`events`, in order of time, less each sample that both of its neighbours contradict."""
    limits, series = table("implausible"), defaultdict[str, list[Event]](list)
    for event in events:
        if event.concept and event.value is not None:
            for topic in limits.keys() & topics(event):
                series[topic].append(event)
    wrong = {
        sample
        for topic, samples in series.items()
        for before, sample, after in zip(samples, samples[1:], samples[2:], strict=False)
        if _is_contradicted(sample, (before, after), limits[topic])
    }
    return [event for event in events if event not in wrong]


def _is_contradicted(sample: Event, neighbours: Sequence[Event], limit: Mapping[str, Any]) -> bool:
    value, others = value_of(sample), [value_of(event) for event in neighbours]
    hours = max(abs(event.time - sample.time) for event in neighbours) / HOUR
    if value < min(others):
        low, high, within = value, min(others), limit.get("dip_hours", 0)
    else:
        low, high, within = max(others), value, limit.get("peak_hours", 0)
    far = high - low >= limit["by"] and high >= low * limit.get("times", 1)
    return bool(far and within and hours <= within)
