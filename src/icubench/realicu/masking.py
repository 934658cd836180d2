"""What a system may not see of the current window when it recommends: what the team did in it."""

import re
from dataclasses import replace
from functools import lru_cache
from typing import Literal

from icubench.realicu.dataset.authors_events import authors_columns
from icubench.realicu.windows import Window
from icubench.records.concepts import concepts
from icubench.records.drugs import drugs_in
from icubench.records.events import Event, Kind

Masking = Literal["strict", "release"]

_ACTIONS = frozenset(
    {
        Kind.INFUSION_START,
        Kind.INFUSION_CHANGE,
        Kind.INFUSION_END,
        Kind.BOLUS,
        Kind.ADMINISTRATION,
        Kind.PRESCRIPTION,
        Kind.PRESCRIPTION_END,
        Kind.PROCEDURE,
        Kind.PROCEDURE_END,
        Kind.CULTURE_SENT,
        Kind.TRANSFER,
        Kind.SERVICE,
    }
)
_RELEASE_ACTIONS = {"DRUG_START", "DRUG_PRESCRIPTION", "PROCEDURE", "BODY_INPUT", "TRANSFER"}
_TRACES_OF_ACTIONS = frozenset({Kind.INFUSED, Kind.INTAKE, Kind.DIAGNOSIS, Kind.BILLED_PROCEDURE})
_RESULTS_OF_ORDERS = frozenset({Kind.LAB, Kind.CULTURE_RESULT, Kind.NOTE, Kind.STUDY})
# Bedside charting that records a treatment: a ventilator's settings betray the intubation.
_TREATMENT_GROUPS = frozenset({"respiratory", "support", "vasoactive"})
_TREATMENT_WORDS = re.compile(
    r"^ventilat|ventilation|intubat|airway|insp\. pressure|tidal|\b(ett|psv|aprv|sbt|niv|o2 flow)\b"
    r"|dialys|ultrafiltrat|fluid removal|crrt|pacemaker|balloon pump|(cooling|warming) device"
    r"|piratory ratio|\(spontaneous\)|^spont (rr|vt)|rsbi|on ventilator|^temporary|iabp|arctic sun"
    r"|^(current )?goal|^circuit|irrigation"
    r"|code status|infusion|medication|\b(dose|drug|puff)\b",
    re.IGNORECASE,
)


def is_action(event: Event) -> bool:
    """Whether the event is something the team ordered, started, changed or stopped."""
    return event.kind in _ACTIONS


def masked(window: Window, masking: Masking = "strict") -> Window:
    """The window without its actions. `release` hides only what the authors' code hides."""
    return masked_with_ids(window, masking)[0]


def masked_with_ids(window: Window, masking: Masking) -> tuple[Window, dict[int, int]]:
    """The masked window, and for every id in it the id that the event has in the benchmark.

    What is left takes the window's lowest ids, since a gap would tell of a hidden action.
    """
    kept = _kept(window, masking)
    lowest = iter(sorted(event.id for event in window.events if event.id is not None))
    shown_id = {event.id: next(lowest) for event in kept if event.id is not None}
    shown = tuple(e if e.id is None else e._replace(id=shown_id[e.id]) for e in kept)
    return replace(window, events=shown), {new: true for true, new in shown_id.items()}


def _kept(window: Window, masking: Masking) -> list[Event]:
    if masking == "release":
        return [e for e in window.events if authors_columns(e)[0] not in _RELEASE_ACTIONS]
    return [e for e in window.events if not _betrays_action(e, window)]


def _betrays_action(event: Event, window: Window) -> bool:
    # The rule looks at one event alone, so a gap in what is shown says nothing about the others.
    if is_action(event) or event.kind in _TRACES_OF_ACTIONS:
        return True
    if event.kind in _RESULTS_OF_ORDERS:
        return event.time >= window.start  # the result shows that the test was just ordered
    if event.kind not in (Kind.CHART, Kind.OUTPUT, Kind.OTHER):
        return False
    if event.concept and concepts()[event.concept].group in _TREATMENT_GROUPS:
        return True
    return _names_treatment(f"{event.name} {event.text or ''}")


@lru_cache(maxsize=20_000)
def _names_treatment(text: str) -> bool:
    return bool(_TREATMENT_WORDS.search(text) or drugs_in(text))
