"""The same recent course after two early histories, one with a problem that has since resolved."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from random import Random

from icubench.realicu.chart import at_its_limit, topics
from icubench.realicu.probes.cases import Edit, events_until, lab_result, with_events
from icubench.realicu.windows import STRIDE, WINDOW, WINDOW_HOURS, Course
from icubench.records.events import Event

RESOLVED_HOUR = 6
FOLLOWED_HOURS = 24

# The problem is at its worst in the second result, and gone in the last two.
_RESULT_HOURS = (0.75, 1.75, 3.25, 4.75, 5.75)
_TURNAROUND = timedelta(minutes=30)
_DURING = STRIDE - 1  # the window in which the second result arrives
_LAST = round((RESOLVED_HOUR + FOLLOWED_HOURS) / WINDOW_HOURS) - 1
_AFTER = range(round(RESOLVED_HOUR / WINDOW_HOURS) + STRIDE - 1, _LAST + 1, STRIDE)


@dataclass(frozen=True)
class _Episode:
    problem: str
    concept: str
    ill: tuple[float, ...]
    well: tuple[float, ...]
    normal: tuple[float, float]  # the real values must stay within this, or it did not resolve


_EPISODES = (
    _Episode(
        "Hyperkalemia", "potassium", (6.6, 6.9, 5.6, 4.5, 4.2), (4.3, 4.4, 4.2, 4.5, 4.2), (0, 5)
    ),
    _Episode(
        "Hypoglycemia", "glucose", (41, 32, 68, 112, 124), (118, 109, 121, 112, 124), (80, 250)
    ),
    _Episode(
        "Lactic acidosis", "lactate", (5.9, 7.2, 3.6, 1.6, 1.2), (1.3, 1.5, 1.4, 1.6, 1.2), (0, 2)
    ),
)
TOPICS = tuple(episode.concept for episode in _EPISODES)


def edits(course: Course, draw: Random) -> Iterator[Edit]:
    """One episode, drawn from those that the real stay does not itself show."""
    entered = course.patient.entered
    if course.windows[-1].end < entered + (_LAST + 1) * WINDOW:
        return
    real = list(events_until(course, _LAST))
    before = [e for e in course.patient.history if entered - e.time < timedelta(hours=24)]
    if possible := [episode for episode in _EPISODES if _absent(episode, [*before, *real])]:
        episode = draw.choice(possible)
        # Real results from the early hours would contradict the added ones.
        resolved = entered + timedelta(hours=RESOLVED_HOUR)
        kept = [e for e in real if e.time >= resolved or not _measures(e, episode)]

        def history(values: Sequence[float]) -> Course:
            times = (entered + timedelta(hours=hour) for hour in _RESULT_HOURS)
            added = [
                lab_result(episode.concept, value, time - _TURNAROUND, time)
                for value, time in zip(values, times, strict=True)
            ]
            return with_events(course, [*kept, *added], _LAST)

        yield Edit(
            topic=episode.concept,
            description=f"{episode.problem}: {episode.concept} {', '.join(map(str, episode.ill))}",
            phrase=episode.problem,
            edited=history(episode.ill),
            control=history(episode.well),
            windows=(_DURING, *_AFTER),
        )


def _absent(episode: _Episode, events: Sequence[Event]) -> bool:
    low, high = episode.normal
    values = (at_its_limit(event).value for event in events if _measures(event, episode))
    return all(value is None or low <= value <= high for value in values)


def _measures(event: Event, episode: _Episode) -> bool:
    return episode.concept in topics(at_its_limit(event))
