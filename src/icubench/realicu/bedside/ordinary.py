"""Which values a clinician would pass over. The text leaves out their ids and trends."""

from math import inf

from icubench.realicu.bedside.state import Entry
from icubench.realicu.chart import topics

_NORMAL = {
    "heart_rate": (60, 100),
    "sbp": (100, 160),
    "mbp": (70, 110),
    "resp_rate": (10, 22),
    "spo2": (94, 100),
    "temperature": (36, 37.9),
    "gcs_eyes": (4, 4),
    "gcs_verbal": (5, 5),
    "gcs_motor": (6, 6),
    "rass": (0, 0),
    "lactate": (0, 2),
    "ph": (7.35, 7.45),
    "pco2": (35, 45),
    "po2": (80, inf),
    "sodium": (135, 145),
    "potassium": (3.5, 5),
    "bicarbonate": (22, 29),
    "creatinine": (0, 1.1),
    "glucose": (70, 180),
    "hemoglobin": (12, 17),
    "wbc": (4, 11),
    "platelets": (150, 450),
    "inr": (0, 1.3),
}
# A vital sign is steady while its medians lie less than this from its last value.
_SWING = {
    "heart_rate": 10,
    "sbp": 15,
    "mbp": 8,
    "resp_rate": 5,
    "spo2": 3,
    "temperature": 0.7,
    "cvp": 4,
    "cardiac_output": 1,
    "icp": 5,
}


def is_normal(entry: Entry) -> bool:
    value = entry.event.value
    limits = [_NORMAL[topic] for topic in topics(entry.event) if topic in _NORMAL]
    return value is not None and any(low <= value <= high for low, high in limits)


def is_steady(vital: Entry) -> bool:
    last, swing = vital.event.value or 0, _SWING.get(vital.event.concept or "", 0)
    return all(abs(median - last) < swing for _, median in vital.trend)
