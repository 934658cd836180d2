"""The memory that a run saved: any state of it rebuilt, and statistics of its hypotheses."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from statistics import fmean
from typing import Annotated

from pydantic import Discriminator, TypeAdapter

from icubench.core.result import Cell, Table
from icubench.realicu.course import Course
from icubench.realicu.systems.icu_evo.memory import Episode, Hypothesis, Insight, Memory, Update
from icubench.realicu.systems.icu_evo.trends import Trends
from icubench.runs.job import Record

_UPDATE: TypeAdapter[Update] = TypeAdapter(Annotated[Update, Discriminator("step")])


def memory_after(course: Course, saved: Iterable[Record], window: int) -> Memory:
    """The memory once the window of this index was observed. An `IcuEvo` can carry on from it.

    `saved` is the run's `memory/<system>.jsonl`. A window's status was predicted from this state,
    and its recommendation from the state after the window before.
    """
    memory = Memory(Trends(course.patient.entered))
    for seen in course.windows[: window + 1]:
        memory.observe(seen)
    for record in saved:
        needed = record["window"] <= window or record["step"] == "history"
        if record["stay"] == course.stay and needed:
            memory.apply(_UPDATE.validate_python(record))
    return memory


def hypothesis_statistics(saved: Mapping[str, Iterable[Record]]) -> Table | None:
    """Section 5.5's counts from each system's saved records; None if none kept hypotheses."""
    rows = [[system, *row] for system, records in saved.items() if (row := _statistics(records))]
    columns = [
        "system",
        "stays",
        "hypotheses per stay",
        "accepted",
        "retired",
        "rejected",
        "ever countered",
        "discarded",
        "invented citations in upkeep",
    ]
    return Table("Hypotheses at the end of each stay", columns, rows) if rows else None


def _statistics(records: Iterable[Record]) -> list[Cell]:
    banks: dict[str, dict[int, Hypothesis]] = defaultdict(dict)
    discarded = invented = 0
    for record in records:
        if record.get("step") in (Episode.step, Insight.step):
            invented += record["invented_citations"]
            if isinstance(update := _UPDATE.validate_python(record), Insight):
                discarded += update.discarded
                banks[record["stay"]].update((one.number, one) for one in update.hypotheses)
    if not banks:
        return []
    every = [hypothesis for bank in banks.values() for hypothesis in bank.values()]
    states = Counter(hypothesis.state for hypothesis in every)
    return [
        len(banks),
        fmean(map(len, banks.values())),
        *(states[state] for state in ("accepted", "retired", "rejected")),
        sum(bool(hypothesis.counter) for hypothesis in every),
        discarded,
        invented,
    ]
