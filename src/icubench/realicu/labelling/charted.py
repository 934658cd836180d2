"""Labels from the lists that the staff kept in eICU: their problems, and their treatments.

Each save writes a whole list again. So a window's problems are the list as last saved, and its
actions are the treatments that were first entered in it. The lists have no status and no red flags.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

from icubench.core.errors import InputError
from icubench.core.progress import progress
from icubench.realicu.answers import Finding, GradedAction, WindowLabel
from icubench.realicu.dataset.folder import RealIcuDataset
from icubench.realicu.dataset.hindsight import read_hindsight
from icubench.realicu.dataset.label_files import StayLabels
from icubench.realicu.dataset.label_sets import LabelSet, Maker, write_label_set
from icubench.realicu.dataset.window_sets import WindowSet
from icubench.realicu.labelling.already_stated import Statements
from icubench.realicu.windows import WINDOW, Hindsight, Window
from icubench.records.drugs import drugs_in
from icubench.records.events import STAFF_LISTS, Event, Kind

CAVEAT = (
    "These labels are the staff's own lists. Their actions are recorded care, and what is not "
    "listed may still have been present or done. Status and red flags are not labelled."
)
_VERSION = "1"  # raise it when the same lists give other labels
_HEADINGS = 2  # a path begins with an organ system and a group within it
_PRIORITIES = {1: "primary", 2: "major"}


def label_by_chart(benchmark: RealIcuDataset, name: str, chosen: WindowSet | None) -> LabelSet:
    """Without `chosen`, the windows in which the problem list was saved or a treatment added."""
    stays = benchmark.stays if chosen is None else [*map(benchmark.stay, chosen.spans)]

    def labelled_stays() -> Iterator[StayLabels]:
        has_lists = False
        with progress("Labelling from the staff's lists", len(stays)) as advance:
            for stay in stays:
                known = read_hindsight(benchmark, stay)
                has_lists |= any(event.kind in STAFF_LISTS for event in known.later_events)
                windows = chosen.windows_of(known.course) if chosen else _with_news(known)
                labels = tuple(label_windows(known, windows))
                yield StayLabels(stay.name, stay.enter, stay.leave, labels)
                advance(1)
        if not has_lists:
            raise InputError(
                f"No stay of {benchmark.folder} has lists kept by the staff, which come from "
                "eICU's tables diagnosis and treatment. Label it with --by rules, or by a model."
            )

    settings = {"windows": chosen.fingerprint[:12] if chosen else "saves", "rules": _VERSION}
    maker = Maker(kind="charted")
    return write_label_set(benchmark, name, maker, labelled_stays(), settings=settings)


def label_windows(known: Hindsight, windows: Iterable[Window]) -> Iterator[WindowLabel]:
    """`windows` are in order of time. One that neither list speaks of gets no label."""
    saved, added = _of_kind(known, Kind.LISTED_PROBLEM), _first_entries(known)
    statements = Statements(known.course)
    for window in windows:
        statements.read_up_to(window)
        problems = [
            Finding(name, statements.marked_problem(name, _listed_as(event)))
            for name, event in _named(_last_save(saved, window.end)).items()
        ]
        actions = [
            GradedAction(name, "acceptable", statements.marked_action(name, _listed_as(event)))
            for name, event in added.items()
            if window.start <= event.time < window.end
        ]
        if problems or actions:  # an empty list is no evidence that nothing was wrong, or done
            yield WindowLabel(
                index=window.index,
                start=window.start,
                end=window.end,
                status=None,
                problems=tuple(problems) or None,
                actions=tuple(actions) or None,
                red_flags=None,
            )


def _with_news(known: Hindsight) -> list[Window]:
    news = [*_of_kind(known, Kind.LISTED_PROBLEM), *_first_entries(known).values()]
    indices = {(event.time - known.course.patient.entered) // WINDOW for event in news}
    return [window for window in known.course.windows if window.index in indices]


def _of_kind(known: Hindsight, kind: Kind) -> list[Event]:
    """By the time of saving, and then with the most important first."""
    events = (event for event in known.later_events if event.kind is kind)
    return sorted(events, key=lambda event: (event.time, event.value or 0, event.name))


def _last_save(events: Sequence[Event], before: datetime) -> list[Event]:
    last = max((event.time for event in events if event.time < before), default=None)
    return [event for event in events if event.time == last]


def _first_entries(known: Hindsight) -> dict[str, Event]:
    saves: dict[datetime, list[Event]] = {}
    for event in _of_kind(known, Kind.LISTED_TREATMENT):
        saves.setdefault(event.time, []).append(event)
    first: dict[str, Event] = {}
    entered_before: set[str] = set()
    for save in saves.values():
        first |= {name: e for name, e in _named(save).items() if name not in entered_before}
        entered_before.update(map(_phrase, save))
    return first


def _named(save: Sequence[Event]) -> dict[str, Event]:
    """One save's items by phrase, less those that another of them gives in more detail."""
    named: dict[str, Event] = {}
    for event in save:
        if not any(other.name.startswith(f"{event.name}|") for other in save):
            named.setdefault(_phrase(event), event)
    return named


def _phrase(item: Event) -> str:
    """`pulmonary|pulmonary infections|pneumonia|aspiration` is "Pneumonia, aspiration"."""
    path = [part.strip() for part in item.name.split("|") if part.strip()]
    parts = path[_HEADINGS:] or path[-1:]
    if item.kind is Kind.LISTED_TREATMENT:  # a drug needs none of the classes above it
        drugs = [n for n, part in enumerate(parts) if drugs_in(part) and "contrast" not in part]
        parts = parts[max(drugs, default=0) :]
    kept = [
        part
        for place, part in enumerate(parts)
        if not any(_words(part) <= _words(later) for later in parts[place + 1 :])
    ]
    phrase = ", ".join(kept)
    return phrase[:1].upper() + phrase[1:]


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def _listed_as(item: Event) -> str:
    priority = _PRIORITIES.get(int(item.value or 0))
    return f"Listed{f' as {priority}' if priority else ''}: {item.name.replace('|', ' > ')}."
