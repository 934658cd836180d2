"""What may be shown of restricted data: aggregates only, and none of a small group of patients.

A figure that is hidden must not follow from those that are shown, so some larger ones go with it.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from icubench.core.manifest import Access
from icubench.core.stats import Measure
from icubench.runs.folder import Run

if TYPE_CHECKING:
    from icubench.report.entrants import ReportedScores, Scored

SMALLEST_GROUP = 11
SUPPRESSED = "suppressed"

Screen = Callable[[Measure], Measure]
"""Gives a measure back, or empties it if it may not be shown."""


def clusters_that_count(measure: Measure) -> set[str]:
    """The patients behind a measure whose clusters are patients."""
    return set(measure.columns.clusters.rows(measure.counts.nonzero()[0]).distinct)


@dataclass(frozen=True)
class Sharing:
    access: Access
    with_cases: bool

    @classmethod
    def of(cls, runs: Iterable[Run], with_cases: bool) -> "Sharing":
        """For runs on one benchmark. A run that used a restricted experience bank restricts all."""
        classes = {run.manifest.access for run in runs}
        return cls(Access.RESTRICTED if Access.RESTRICTED in classes else classes.pop(), with_cases)

    @property
    def shows_cases(self) -> bool:
        return self.with_cases or self.access is not Access.RESTRICTED

    @property
    def warnings(self) -> tuple[str, ...]:
        if self.access is not Access.RESTRICTED:
            return self.access.notices
        if self.with_cases:
            return (
                "This report holds restricted patient data. Share it only as you may the data.",
            )
        return ()

    @property
    def description(self) -> str:
        if self.shows_cases:
            return "an open demo" if self.access is Access.OPEN else self.access.value
        return f"restricted: no cases, and no count or score of under {SMALLEST_GROUP} patients"

    def shows(self, patients: int) -> bool:
        return self.shows_cases or patients >= SMALLEST_GROUP

    def is_small(self, patients: Collection[str]) -> bool:
        """Whether a figure on these patients must be hidden. One on nobody tells of nobody."""
        return bool(patients) and not self.shows(len(set(patients)))

    def shown(self, patients: Mapping[str, Collection[str]]) -> list[str]:
        """Which parts of a known whole may be shown, given each part's patients.

        The whole gives away the sum of the hidden parts, so that must not be a small group either.
        """
        hidden, behind = set[str](), set[str]()
        for name in sorted(patients, key=lambda name: len(set(patients[name]))):
            if self.is_small(patients[name]) or self.is_small(behind):
                hidden.add(name)
                behind.update(patients[name])
        return [name for name in patients if name not in hidden]

    def counts(self, things: Iterable[tuple[str, str]]) -> dict[str, int | None]:
        """From each thing's (kind, patient), how many there are of each kind, the commonest first.

        A count is None if it may not be shown.
        """
        patients = defaultdict(list)
        for kind, patient in things:
            patients[kind].append(patient)
        shown, in_order = self.shown(patients), sorted(patients, key=lambda k: -len(patients[k]))
        return {kind: len(patients[kind]) if kind in shown else None for kind in in_order}

    def split(
        self,
        measure: Measure,
        groups: Mapping[str, Collection[str]],
        patients_in: Callable[[Measure], Collection[str]] = clusters_that_count,
    ) -> dict[str, Measure]:
        """A measure within each group of items, emptied where it may not be shown.

        Its items that are in no group count as one more, since the whole would give them away.
        """
        parts = {name: measure.only(items) for name, items in groups.items()}
        if self.shows_cases:
            return parts
        rest = measure.only(set(measure.items).difference(*groups.values()))
        hidden = patients_in(rest)
        patients = {name: patients_in(part) for name, part in parts.items()}
        shown = self.shown({**patients, "": hidden} if self.is_small(hidden) else patients)
        return {name: part if name in shown else part.only([]) for name, part in parts.items()}

    def scorable(self, measure: Measure) -> Measure:
        """A measure whose clusters are patients, emptied if too few of them count in it."""
        is_hidden = not self.shows_cases and self.is_small(clusters_that_count(measure))
        return measure.only([]) if is_hidden else measure

    def screen(self, scores: "ReportedScores", measures: Sequence[Measure]) -> Screen:
        """For one system's `measures`, and for their skill, their ceiling and any part of them."""
        if self.shows_cases:
            return lambda measure: measure
        small = {(m.task, m.metric) for m in measures if self.is_small(scores.patients_in(m))}
        withheld = small.union(*(keys for keys in scores.tied if small.intersection(keys)))

        def screened(measure: Measure) -> Measure:
            is_withheld = (measure.task, measure.metric) in withheld
            is_hidden = is_withheld or self.is_small(scores.patients_in(measure))
            return measure.only([]) if is_hidden else measure

        return screened


def without_small_groups(
    runs: Sequence["Scored[Any]"], *, with_cases: bool
) -> tuple[list["Scored[Any]"], list[str]]:
    """The runs that may be shown together, in their order, and a note on each of the others."""
    kept: dict[int, Scored[Any]] = {}
    notes = []
    for place, scored in sorted(enumerate(runs), key=lambda item: -item[1].scores.patients):
        sharing, few = Sharing.of([scored.run], with_cases), f"fewer than {SMALLEST_GROUP} patients"
        twins = (other for other in kept.values() if sharing.is_small(_difference(scored, other)))
        if not sharing.shows(scored.scores.patients):
            notes.append(f"{scored.run.folder} is left out: it covers {few} of restricted data.")
        elif not sharing.shows_cases and (twin := next(twins, None)):
            notes.append(
                f"{scored.run.folder} is left out: it differs from {twin.run.folder} in {few} of "
                "restricted data, whose scores would follow from the two."
            )
        else:
            kept[place] = scored
    return [kept[place] for place in sorted(kept)], notes


def _difference(first: "Scored[Any]", second: "Scored[Any]") -> set[str]:
    """The patients whom only one of two runs was asked about, if the same system answered both.

    The runs may be on two benchmarks, since an item has the same id in each.
    """
    is_same_model = first.run.model == second.run.model
    asking = {usage.system for usage in first.run.summary.usage}
    for system in first.run.systems:
        if system in second.run.systems and (is_same_model or system not in asking):
            return _only_in(first, second, system) | _only_in(second, first, system)
    return set()


def _only_in(first: "Scored[Any]", second: "Scored[Any]", system: str) -> set[str]:
    asked = {item for measure in second.scores.measures[system] for item in measure.items}
    others = (measure.only({*measure.items} - asked) for measure in first.scores.measures[system])
    return {patient for measure in others for patient in first.scores.patients_in(measure)}
