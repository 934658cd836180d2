"""The windows to label, each with its recorded actions worded as orders."""

from datetime import datetime, timedelta

from icubench.core.progress import progress
from icubench.realicu.dataset.folder import RealIcuDataset
from icubench.realicu.dataset.label_files import Span
from icubench.realicu.dataset.window_sets import WindowSet
from icubench.realicu.labelling.oracle_prompt import gradable
from icubench.realicu.windows import Course
from icubench.records.events import Event, Kind
from icubench.records.render import describe, elapsed, heading
from icubench.review.database import Item

_ORDERS = {
    Kind.INFUSION_START: "Start",
    Kind.INFUSION_CHANGE: "Adjust",
    Kind.INFUSION_END: "Stop",
    Kind.BOLUS: "Give",
    Kind.ADMINISTRATION: "Give",
    Kind.PRESCRIPTION: "Start",
    Kind.PRESCRIPTION_END: "Stop",
    Kind.PROCEDURE_END: "Stop",
    Kind.CULTURE_SENT: "Send culture:",
    Kind.TRANSFER: "Transfer to",
    Kind.SERVICE: "Hand over to",
}


def window_items(benchmark: RealIcuDataset, windows: WindowSet) -> list[Item]:
    items: list[Item] = []
    with progress("Preparing windows", len(windows.spans)) as advance:
        for stay, spans in windows.spans.items():
            course = benchmark.course(stay)
            verbs = _rate_changes(course)
            for span, window in zip(spans, windows.windows_of(course), strict=True):
                actions = [
                    {
                        "id": event.id,
                        "shown": f"{heading(event)}: {describe(event)}",
                        "name": _as_order(event, verbs.get(event.id)),
                    }
                    for event in gradable(window)
                ]
                subject = f"Stay {benchmark.stay(stay).stay_id}"
                content = {"span": span, "actions": actions}
                items.append(Item(len(items) + 1, "window", subject, window_title(span), content))
            advance(1)
    return items


def span_of(item: Item) -> Span:
    return Span(*item.content["span"])


def window_title(span: Span) -> str:
    entry = datetime.min
    start, end = (elapsed(entry + timedelta(seconds=round(h * 3600)), entry) for h in span[1:])
    return f"Hour {start}–{end}"


def _as_order(event: Event, verb: str | None) -> str:
    """A well-graded action becomes a reference that a model's advice is matched against."""
    return f"{verb or _ORDERS.get(event.kind, '')} {event.name or event.text or ''}".strip()[:200]


def _rate_changes(course: Course) -> dict[int | None, str]:
    """Whether each change of an infusion's rate was up or down, by event id."""
    last: dict[tuple[str, int | None, str | None], float] = {}
    verbs = {}
    for event in (event for window in course.windows for event in window.events):
        if event.kind in (Kind.INFUSION_START, Kind.INFUSION_CHANGE) and event.value is not None:
            line = event.name, event.link_order_id, event.unit
            if event.kind is Kind.INFUSION_CHANGE and last.get(line, event.value) != event.value:
                verbs[event.id] = "Increase" if event.value > last[line] else "Decrease"
            last[line] = event.value
    return verbs
