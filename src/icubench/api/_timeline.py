"""`icubench timeline`."""

from datetime import timedelta

from icubench.api._arguments import StrPath, as_path, command
from icubench.core.errors import InputError
from icubench.core.result import Result
from icubench.records.events import Clock

_HOURS_BEFORE_ENTRY = 48


@command
def timeline(
    store: StrPath,
    /,
    *,
    stay: str | int,
    until: float | None = None,
    clock: Clock = "available",
    routine: bool = False,
) -> Result:
    """Print what could be known about an ICU stay by some hour, from 48 hours before entry.

    Args:
        store: The folder made by `icubench ingest`.
        stay: The stay's stay_id, or its subject_id and stay_id joined by an underscore.
        until: The hour since ICU entry to stop before. By default, up to and including ICU exit.
        clock: Show an event once it could be known (available), or as it happened (charted).
        routine: Also show routine charting, such as alarm limits and care plans.
    """
    from icubench.records.render import describe, elapsed, heading
    from icubench.records.store import open_store

    if until is not None and not -_HOURS_BEFORE_ENTRY <= until < 1e6:
        raise InputError(f"--until is {until:g}. Give an hour since ICU entry, such as 12.5.")
    opened = open_store(as_path(store))
    found = opened.stay(stay)
    start = found.enter - timedelta(hours=_HOURS_BEFORE_ENTRY)
    end = (
        found.leave + timedelta.resolution
        if until is None
        else found.enter + timedelta(hours=until)
    )
    events = [
        event
        for event in opened.events(found.subject_id, routine=routine)
        if start <= event.known_at(clock) < end
    ]
    events.sort(key=lambda event: event.known_at(clock))

    lines, rows = [f"Stay {found.stay_id}, in hours:minutes since ICU entry ({clock} clock)."], []
    for event in events:
        known, happened = (elapsed(t, found.enter) for t in (event.known_at(clock), event.time))
        delay = "" if known == happened else f" (happened at {happened})"
        lines.append(f"{known:>7}  {heading(event)}: {describe(event)}{delay}")
        rows.append(
            {
                "hour": round((event.known_at(clock) - found.enter) / timedelta(hours=1), 6),
                "time": event.time.isoformat(),
                "available_time": event.available.isoformat(),
                "kind": event.kind.value,
                **{
                    key: getattr(event, key) for key in ("name", "value", "unit", "text", "concept")
                },
            }
        )
    return Result(
        data={"stay_id": found.stay_id, "clock": clock, "until": until, "events": rows},
        text="\n".join(lines),
        notes=opened.manifest.access.notices,
    )
