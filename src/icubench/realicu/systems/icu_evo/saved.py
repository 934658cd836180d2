"""The memory that a run saved: any state of it rebuilt, and statistics of its hypotheses."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from statistics import fmean
from typing import Annotated, NamedTuple

from pydantic import Discriminator, TypeAdapter

from icubench.core.errors import InputError
from icubench.core.result import Cell, Table
from icubench.realicu.dataset.folder import open_benchmark
from icubench.realicu.dataset.prediction_files import memory_file
from icubench.realicu.dataset.window_sets import requested_windows
from icubench.realicu.systems.catalogue import SYSTEMS
from icubench.realicu.systems.icu_evo.agent import IcuEvo
from icubench.realicu.systems.icu_evo.memory import (
    CriticalEvent,
    Episode,
    Hypothesis,
    Insight,
    Memory,
    Update,
    by_number,
)
from icubench.realicu.systems.icu_evo.trends import MEASURED, TRACKED
from icubench.realicu.windows import WINDOW_HOURS, Window
from icubench.runs.folder import Run, open_run
from icubench.runs.job import Record
from icubench.runs.records import read_records

_UPDATE: TypeAdapter[Update] = TypeAdapter(Annotated[Update, Discriminator("step")])


class _SavedUpdate(NamedTuple):
    stay: str
    window: int
    invented_citations: int
    update: Update


@dataclass(frozen=True, kw_only=True)
class MemorySnapshot:
    """ICU-Evo's memory after one window (the paper's Figure 13), whole. A prompt may show less."""

    history: str  # the summary of the record from before ICU entry
    working: tuple[Window, ...]
    trends: str  # of the stay so far, as a prompt shows them
    episodes: tuple[Episode, ...]
    critical_events: tuple[CriticalEvent, ...]
    hypotheses: tuple[Hypothesis, ...]  # the bank, with the rejected and the retired


def memory_after(
    run: str | PathLike[str],
    stay: str | int,
    window: int,
    *,
    system: str = "icu-evo",
    repeat: int = 1,
) -> MemorySnapshot:
    """A run's memory of a stay, once the window of this index was observed.

    A window's status was predicted from this state, and its recommendation from the one before.
    """
    opened = open_run(Path(run).expanduser())
    memory = rebuilt_memory(opened, stay, window, system, repeat)
    signals = TRACKED if "history" in opened.settings else MEASURED  # as the run's release had it
    return MemorySnapshot(
        history=memory.history or "",
        working=tuple(memory.windows[-opened.settings["working_windows"] :]),
        trends=memory.trends.render(memory.trends.start, signals),
        episodes=tuple(memory.episodes),
        critical_events=tuple(memory.critical_events),
        hypotheses=tuple(memory.hypotheses.values()),
    )


def rebuilt_memory(run: Run, stay: str | int, window: int, system: str, repeat: int) -> Memory:
    """The state that the agent had, from the benchmark's windows and the saved updates."""
    if system not in _keepers(run) or not 1 <= repeat <= run.repeats:
        raise InputError(
            f"{run.folder} has no ICU-Evo memory of '{system}' in repeat {repeat}. "
            f"Name a system of the run that keeps one: {', '.join(_keepers(run)) or 'none does'}."
        )
    benchmark = open_benchmark(run.benchmark)
    course = benchmark.course(stay)
    predicted = requested_windows(benchmark, run.settings).get(course.stay)
    observed = round(predicted[-1].start_hour / WINDOW_HOURS) + 1 if predicted else 0
    if not 0 <= window < observed:  # later, the windows would be there without their upkeep
        raise InputError(
            f"{run.folder} observed {observed} windows of stay {stay}, numbered from 0, "
            f"and so not window {window}. Name one of them."
        )

    memory = Memory.of(course.patient)
    for seen in course.windows[: window + 1]:
        memory.observe(seen)
    for saved in _updates(run, system, repeat):
        if saved.stay == course.stay and saved.window <= window:
            memory.apply(saved.update)
    return memory


def hypothesis_table(run: Run, anticipatory: Mapping[str, bool]) -> Table | None:
    """Section 5.5's counts, for the first repeat. None if no system of the run kept hypotheses.

    `anticipatory` holds a judge's verdicts, by text. The share leaves out unjudged hypotheses.
    """
    rows: list[list[Cell]] = [
        [name, *row]
        for name in _keepers(run)
        if (row := _statistics(_updates(run, name), anticipatory))
    ]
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
        "judged",
        "anticipatory share",
    ]
    return Table("Hypotheses at the end of each stay", columns, rows) if rows else None


def stays_with_hypotheses(run: Run, system: str) -> set[str]:
    """Those that the table counts."""
    updates = _updates(run, system) if system in _keepers(run) else ()
    return {saved.stay for saved in updates if isinstance(saved.update, Insight)}


def hypothesis_texts(run: Run) -> set[str]:
    """Of the hypotheses that the table counts."""
    updates = (saved.update for name in _keepers(run) for saved in _updates(run, name))
    insights = (update for update in updates if isinstance(update, Insight))
    return {hypothesis.text for insight in insights for hypothesis in insight.hypotheses}


def _updates(run: Run, system: str, repeat: int = 1) -> Iterator[_SavedUpdate]:
    def read(record: Record) -> _SavedUpdate:
        place = str(record["stay"]), int(record["window"])
        invented = int(record.get("invented_citations", 0))
        return _SavedUpdate(*place, invented, _UPDATE.validate_python(record))

    return read_records(run, memory_file(system), read, repeat)


def _keepers(run: Run) -> list[str]:
    return [name for name in run.systems if issubclass(SYSTEMS.get(name, object), IcuEvo)]


def _statistics(updates: Iterable[_SavedUpdate], anticipatory: Mapping[str, bool]) -> list[Cell]:
    banks: dict[str, dict[int, Hypothesis]] = defaultdict(dict)
    discarded = invented = 0
    for saved in updates:
        invented += saved.invented_citations
        if isinstance(update := saved.update, Insight):
            discarded += update.discarded
            banks[saved.stay] |= by_number(update.hypotheses)
    if not banks:
        return []
    every = [hypothesis for bank in banks.values() for hypothesis in bank.values()]
    states = Counter(hypothesis.state for hypothesis in every)
    verdicts = [anticipatory[entry.text] for entry in every if entry.text in anticipatory]
    return [
        len(banks),
        fmean(map(len, banks.values())),
        *(states[state] for state in ("accepted", "retired", "rejected")),
        sum(bool(hypothesis.counter) for hypothesis in every),
        discarded,
        invented,
        len(verdicts),
        fmean(verdicts) if verdicts else None,
    ]
