"""The record from before ICU entry, as text of bounded length."""

from icubench.models.interface import estimate_tokens
from icubench.realicu.windows import Patient
from icubench.records.events import Event, Kind
from icubench.records.render import render_events

_MOST_DISCHARGE_SUMMARIES = 2
# Age and sex are told elsewhere. Insurance, race and the like have no place in clinical advice.
_LEFT_OUT = frozenset({Kind.BIRTH, Kind.SEX, Kind.DEMOGRAPHIC})
_DISTINCT_BY_TEXT = frozenset({Kind.DISCHARGE_SUMMARY, Kind.NOTE, Kind.CULTURE_RESULT})


def history_text(patient: Patient, tokens: int) -> str:
    """The latest entry of each item, newest first until `tokens` are spent; blank if none."""
    latest = {_item(event): event for event in patient.history if event.kind not in _LEFT_OUT}
    newest_first = sorted(latest.values(), key=lambda event: event.available, reverse=True)
    summaries = [event for event in newest_first if event.kind is Kind.DISCHARGE_SUMMARY]
    too_old = set(summaries[_MOST_DISCHARGE_SUMMARIES:])

    kept = []
    for event in newest_first:
        cost = estimate_tokens(render_events([event], patient.entered))
        if cost <= tokens and event not in too_old:
            kept.append(event)
            tokens -= cost
    omitted = len(newest_first) - len(kept)
    text = render_events(reversed(kept), patient.entered)
    return f"({omitted} entries are left out for length)\n{text}" if omitted and text else text


def _item(event: Event) -> tuple[object, ...]:
    """What makes an event a repeat of another. Two answers to one question are both kept."""
    by_text = event.kind in _DISTINCT_BY_TEXT or (event.kind is Kind.CHART and event.value is None)
    return event.kind, event.concept or event.name, event.text if by_text else None
