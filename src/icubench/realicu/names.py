"""The names of tasks, protocols and probes. Commands' signatures use them, so it imports little."""

from functools import lru_cache
from typing import Literal

Task = Literal["patient_status", "active_risks", "recommendation", "red_flags"]
"""What is scored. The first three are the authors' names."""

ProtocolName = Literal["strict", "paper", "release"]
ProbeKind = Literal["contraindication", "anchoring"]


@lru_cache(maxsize=2**12)  # every window of every measure asks, and then shares one string
def patient_of(stay: str) -> str:
    """A stay is named <subject_id>_<stay_id>."""
    return stay.rpartition("_")[0]
