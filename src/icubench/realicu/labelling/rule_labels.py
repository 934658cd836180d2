"""Rule-derived hindsight labels. They read measurements and treatments, never the outcome."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from functools import lru_cache

from icubench.core.files import digest
from icubench.core.progress import progress
from icubench.realicu.answers import WindowLabel
from icubench.realicu.chart import Chart
from icubench.realicu.dataset.folder import RealIcuDataset
from icubench.realicu.dataset.hindsight import read_hindsight
from icubench.realicu.dataset.label_files import StayLabels
from icubench.realicu.dataset.label_sets import LabelSet, Maker, write_label_set
from icubench.realicu.dataset.window_sets import WindowSet
from icubench.realicu.masking import is_action
from icubench.realicu.rules.criteria import contraindications, problems, table
from icubench.realicu.rules.interventions import recorded_care
from icubench.realicu.rules.readings import Readings
from icubench.realicu.rules.status import SETTLING, direction
from icubench.realicu.windows import Hindsight, Window

_AROUND = timedelta(hours=4)  # status compares this long before the window's end with as long after
_EMERGING = timedelta(hours=2)  # a problem that meets its criteria by then is already developing
_HORIZON = timedelta(hours=1)  # from the window's start, for actions
_TABLES = ("organ_function", "problems", "contraindications", "interventions")


def label_by_rules(benchmark: RealIcuDataset, name: str, chosen: WindowSet) -> LabelSet:
    def labelled_stays() -> Iterator[StayLabels]:
        with progress("Labelling by rules", len(chosen.spans)) as advance:
            for stay in map(benchmark.stay, chosen.spans):
                known = read_hindsight(benchmark, stay)
                labels = label_windows(known, chosen.windows_of(known.course))
                yield StayLabels(stay.name, stay.enter, stay.leave, tuple(labels))
                advance(1)

    rules = digest([table(name) for name in _TABLES])
    settings = {"windows": chosen.fingerprint[:12], "rules": rules[:12]}
    return write_label_set(
        benchmark, name, Maker(kind="rules"), labelled_stays(), settings=settings
    )


def label_windows(known: Hindsight, windows: Iterable[Window]) -> Iterator[WindowLabel]:
    """Events count from when they happened, so a result still awaited in the window is known."""
    course = known.course
    # Nothing after the last window is read: support that stops because a stay ends, or because
    # care is withdrawn, would bring the outcome in.
    first, last = course.patient.entered + SETTLING, course.windows[-1].end
    events = [*course.patient.history, *(e for w in course.windows for e in w.events)]
    events += [event for event in known.later_events if event.time < last]
    events.sort(key=lambda event: event.time)
    chart = Chart(events)
    actions = [event for event in events if is_action(event)]
    times = [event.time for event in actions]

    @lru_cache(maxsize=16)
    def at(time: datetime) -> Readings:
        return Readings(chart, min(time, last))

    for window in windows:
        moved = direction(
            at(max(window.end - _AROUND, first)), at(max(window.end + _AROUND, first))
        )
        present = problems(at(window.end))
        emerging = [
            replace(problem.finding, reason=f"Within two hours. {problem.finding.reason}")
            for problem in problems(at(window.end + _EMERGING))
            if not any(problem.rule.overlaps(other.rule) for other in present)
        ]
        flags = contraindications(at(window.end), present)
        horizon = min(window.start + _HORIZON, last)
        done = actions[bisect_left(times, window.start) : bisect_left(times, horizon)]
        yield WindowLabel(
            index=window.index,
            start=window.start,
            end=window.end,
            status=moved.status,
            problems=(*(problem.finding for problem in present), *emerging),
            actions=recorded_care(chart, done, window.start, horizon, flags),
            red_flags=tuple(flag.finding for flag in flags),
            status_reason=moved.reason,
            status_evidence=moved.evidence,
            domains=moved.domains,
        )
