"""The systems of several runs on one benchmark, each with a name that tells it from the others."""

from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Generic, Protocol, TypeVar

import numpy as np

from icubench.core.stats import (
    Difference,
    Estimate,
    Measure,
    compare,
    estimate,
    measure,
    pooled_ratio,
)
from icubench.report.sharing import Screen, Sharing, clusters_that_count
from icubench.runs.folder import Run
from icubench.runs.summary import Usage

Key = tuple[str, str]
"""(task, metric)"""

SCORING_VERSION = 2
"""Raise it whenever the same answers and labels could get another score. Release 0.1.0 had 1."""


class ReportedScores(Protocol):
    """What a report reads of any benchmark's scores."""

    @property
    def measures(self) -> Mapping[str, Sequence[Measure]]:
        """By system."""

    @property
    def skill(self) -> Mapping[str, Sequence[Measure]]:
        """By system, under the keys of the scores that it is the skill of. See `core.skill`."""
        return {}

    @property
    def ceiling(self) -> Sequence[Measure]:
        """The most that an allowed answer could score, under the same keys."""
        return ()

    @property
    def headline(self) -> Mapping[Key, str]:
        """The measures on whose skill verdicts rest, as a sentence names them."""
        return {}

    @property
    def scoring_version(self) -> int:
        return SCORING_VERSION

    @property
    def notes(self) -> Sequence[str]: ...

    @property
    def patients(self) -> int:
        """How many were scored, for the rule on small groups."""

    def patients_in(self, measure: Measure) -> Collection[str]:
        """Those on whom a measure, or a part of one, rests."""
        return clusters_that_count(measure)

    @property
    def tied(self) -> Collection[Collection[Key]]:
        """Sets of measures that give each other away. If one is of a small group, none is shown."""
        return ()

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
    scorable: Screen = lambda measure: measure
    extra: Sequence[Measure] = ()  # measures that the report has beside those of `scores`

    @property
    def measures(self) -> Sequence[Measure]:
        return self.scores.measures[self.system]

    @property
    def name_without_model(self) -> str:
        """A model that was asked directly has no other name."""
        return self.name.replace(f" · {self.model}", "")

    @property
    def usage(self) -> list[Usage]:
        return [used for used in self.run.summary.usage if used.system == self.system]

    def measure(
        self, key: Key, within: Collection[str] | None = None, *, skill: bool = False
    ) -> Measure:
        """Without items if it has no such measure."""
        listed = self.scores.skill[self.system] if skill else (*self.measures, *self.extra)
        found = next((scored for scored in listed if (scored.task, scored.metric) == key), None)
        found = found or measure(*key, pooled_ratio, ())
        return self.scorable(found if within is None else found.only(within))

    def minus(
        self, other: "Entrant[ReportedScores]", key: Key, *, skill: bool = False
    ) -> Difference:
        theirs = other.measure(key, skill=skill)
        return compare(self.measure(key, within=theirs.items, skill=skill), theirs)

    def screened(self, sharing: Sharing, extra: Sequence[Measure] = ()) -> "Entrant[ScoresT]":
        """With `extra` measures too, and with those emptied that may not be shown."""
        screen = sharing.screen(self.scores, [*self.measures, *extra])
        return replace(self, scorable=screen, extra=extra)

    def estimate(self, key: Key) -> Estimate:
        return estimate(self.measure(key))

    def ceiling(self, key: Key, within: Collection[str] | None = None) -> Estimate:
        """Its value is None if the measure has no ceiling."""
        for best in self.scores.ceiling:
            if (best.task, best.metric) == key:
                return estimate(self.scorable(best if within is None else best.only(within)))
        return Estimate(None, None, None, 0, 0)


def entrants_of(
    runs: Sequence[Scored[ScoresT]], sharing: Sharing | None = None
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
            entrant = Entrant(name, system, model, scored.run, scored.scores)
            if model or not any(_same_baseline(entrant, other) for other in found):
                found.append(entrant.screened(sharing) if sharing else entrant)
    found.sort(key=lambda entrant: entrant.model is None)
    found = _told_apart(found, [entrant.run.folder.resolve().name for entrant in found])
    return _told_apart(found, [str(number) for number in range(1, len(found) + 1)])


def _same_baseline(a: Entrant[ReportedScores], b: Entrant[ReportedScores]) -> bool:
    return (a.system, a.model) == (b.system, b.model) and all(
        [*ours.items] == [*theirs.items] and np.array_equal(ours.counts, theirs.counts)
        for ours, theirs in zip(a.measures, b.measures, strict=True)
    )


def _told_apart(found: Sequence[Entrant[ScoresT]], tags: Sequence[str]) -> list[Entrant[ScoresT]]:
    uses = Counter(entrant.name for entrant in found)
    return [
        replace(entrant, name=f"{entrant.name} ({tag})") if uses[entrant.name] > 1 else entrant
        for entrant, tag in zip(found, tags, strict=True)
    ]
