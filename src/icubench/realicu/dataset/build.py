"""`realicu build`: choose the stays, cut each into windows, and write the benchmark."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from icubench.core.errors import InputError
from icubench.core.manifest import Manifest, Plan
from icubench.core.progress import progress
from icubench.core.stage import build_stage
from icubench.realicu.dataset import cohort
from icubench.realicu.dataset.cutting import cut_stay
from icubench.realicu.dataset.folder import BenchmarkStay
from icubench.realicu.dataset.layout import write_layout
from icubench.realicu.masking import masked
from icubench.realicu.windows import STRIDE, WINDOW, Hindsight
from icubench.records.events import Clock
from icubench.records.origin import store_origins
from icubench.records.splits import Split, split_of
from icubench.records.store import Stay, Store

PAPER_SIZE = 94

_Cut = tuple[BenchmarkStay, Hindsight]


def build_benchmark(
    store: Store,
    out: Path,
    *,
    size: int,
    stays: Sequence[str] = (),
    split: Split = "test",
    clock: Clock = "available",
    routine: bool = False,
    seed: int = 0,
    default_set: str | None = None,
) -> Manifest:
    """A cohort of `size` drawn from `split`, or else all of `stays`.

    The caller writes the window set `default_set`, which takes the place of every fourth window.
    """
    listed = sorted({store.stay(name) for name in stays}, key=lambda stay: stay.stay_id)
    choice: dict[str, Any] = (
        {"stays": [stay.stay_id for stay in listed]} if listed else {"size": size, "split": split}
    )
    if routine:
        choice["routine"] = True
    if default_set:
        choice["default_set"] = default_set
    plan = Plan(
        kind="realicu",
        access=store.manifest.access,
        input_fingerprint=store.manifest.fingerprint,
        settings={"clock": clock, **choice},
        seed=None if listed else seed,
    )
    counts, strata = Counter[str](), Counter[cohort.Stratum]()

    def cut(stay: Stay) -> _Cut:
        return cut_stay(stay, store.record_of(stay, routine=routine), clock, thin=not routine)

    def cut_if_long_enough(stay: Stay) -> _Cut | None:
        row, known = cut(stay)
        if (row.end - row.enter).total_seconds() >= cohort.SHORTEST_HOURS * 3600:
            return row, known
        counts["passed_over"] += 1
        return None

    def counted() -> Iterator[_Cut]:
        in_split = (stay for stay in store.stays if split_of(stay.subject_id) == split)
        drawn = cohort.draw_cohort(in_split, size, seed, cut_if_long_enough)
        with progress("Cutting stays into windows", len(listed) or size) as advance:
            for row, known in map(cut, listed) if listed else drawn:
                strata[cohort.Stratum.of(known.died, known.hours)] += 1
                counts.update(_counts(row, known))
                advance(1)
                yield row, known

    def write(work: Path) -> dict[str, Any]:
        write_layout(work, counted())
        if not counts["windows"]:
            why = (
                "None of these stays has a whole 30-minute window. Name longer ones."
                if listed
                else f"No stay in its {split} split has {cohort.SHORTEST_HOURS} hours of windows. "
                "Use the other split, or name stays with --stays."
            )
            raise InputError(f"Cannot build a benchmark from {store.folder}. {why}")
        notes = _list_notes(listed) if listed else cohort.imbalance_notes(strata, size)
        by_stratum = [{**stratum._asdict(), "stays": strata[stratum]} for stratum in cohort.STRATA]
        found = {"passed_over": 0, **counts, "strata": by_stratum, "notes": notes}
        return {**found, "origins": store_origins(store)}

    return build_stage(out, plan, write)


def _counts(row: BenchmarkStay, known: Hindsight) -> dict[str, int]:
    windows = known.course.windows
    predicted = windows[STRIDE - 1 :: STRIDE]
    return {
        "stays": 1,
        "windows": len(windows),
        "predicted_windows": len(predicted),
        "empty_windows": sum(not window.events for window in predicted),
        "empty_when_masked": sum(not masked(window).events for window in predicted),
        "events": sum(len(window.events) for window in windows),
        "cut_early": int(row.leave - row.end >= WINDOW),
    }


def _list_notes(listed: Sequence[Stay]) -> list[str]:
    if len({stay.subject_id for stay in listed}) == len(listed):
        return []
    return ["Some of these stays share a patient, so they are not independent of each other."]
