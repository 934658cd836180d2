"""What a report may show of restricted data: aggregates only, and none of a small group."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from icubench.core.manifest import Access
from icubench.core.result import Cell
from icubench.runs.folder import Run

SMALLEST_GROUP = 11
SUPPRESSED = "suppressed"


@dataclass(frozen=True)
class Sharing:
    access: Access
    with_cases: bool

    @classmethod
    def of(cls, runs: Iterable[Run], with_cases: bool) -> "Sharing":
        """Runs on one benchmark. One that drew on a restricted experience bank restricts all."""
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
        return f"restricted: no cases, and no group of under {SMALLEST_GROUP} patients"

    def shows(self, patients: int) -> bool:
        return self.shows_cases or patients >= SMALLEST_GROUP

    def counts(self, patients: Mapping[str, int]) -> dict[str, Cell]:
        """Counts that add up to a known total. One hidden count could be worked out from it."""
        hidden = [name for name, count in patients.items() if not self.shows(count)]
        if len(hidden) == 1:
            hidden = sorted(patients, key=patients.__getitem__)[:2]
        return {name: SUPPRESSED if name in hidden else count for name, count in patients.items()}
