"""The systems of several runs on one benchmark, each with a name that tells it from the others."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, Protocol, TypeVar

import numpy as np

from icubench.core.stats import Difference, Estimate, Measure, compare, estimate
from icubench.runs.folder import Run
from icubench.runs.summary import Usage

Key = tuple[str, str]
"""(task, metric)"""


class ReportedScores(Protocol):
    """What a report reads of any benchmark's scores."""

    @property
    def measures(self) -> Mapping[str, Sequence[Measure]]:
        """By system."""

    @property
    def notes(self) -> Sequence[str]: ...

    @property
    def patients(self) -> int:
        """How many were scored, for the rule on small groups."""

    @property
    def questions(self) -> Hashable:
        """Equal for the same questions and right answers. Only then is a leaderboard shared."""

    @property
    def flags(self) -> Mapping[str, str]:
        """The flags of `icubench review` that give these scores again."""
        return {}


ScoresT = TypeVar("ScoresT", bound=ReportedScores, covariant=True)


@dataclass(frozen=True)
class Scored(Generic[ScoresT]):
    run: Run
    scores: ScoresT


@dataclass(frozen=True, eq=False)
class Entrant(Generic[ScoresT]):
    name: str
    system: str
    model: str | None  # None for a baseline, even in a run that had a model
    run: Run
    scores: ScoresT
    scorable: Callable[[Measure], Measure]  # empties a measure that may not be shown
    _estimates: dict[Key, Estimate] = field(default_factory=dict, init=False)

    @property
    def measures(self) -> Sequence[Measure]:
        return self.scores.measures[self.system]

    @property
    def usage(self) -> list[Usage]:
        return [used for used in self.run.summary.usage if used.system == self.system]

    def measure(self, key: Key, within: Collection[str] | None = None) -> Measure:
        found = next(m for m in self.measures if (m.task, m.metric) == key)
        return self.scorable(found if within is None else found.only(within))

    def minus(self, other: "Entrant[ReportedScores]", key: Key) -> Difference:
        theirs = other.measure(key)
        return compare(self.measure(key, within=theirs.items), theirs)

    def estimate(self, key: Key) -> Estimate:
        if key not in self._estimates:
            self._estimates[key] = estimate(self.measure(key))
        return self._estimates[key]


def entrants_of(
    runs: Sequence[Scored[ScoresT]],
    scorable: Callable[[Measure], Measure] = lambda measure: measure,
) -> list[Entrant[ScoresT]]:
    """Every system of every run. A baseline that several runs share is listed once."""
    found: list[Entrant[ScoresT]] = []
    several_models = len({scored.run.model for scored in runs} - {None}) > 1
    for scored in runs:
        asking = {usage.system for usage in scored.run.summary.usage}
        for system in scored.scores.measures:
            model = scored.run.model if system in asking else None
            name = f"{system} · {model}" if model and several_models else system
            name = model if model and system == "model" else name
            entrant = Entrant(name, system, model, scored.run, scored.scores, scorable)
            if model or not any(_same_baseline(entrant, other) for other in found):
                found.append(entrant)
    found.sort(key=lambda entrant: entrant.model is None)
    found = _told_apart(found, [entrant.run.folder.resolve().name for entrant in found])
    return _told_apart(found, [str(number) for number in range(1, len(found) + 1)])


def _same_baseline(a: Entrant[ReportedScores], b: Entrant[ReportedScores]) -> bool:
    return (a.system, a.model) == (b.system, b.model) and all(
        ours.items == theirs.items and np.array_equal(ours.counts, theirs.counts)
        for ours, theirs in zip(a.measures, b.measures, strict=True)
    )


def _told_apart(found: Sequence[Entrant[ScoresT]], tags: Sequence[str]) -> list[Entrant[ScoresT]]:
    uses = Counter(entrant.name for entrant in found)
    return [
        replace(entrant, name=f"{entrant.name} ({tag})") if uses[entrant.name] > 1 else entrant
        for entrant, tag in zip(found, tags, strict=True)
    ]
