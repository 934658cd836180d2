"""Writing a probe as a benchmark, which any system runs on like any other."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from datetime import timedelta
from pathlib import Path
from random import Random
from typing import Any

from icubench.core.errors import InputError
from icubench.core.manifest import Manifest, Plan
from icubench.core.progress import progress
from icubench.core.stage import build_stage
from icubench.realicu.dataset.folder import BenchmarkStay, RealIcuDataset
from icubench.realicu.dataset.label_files import Span
from icubench.realicu.dataset.layout import write_layout
from icubench.realicu.dataset.window_sets import write_windows
from icubench.realicu.names import ProbeKind
from icubench.realicu.probes import anchoring, contraindication
from icubench.realicu.probes.cases import EDITED_NOTICE, Case, Edit, probe_kind
from icubench.realicu.windows import WINDOW_HOURS, Course, Hindsight

_PROBES = {
    "contraindication": (
        contraindication.edits,
        contraindication.TOPICS,
        "a window in hours 2 to 96 in which potassium, an antithrombotic, an antibiotic or "
        "hyperosmolar therapy is given",
    ),
    "anchoring": (
        anchoring.edits,
        anchoring.TOPICS,
        "30 hours with no high potassium, no low glucose or no high lactate",
    ),
}


def build_probe(
    source: RealIcuDataset, kind: ProbeKind, out: Path, *, size: int | None, seed: int
) -> Manifest:
    """Edit stays, taken in a seeded order, until `size` of them have given cases."""
    if probe_kind(source):
        raise InputError(f"{source.folder} is itself a probe. Give the benchmark it was made from.")
    if size is not None and size < 1:
        raise InputError(f"--size is {size}. Give a number above 0.")
    edits, topics, needs = _PROBES[kind]
    cases: list[Case] = []

    def copies() -> Iterator[tuple[BenchmarkStay, Hindsight]]:
        used: set[str] = set()
        with progress("Editing stays", len(source.stays)) as advance:
            for stay in Random(seed).sample(source.stays, len(source.stays)):
                if len(used) == size:
                    break
                for edit in edits(source.course(stay), Random(f"{seed}/{stay.name}")):
                    number = 2 * topics.index(edit.topic)
                    edited = _copy(stay, edit.edited, number + 1)
                    control = _copy(stay, edit.control, number)
                    cases.append(_case(stay.name, edit, edited[0].name, control[0].name))
                    used.add(stay.name)
                    yield from (edited, control)
                advance(1)

    def write(work: Path) -> dict[str, Any]:
        write_layout(work, copies())
        if not cases:
            raise InputError(
                f"No stay of {source.folder} suits this probe, which needs {needs}. "
                "Build a benchmark with more stays."
            )
        spans = [
            Span.of(stay, index * WINDOW_HOURS, (index + 1) * WINDOW_HOURS)
            for case in cases
            for stay in (case.edited, case.control)
            for index in case.windows
        ]
        write_windows(work / "probe", spans)
        return {
            "notice": EDITED_NOTICE,
            "origins": source.origins,
            "windows": len(spans),
            "by_topic": {topic: sum(case.topic == topic for case in cases) for topic in topics},
            "cases": [asdict(case) for case in cases],
        }

    plan = Plan(
        kind="realicu",
        access=source.access,
        input_fingerprint=source.fingerprint,
        settings={"probe": kind, "clock": source.clock, "size": size},
        seed=seed,
    )
    return build_stage(out, plan, write)


def _case(source: str, edit: Edit, edited: str, control: str) -> Case:
    about = (edit.topic, edit.description, edit.phrase)
    return Case(source, *about, edited, control, list(edit.windows), edit.drug)


def _copy(stay: BenchmarkStay, course: Course, number: int) -> tuple[BenchmarkStay, Hindsight]:
    """The copy's id is the real one and two more digits. An edited stay has no outcome."""
    stay_id, end = stay.stay_id * 100 + number, course.windows[-1].end
    copy = replace(stay, name=f"{stay.subject_id}_{stay_id}", stay_id=stay_id, leave=end, end=end)
    hours = (end - stay.enter) / timedelta(hours=1)
    return copy, Hindsight(replace(course, stay=copy.name), None, hours, None, None, ())
