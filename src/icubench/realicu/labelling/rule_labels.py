"""Rule-derived hindsight labels. The outcome can withdraw a status, but never sets one."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from functools import lru_cache

from icubench.core.files import digest
from icubench.core.manifest import Manifest, find_manifest
from icubench.core.progress import progress
from icubench.realicu.answers import WindowLabel
from icubench.realicu.chart import Chart, at_its_limit
from icubench.realicu.dataset.folder import RealIcuDataset
from icubench.realicu.dataset.hindsight import read_hindsight
from icubench.realicu.dataset.label_files import StayLabels
from icubench.realicu.dataset.label_sets import (
    LabelSet,
    Maker,
    existing_label_set,
    set_folder,
    write_label_set,
)
from icubench.realicu.dataset.window_sets import WindowSet
from icubench.realicu.masking import is_action
from icubench.realicu.rules.changes import CHANGE_THAT_COUNTS, NOTICEABLE
from icubench.realicu.rules.criteria import RuleMatch, conditions, contraindications, problems
from icubench.realicu.rules.hindsight import coded, without_implausible
from icubench.realicu.rules.interventions import ReadingsAt, is_overruled, recorded_care
from icubench.realicu.rules.moment import HOUR, Afterwards
from icubench.realicu.rules.readings import Readings, filing
from icubench.realicu.rules.status import (
    Direction,
    direction,
    has_just_dropped,
    is_on_target,
    recent_course_begins,
)
from icubench.realicu.rules.tables import TABLES, table
from icubench.realicu.windows import Hindsight, Window
from icubench.records.events import Kind, Relevance

_CAVEAT = (
    "These labels are rule-derived, not clinicians' judgement. Their actions are recorded care."
)
_VERSION = 6  # raise it when the code gives other labels from the same tables
_NEARLY_A_DECLINE = 0.8  # points
_LONGER_LOOK_BACK = 7 * HOUR  # as far as a clinician might stretch "the last few hours"
_EMERGING = 2 * HOUR  # a problem that meets its criteria by then is already developing
_HORIZON = HOUR  # from the window's start, for actions
# How long before death or comfort care a status is not believed. Pumps and tubes are removed then.
_DOUBTED_BEFORE_THE_END = {"improving": 24 * HOUR, "stable": 2 * HOUR}


def label_by_rules(benchmark: RealIcuDataset, name: str, chosen: WindowSet) -> LabelSet:
    def labelled_stays() -> Iterator[StayLabels]:
        with progress("Labelling by rules", len(chosen.spans)) as advance:
            for stay in map(benchmark.stay, chosen.spans):
                known = read_hindsight(benchmark, stay)
                labels = label_windows(known, chosen.windows_of(known.course))
                yield StayLabels(stay.name, stay.enter, stay.leave, tuple(labels))
                advance(1)

    maker, settings = Maker(kind="rules"), {"windows": chosen.fingerprint[:12], "rules": _rules()}
    earlier = find_manifest(set_folder(benchmark, name))
    if earlier and _has_other_rules(earlier):
        # Scores may rest on it, so not even a lost file is made again by the present rules.
        as_made = settings | {"rules": str(earlier.settings["rules"])}
        if kept := existing_label_set(benchmark, name, maker, as_made):
            return kept
    return write_label_set(benchmark, name, maker, labelled_stays(), settings=settings)


def notes_on(labels: LabelSet) -> Iterator[str]:
    if labels.manifest and _has_other_rules(labels.manifest):
        yield (
            f"Nothing was labelled: the set '{labels.name}' was made by another version's rules, "
            "and is kept as it is. To label by the present rules, give a new name with --name."
        )
    yield _CAVEAT


def _rules() -> str:
    return digest([_VERSION, *map(table, TABLES)])[:12]


def _has_other_rules(manifest: Manifest) -> bool:
    return manifest.settings.get("rules") not in (None, _rules())


def label_windows(known: Hindsight, windows: Iterable[Window]) -> Iterator[WindowLabel]:
    """Events count from when they happened, so a result still awaited in the window is known."""
    course = known.course
    # No measurement after the last window is read: support also stops because a stay ends.
    entered, last = course.patient.entered, course.windows[-1].end
    events = [*course.patient.history, *(e for w in course.windows for e in w.events)]
    events += [event for event in known.later_events if event.time < last]
    events = without_implausible(sorted(map(at_its_limit, events), key=lambda event: event.time))
    chart, afterwards = Chart(events, filing), Afterwards(last, coded(known.later_events))
    actions = [event for event in events if is_action(event)]
    times, end_of_life = [event.time for event in actions], _end_of_life(known)

    @lru_cache(maxsize=64)
    def at(time: datetime) -> Readings:
        return Readings(chart, min(time, last), afterwards)

    @lru_cache(maxsize=4)
    def found_at(time: datetime) -> dict[str, RuleMatch]:
        return conditions(at(time))

    for window in windows:
        moved = _status(at, entered, window.end, end_of_life)
        present = problems(found_at(window.end))
        emerging = [
            replace(problem.finding, reason=f"Within two hours. {problem.finding.reason}")
            for problem in problems(found_at(window.end + _EMERGING))
            if not any(problem.rule.overlaps(other.rule) for other in present)
        ]
        flags = contraindications(at(window.end), found_at(window.end))
        horizon = min(window.start + _HORIZON, last)
        done = actions[bisect_left(times, window.start) : bisect_left(times, horizon)]
        care = recorded_care(at, done, window.start, horizon, flags)
        yield WindowLabel(
            index=window.index,
            start=window.start,
            end=window.end,
            status=moved.status,
            problems=(*(problem.finding for problem in present), *emerging),
            actions=care,
            red_flags=tuple(flag.finding for flag in flags if not is_overruled(flag, care)),
            status_reason=moved.reason,
            status_evidence=moved.evidence,
            domains=moved.domains,
        )


def _status(
    at: ReadingsAt, entered: datetime, now: datetime, end_of_life: datetime | None
) -> Direction:
    """The direction up to `now`, if what followed bears it out."""
    begins = recent_course_begins(at(now).chart, entered, now)
    if begins > now:
        return Direction(None, "The patient has only just arrived.")
    moved = direction(at(begins), at(now))
    if moved.status is None:
        return moved
    doubted = _DOUBTED_BEFORE_THE_END.get(moved.status)
    if doubted and end_of_life and now >= end_of_life - doubted:
        return Direction(None, f"Not confirmed: the end of life is near. {moved.reason}")
    if not _is_borne_out(moved, at, begins, now):
        return Direction(None, f"Not confirmed afterwards. {moved.reason}")
    if moved.status != "deteriorating" and _has_lately_declined(moved, at, entered, now):
        return Direction(None, f"Not confirmed: worse than a little earlier. {moved.reason}")
    return moved


def _is_borne_out(moved: Direction, at: ReadingsAt, begins: datetime, now: datetime) -> bool:
    def after(hours: float) -> Direction:
        return direction(at(begins), at(now + hours * HOUR))

    if moved.status == "improving":  # half of the gain must last
        lasts = max(after(hours).points for hours in (1, 2, 3)) <= moved.points / 2
        return lasts and is_on_target(at(now + 2 * HOUR))
    if moved.status == "deteriorating":  # treatment may soon reverse a true decline
        return max(after(0.5).points, after(1).points) >= NOTICEABLE
    # A gain in one reading can hide losses in others, which go on to become a decline.
    if moved.losses >= NOTICEABLE and after(2).losses >= 2 * CHANGE_THAT_COUNTS:
        return False
    if abs(moved.points) < NOTICEABLE and not has_just_dropped(at(now)):
        return True
    # A reading lags by one measurement, so a change that has just begun shows only next.
    return moved.points < _NEARLY_A_DECLINE and abs(after(1).points) < CHANGE_THAT_COUNTS


def _has_lately_declined(
    moved: Direction, at: ReadingsAt, entered: datetime, now: datetime
) -> bool:
    """Whether a decline that is a little older than the comparison still stands."""
    begins = recent_course_begins(at(now).chart, entered, now, _LONGER_LOOK_BACK)
    steps = 1 if moved.status == "improving" else 2  # a plateau after a small step is stable
    return direction(at(begins), at(now)).points >= steps * CHANGE_THAT_COUNTS


def _end_of_life(known: Hindsight) -> datetime | None:
    """When the patient died, or care turned to comfort."""
    last = known.course.windows[-1].end
    if known.died:
        return last  # the windows stop at whichever came first
    ends = (
        e
        for e in known.later_events
        if e.kind is Kind.DEATH or e.relevance is Relevance.END_OF_LIFE
    )
    return min((event.time for event in ends), default=None)
