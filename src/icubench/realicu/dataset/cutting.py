"""Dividing a patient's record into what came before a stay, its windows, and hindsight."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from icubench.realicu.dataset.disease_groups import disease_group
from icubench.realicu.dataset.folder import BenchmarkStay, reveals_outcome
from icubench.realicu.dataset.hindsight import discharge_summary
from icubench.realicu.dataset.thinning import thinned
from icubench.realicu.windows import WINDOW, Course, Hindsight, Patient, split_into_windows
from icubench.records.events import STAFF_LISTS, Clock, Event, Kind, Relevance
from icubench.records.store import Stay

_WHOLE_HISTORY = timedelta(hours=48)  # before entry; of older events only what still matters
_WHOLE_AFTERMATH = timedelta(hours=48)  # after leaving; later, only how the admission ended

_CODED_AT_DISCHARGE = frozenset({Kind.DIAGNOSIS, Kind.BILLED_PROCEDURE})
_LASTING = _CODED_AT_DISCHARGE | {Kind.SEX, Kind.ADMISSION, Kind.DISCHARGE_SUMMARY}
_LATEST_LASTS = frozenset({Kind.DEMOGRAPHIC, Kind.HOME_MEDICATION, Kind.OUTPATIENT, Kind.LAB})


def cut_stay(
    stay: Stay, record: Iterable[Event], clock: Clock, *, thin: bool = True
) -> tuple[BenchmarkStay, Hindsight]:
    """`record` is all of the patient's events. Routine charting in it counts as clinical."""
    events = [
        event._replace(
            available=event.known_at(clock),
            relevance=Relevance.CLINICAL
            if event.relevance is Relevance.ROUTINE
            else event.relevance,
        )
        for event in record
        if not _is_answer_of_another(event, stay)
    ]
    # Not the store's order, which would tell on the charted clock which entry was stored first.
    events.sort(key=lambda e: (e.available, e.time, e.kind, e.name, e.text or "", e.value or 0))
    lists = [event for event in events if event.kind in STAFF_LISTS]
    events = [event for event in events if event.kind not in STAFF_LISTS]
    if thin:
        events = list(thinned(events, stay.enter))
    endings = [event for event in events if _tells_ending(event, stay)]
    others = [event for event in events if not _tells_ending(event, stay)]

    # Whole windows only: a short one would itself announce the end.
    cut = min([stay.leave, *(e.available for e in endings if e.available > stay.enter)])
    end = stay.enter + max(0, (cut - stay.enter) // WINDOW) * WINDOW
    inside = (e for e in others if stay.enter <= e.available < end and not reveals_outcome(e))
    numbered = [event._replace(id=number) for number, event in enumerate(inside)]

    horizon = stay.leave + _WHOLE_AFTERMATH
    later = [e for e in others if end <= e.available and e.time <= horizon and not _of_end(e)]
    later += (e for e in endings if _in_admission(e, stay) or e.time <= horizon)
    later += lists
    later.sort(key=lambda event: event.available)

    name = f"{stay.subject_id}_{stay.stay_id}"
    patient = Patient(stay.enter, stay.age, stay.sex, _history(others, stay.enter))
    row = BenchmarkStay(
        name, stay.subject_id, stay.stay_id, stay.enter, stay.leave, end, stay.age, stay.hospital
    )
    return row, Hindsight(
        course=Course(name, patient, split_into_windows(numbered, stay.enter, end)),
        died=stay.died_in_icu,
        hours=stay.hours,
        disease_group=disease_group(later),
        discharge_summary=discharge_summary(later),
        later_events=tuple(later),
    )


def _is_answer_of_another(event: Event, stay: Stay) -> bool:
    """The staff's lists, and the codes taken from them, belong to one unit stay of an admission."""
    is_answer = event.kind in STAFF_LISTS or event.kind is Kind.DIAGNOSIS
    return is_answer and event.stay_id not in (None, stay.stay_id) and _in_admission(event, stay)


def _tells_ending(event: Event, stay: Stay) -> bool:
    """Whether the event gives away how this stay or its admission ends."""
    if event.relevance is Relevance.END_OF_LIFE or event.kind is Kind.DEATH:
        return True
    if not _of_end(event):
        return False
    if event.kind is Kind.ICU_EXIT or event.hadm_id is None or stay.hadm_id is None:
        return event.time > stay.enter
    return event.hadm_id == stay.hadm_id


def _in_admission(event: Event, stay: Stay) -> bool:
    return stay.hadm_id is not None and event.hadm_id == stay.hadm_id


def _of_end(event: Event) -> bool:
    return reveals_outcome(event) or event.kind in _CODED_AT_DISCHARGE


def _history(events: Sequence[Event], enter: datetime) -> tuple[Event, ...]:
    known = [event for event in events if event.available < enter]
    old = [event for event in known if event.available < enter - _WHOLE_HISTORY]
    latest = {(e.kind, e.concept or e.name): e for e in old if e.kind in _LATEST_LASTS}
    lasting = [
        e for e in old if e.kind in _LASTING or latest.get((e.kind, e.concept or e.name)) is e
    ]
    return (*lasting, *known[len(old) :])
