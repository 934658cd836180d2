"""Fitting a stay of any length into the Oracle's context, saying what is not shown in full.

A stay that fits is shown whole. Otherwise each background section may take an eighth of the room,
an outline of the whole stay takes up to half of what is left, and the rest goes to the windows
nearest the one under review, in full.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import accumulate

from icubench.core.templates import Templates
from icubench.models.interface import estimate_tokens
from icubench.realicu.bedside.infusions import Infusions
from icubench.realicu.bedside.medicines import without_idle_order_ends
from icubench.realicu.chart import DOSE_KINDS, topics
from icubench.realicu.masking import is_action
from icubench.realicu.windows import Course, Hindsight, Window
from icubench.records.concepts import concepts
from icubench.records.drugs import drugs_in
from icubench.records.events import STAFF_LISTS, Event, Kind, Relevance
from icubench.records.render import describe, elapsed, news_in, quantity, render_events

_OUTLINED = (
    *("heart_rate", "mbp", "spo2", "resp_rate", "temperature", "fio2", "peep", "gcs_motor", "icp"),
    *("lactate", "ph", "pco2", "creatinine", "sodium", "potassium", "glucose"),
    *("bilirubin_total", "hemoglobin", "platelets", "wbc", "inr"),
)
_ENDINGS = (Kind.DEATH, Kind.DISCHARGE, Kind.DIAGNOSIS, Kind.BILLED_PROCEDURE)
# The heading gives both. They are dated at birth, which would tell an age that is hidden over 89.
_AGE_AND_SEX = (Kind.BIRTH, Kind.SEX)
_NOTHING_FOUND = re.compile(r"\b(no|not)\b|^negative|negative for", re.IGNORECASE)
_HEADINGS_TOKENS = 80


@dataclass(frozen=True)
class SharedPart:
    """What every prompt of a stay begins with."""

    text: str
    tokens: int
    block_hours: int  # of the outline; 0 if the stay is shown whole
    shortened: tuple[str, ...]  # the sections that end in a line saying how much is left out


class StayRecord:
    """One stay as text. Each window is rendered once, however many prompts show it."""

    def __init__(self, known: Hindsight, templates: Templates) -> None:
        windows = tuple(without_idle_order_ends(known.course))
        self._known = replace(known, course=replace(known.course, windows=windows))
        self._templates = templates
        self._entered = entered = known.course.patient.entered
        self._windows = [render_events(w.events, entered) for w in windows]
        self._running = list(_running_at_each_start(known.course))
        self._sizes = [estimate_tokens(f"{text}\n") if text else 0 for text in self._windows]
        self._shared: dict[int, SharedPart] = {}

    def prompt(self, window: Window, tokens: int) -> tuple[str, SharedPart]:
        """The text for one window. It exceeds `tokens` only if the window itself leaves no room."""
        if tokens not in self._shared:
            self._shared[tokens] = self._fit_shared(tokens)
        shared = self._shared[tokens]
        parts = {
            "start": elapsed(window.start, self._entered),
            "end": elapsed(window.end, self._entered),
            "running": self._running[window.index],
            "window": self._windows[window.index],
            "actions": render_events(self.actions_in(window), self._entered),
        }
        room = tokens - shared.tokens - sum(map(estimate_tokens, parts.values())) - _HEADINGS_TOKENS
        before, after = self._neighbours(window.index, room) if shared.block_hours else ("", "")
        rest = self._templates.render("window", before=before, after=after, **parts)
        return f"{shared.text}\n\n{rest}", shared

    def actions_in(self, window: Window) -> list[Event]:
        """Those that the window's text shows."""
        return gradable(self._known.course.windows[window.index])

    @cached_property
    def _last_events(self) -> list[Event]:
        """What happened in the ICU after the last window, such as comfort care."""
        left = self._entered + timedelta(hours=self._known.hours)
        # Endings have sections of their own, and the staff's lists are another set's labels.
        hidden = (*_ENDINGS, Kind.DISCHARGE_SUMMARY, *STAFF_LISTS)
        return [e for e in self._known.later_events if e.time <= left and e.kind not in hidden]

    def _fit_shared(self, tokens: int) -> SharedPart:
        """The first that fits: everything, the background cut short, or the stay in outline."""
        full = _background(self._known)
        too_long = [title for title, text in full.items() if estimate_tokens(text) > tokens // 8]
        cut = full | {title: _shorten(full[title], tokens // 8) for title in too_long}

        last = render_events(self._last_events, self._entered)
        # The window under review is shown again, and its actions a third time.
        repeated = 2 * max(self._sizes) + _HEADINGS_TOKENS
        repeated += estimate_tokens(max(self._running, key=len))
        whole_stay = sum(self._sizes) + estimate_tokens(last) + repeated
        for background, shortened in ((full, []), (cut, too_long)):
            if self._part(background).tokens + whole_stay <= tokens:
                return self._part(background, _joined([*self._windows, last]), 0, shortened)

        room = (tokens - self._part(cut, block_hours=1).tokens) // 2
        hours, outline = self._finest_outline(room)
        if estimate_tokens(outline) > room:
            return self._part(cut, _shorten(outline, room), hours, [*too_long, "Outline"])
        return self._part(cut, outline, hours, too_long)

    def _part(
        self,
        background: dict[str, str],
        trajectory: str = "",
        block_hours: int = 0,
        shortened: Iterable[str] = (),
    ) -> SharedPart:
        text = self._templates.render(
            "stay",
            patient=self._known.course.patient,
            hours=self._known.hours,
            died=self._known.died,
            background=background,
            block_hours=block_hours,
            trajectory=trajectory,
        )
        return SharedPart(text, estimate_tokens(text), block_hours, tuple(shortened))

    def _finest_outline(self, tokens: int) -> tuple[int, str]:
        in_windows = (event for window in self._known.course.windows for event in window.events)
        # Sifted once, since a long stay is outlined at several sizes.
        events, hours = [*filter(_may_be_outlined, (*in_windows, *self._last_events))], 2
        while True:
            outline = _outline(events, self._entered, hours)
            size = estimate_tokens(outline)
            if size <= max(tokens, 1) or hours >= self._known.hours:
                return hours, outline
            # Blocks twice as long can at best halve the text, so some sizes need no trying.
            hours *= 2 ** math.ceil(math.log2(size / max(tokens, 1)))

    def _neighbours(self, index: int, tokens: int) -> tuple[str, str]:
        """As many windows as fit, taken in turn from each side."""
        first, last = index, index + 1
        while first > 0 or last < len(self._windows):
            go_back = first > 0 and (index - first < last - index or last == len(self._windows))
            tokens -= self._sizes[first - 1 if go_back else last]
            if tokens < 0:
                break
            first, last = (first - 1, last) if go_back else (first, last + 1)
        return _joined(self._windows[first:index]), _joined(self._windows[index + 1 : last])


def gradable(window: Window) -> list[Event]:
    return [event for _, event in news_in(window.events) if is_action(event)]


def _running_at_each_start(course: Course) -> Iterator[str]:
    """A bag may have been hung days ago, in a part of the stay that is shown only in outline."""
    infusions = Infusions()
    infusions.add(course.patient.history)
    for window in course.windows:
        infusions.forget(window.start)
        yield "; ".join(describe(bag.rate.event) for bag in infusions.at(window.start))
        infusions.add(window.events)


def _background(known: Hindsight) -> dict[str, str]:
    patient = known.course.patient
    endings = [event for event in known.later_events if event.kind in _ENDINGS]
    endings.sort(key=lambda event: (_ENDINGS.index(event.kind), event.value or 0))  # by rank
    before = (event for event in patient.history if event.kind not in _AGE_AND_SEX)
    history = render_events(before, patient.entered).splitlines()
    return {
        "Discharge summary": known.discharge_summary or "",
        "How the admission ended": _joined(render_events([e], patient.entered) for e in endings),
        "Before ICU entry, newest first": "\n".join(reversed(history)),
    }


def _joined(texts: Iterable[str]) -> str:
    return "\n".join(filter(None, texts))


def _shorten(text: str, tokens: int) -> str:
    lines, mark = text.splitlines(), "(To fit, {} more lines are left out here.)"
    sizes = accumulate(estimate_tokens(f"{line}\n") for line in lines)
    kept = sum(size <= tokens - estimate_tokens(mark) - 2 for size in sizes)
    return "\n".join([*lines[:kept], mark.format(len(lines) - kept)])


def _may_be_outlined(event: Event) -> bool:
    if event.kind not in (Kind.CHART, Kind.LAB) or event.relevance is Relevance.END_OF_LIFE:
        return True
    return event.concept is not None and any(topic in _OUTLINED for topic in topics(event))


def _outline(events: Iterable[Event], entered: datetime, hours: int) -> str:
    blocks, span = defaultdict[int, list[Event]](list), timedelta(hours=hours)
    for event in events:
        blocks[max((event.time - entered) // span, 0)].append(event)
    return "\n".join(
        f"Hours {n * hours} to {(n + 1) * hours}\n{_block(blocks[n])}" for n in sorted(blocks)
    )


def _block(events: Sequence[Event]) -> str:
    values = defaultdict[str, list[float]](list)
    drugs, done = dict[str, None](), dict[str, None]()
    for event in events:
        if event.kind in (*DOSE_KINDS, Kind.INFUSION_CHANGE, Kind.INFUSED):
            drugs |= {d.name: None for d in drugs_in(event.name) if "fluid" not in d.classes}
        elif event.kind is Kind.PROCEDURE and event.relevance is not Relevance.ROUTINE:
            done[event.name] = None
        elif event.relevance is Relevance.END_OF_LIFE:
            done["end-of-life care"] = None
        elif event.kind is Kind.CULTURE_RESULT and not _NOTHING_FOUND.search(event.text or "no"):
            done[describe(event).partition(";")[0]] = None  # without the sensitivities
        elif event.value is not None:
            for topic in topics(event):
                values[topic].append(event.value)
    ranges = [_range(name, values[name]) for name in _OUTLINED if values[name]]
    parts = {"Values": ranges, "Drugs": list(drugs), "Also": list(done)}
    return _joined(f"{title}: {'; '.join(items)}" for title, items in parts.items() if items)


def _range(name: str, values: Sequence[float]) -> str:
    concept, low, high = concepts()[name], min(values), max(values)
    start = f"{quantity(low, None)} to " if low < high else ""
    return f"{concept.label} {start}{quantity(high, concept.unit)}"
