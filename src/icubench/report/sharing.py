"""What a report may show of restricted data: aggregates only, and none of a small group."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from icubench.core.manifest import Access
from icubench.core.result import Cell
from icubench.core.stats import Measure
from icubench.runs.folder import Run

SMALLEST_GROUP = 11
SUPPRESSED = "suppressed"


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
            return "the open MIMIC-IV demo" if self.access is Access.OPEN else self.access.value
        return f"restricted: no cases, and no count or score of under {SMALLEST_GROUP} patients"

    def shows(self, patients: int) -> bool:
        return self.shows_cases or patients >= SMALLEST_GROUP

    def counts(self, patients: Mapping[str, int]) -> dict[str, Cell]:
        """Counts that add up to a known total.

        The total gives away the sum of the hidden ones, so that must not be a small group either.
        """
        hidden: dict[str, int] = {}
        for name, count in sorted(patients.items(), key=lambda item: item[1]):
            if not self.shows(count) or (hidden and not self.shows(sum(hidden.values()))):
                hidden[name] = count
        return {name: SUPPRESSED if name in hidden else count for name, count in patients.items()}

    def scorable(self, measure: Measure) -> Measure:
        """A measure whose clusters are patients, emptied if too few of them count in it."""
        if self.shows_cases:
            return measure
        counted = {measure.clusters[row] for row in measure.counts.nonzero()[0].tolist()}
        return measure if self.shows(len(counted)) else measure.only([])
