"""Which windows get labels (section 3.3): every fourth, or a sample that is dense in actions."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from icubench.core.errors import InputError
from icubench.core.manifest import Manifest, Plan
from icubench.core.progress import progress
from icubench.core.stage import build_stage
from icubench.realicu.dataset.folder import RealIcuDataset
from icubench.realicu.dataset.label_files import Span
from icubench.realicu.dataset.label_sets import set_folder
from icubench.realicu.dataset.spread import donor_windows
from icubench.realicu.dataset.window_sets import (
    WindowSet,
    default_windows,
    open_window_set,
    write_windows,
)
from icubench.realicu.masking import is_action
from icubench.realicu.windows import Window
from icubench.records.events import Kind, Relevance

PER_STAY = 10
DENSE_SHARE = 0.8
DENSE_FROM = 0.5


def windows_to_label(benchmark: RealIcuDataset, name: str | None) -> WindowSet:
    """The set of this name, or else the windows that a run predicts by default."""
    if name := name or benchmark.default_set:
        return open_window_set(benchmark, name)
    if not (spans := [span for stay in benchmark.stays for span in default_windows(stay)]):
        raise InputError(
            f"No stay of {benchmark.folder} lasts two hours. Name windows with --windows."
        )
    return WindowSet.of("", spans)


def action_density(window: Window) -> float | None:
    """The share of actions among the events that a reader is shown; None if there are none."""
    shown = [
        event
        for event in window.events
        if event.relevance is not Relevance.ROUTINE and event.kind is not Kind.INFUSED
    ]
    return sum(map(is_action, shown)) / len(shown) if shown else None


def sample_windows(
    benchmark: RealIcuDataset, name: str, *, total: int | None, per_stay: int | None, seed: int
) -> Manifest:
    """Save a window set. Stays are taken in a seeded order until there are `total` windows."""
    for flag, number in (("--windows", total), ("--per-stay", per_stay)):
        if number is not None and number < 1:
            raise InputError(f"{flag} is {number}. Give a number above 0.")
    from_a_stay = per_stay or max(PER_STAY, -(-(total or 0) // len(benchmark.stays)))
    wanted = total or from_a_stay * len(benchmark.stays)

    def write(work: Path) -> dict[str, Any]:
        spans: list[Span] = []
        dense = 0
        stays = random.Random(seed).sample(benchmark.stays, len(benchmark.stays))
        with progress("Sampling windows", wanted) as advance:
            for stay in stays:
                if not (count := min(from_a_stay, wanted - len(spans))):
                    break
                # Rounding the running total keeps the share right when a stay gives few windows.
                quota = round(DENSE_SHARE * (len(spans) + count)) - round(DENSE_SHARE * len(spans))
                draw = random.Random(f"{seed}/{stay.name}")
                busy, quiet = _draw(benchmark.course(stay).windows, count, quota, draw)
                spans += [Span.of(stay.name, w.start_hour, w.end_hour) for w in (*busy, *quiet)]
                dense += len(busy)
                advance(len(busy) + len(quiet))
        if not spans:
            raise InputError(f"No window of {benchmark.folder} holds an event. Use other stays.")
        write_windows(work, spans)
        patients = {benchmark.stay(span.stay).subject_id for span in spans}
        return {"windows": len(spans), "wanted": wanted, "dense": dense, "patients": len(patients)}

    plan = Plan(
        kind="windows",
        access=benchmark.access,
        input_fingerprint=benchmark.fingerprint,
        settings={"windows": wanted, "per_stay": from_a_stay},
        seed=seed,
    )
    return build_stage(set_folder(benchmark, name), plan, write)


def add_donors(benchmark: RealIcuDataset, name: str, source: str, seed: int) -> Manifest:
    """Save the set `source` with enough of each hospital's patients at each hour for skill."""
    given = open_window_set(benchmark, source)
    spans = given.all_spans

    def write(work: Path) -> dict[str, Any]:
        donors = donor_windows(benchmark.stays, spans, seed)
        write_windows(work, [*spans, *donors])
        return {"windows": len(spans) + len(donors), "donors": len(donors)}

    plan = Plan(
        kind="windows",
        access=benchmark.access,
        input_fingerprint=benchmark.fingerprint,
        settings={"donors_for": source, "window_set": given.fingerprint[:12]},
        seed=seed,
    )
    return build_stage(set_folder(benchmark, name), plan, write)


def _draw(
    windows: Sequence[Window], count: int, quota: int, draw: random.Random
) -> tuple[list[Window], list[Window]]:
    """`quota` dense windows and the rest sparse; where one sort runs short, the other fills in."""
    busy: list[Window] = []
    quiet: list[Window] = []
    for window in draw.sample(windows, len(windows)):
        if (density := action_density(window)) is not None:
            (busy if density >= DENSE_FROM else quiet).append(window)
    busy = busy[: max(quota, count - len(quiet))]
    return busy, quiet[: count - len(busy)]
