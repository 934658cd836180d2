"""What a RealICU system of your own is written with. See docs/extending.md."""

from icubench.models.interface import short_list, short_text
from icubench.realicu.answers import Assessment, Failure, Finding, Recommendation
from icubench.realicu.bedside.state import BedsideState
from icubench.realicu.bedside.text import state_text
from icubench.realicu.bedside.tracker import Bedside
from icubench.realicu.systems.icu_evo.saved import MemorySnapshot, memory_after
from icubench.realicu.systems.interface import System, View
from icubench.realicu.systems.predictor import predict_assessment, predict_recommendation
from icubench.realicu.systems.tools import Tools
from icubench.realicu.windows import Patient, Window
from icubench.records.events import Event, Kind

__all__ = [
    "Assessment",
    "Bedside",
    "BedsideState",
    "Event",
    "Failure",
    "Finding",
    "Kind",
    "MemorySnapshot",
    "Patient",
    "Recommendation",
    "System",
    "Tools",
    "View",
    "Window",
    "memory_after",
    "predict_assessment",
    "predict_recommendation",
    "short_list",
    "short_text",
    "state_text",
]
