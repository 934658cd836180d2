"""ICU-Evo's memories as text. What a bound leaves out is always the oldest or weakest, and said."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import lru_cache
from heapq import nlargest

from icubench.realicu.systems.icu_evo.memory import (
    CriticalEvent,
    Episode,
    Hypothesis,
    Memory,
    Support,
)
from icubench.realicu.systems.stepwise import hours
from icubench.records.events import Event
from icubench.records.render import render_events

_EVENTS_PER_SIDE = 2  # the latest events shown for a hypothesis, and the latest against it


def episodes_text(episodes: Sequence[Episode], most: int) -> str:
    lines = [
        f"{hours(episode.first_window, episode.last_window).capitalize()}: "
        f"{episode.summary or 'No summary was made.'}"
        + "".join(f" [{event_id}]" for event_id in episode.evidence)
        for episode in episodes[-most:]
    ]
    return _with_omitted(lines, len(episodes), "earlier")


def critical_events_text(
    critical: Sequence[CriticalEvent], most: int, memory: Memory, entered: datetime
) -> str:
    lines = [
        _line(memory.events[item.event_id], entered) + (f" ({item.reason})" if item.reason else "")
        for item in critical[-most:]
    ]
    return _with_omitted(lines, len(critical), "earlier")


def hypotheses_text(
    hypotheses: Iterable[Hypothesis],
    most: int,
    memory: Memory,
    entered: datetime,
    strength: Callable[[Hypothesis], float] = lambda hypothesis: max(0, hypothesis.margin),
) -> str:
    """The strongest, by default in their margin of support, and of equals the latest updated."""

    def side(name: str, support: Support) -> str:
        latest = support.event_ids[-_EVENTS_PER_SIDE:]
        shown = [_line(memory.events[event_id], entered) for event_id in latest]
        shown += ["trends"] if support.trend_windows else []
        return f"\n  {name} ({len(support)}): {' | '.join(shown)}" if support else ""

    every = list(hypotheses)
    strongest = nlargest(most, every, key=lambda entry: (strength(entry), entry.updated_window))
    lines = [
        f"Hypothesis {hypothesis.number} ({hypothesis.state}): {hypothesis.text}"
        + side("For", hypothesis.supporting)
        + side("Against", hypothesis.counter)
        for hypothesis in sorted(strongest, key=lambda hypothesis: hypothesis.number)
    ]
    return _with_omitted(lines, len(every), "weaker")


@lru_cache(maxsize=10_000)  # the same events are shown at window after window
def _line(event: Event, entered: datetime) -> str:
    return render_events([event], entered)


def _with_omitted(lines: list[str], total: int, which: str) -> str:
    omitted = [f"({total - len(lines)} {which} not shown)"] if total > len(lines) else []
    return "\n".join(omitted + lines)
