"""What a benchmark must offer, so that `run`, `score`, `report` and `review` work on it.

A benchmark subclasses `Benchmark` and is listed in `registry.py`. Each method imports what it
needs when it is called, so that a run never loads the report's charts or the review app.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from icubench.core.errors import InputError
from icubench.core.estimates import estimates_of, skill_table
from icubench.core.manifest import find_manifest
from icubench.core.result import Result, Table
from icubench.core.skill import patients_needed
from icubench.report.entrants import Entrant, Key, ReportedScores, Scored
from icubench.runs.folder import Run
from icubench.runs.job import RunPlan
from icubench.runs.request import RunRequest
from icubench.runs.scored_with import ScoreSettings

if TYPE_CHECKING:
    from icubench.report.blocks import Part
    from icubench.report.cases import Cases
    from icubench.report.shared.facts import Facts
    from icubench.report.sharing import Sharing
    from icubench.review.options import ReviewOptions
    from icubench.review.study import Study
    from icubench.runs.judge import Judge


class Scores(ReportedScores, Protocol):
    """A scored run: what a report reads of it, and what `icubench score` prints."""

    @property
    def tables(self) -> Sequence[Table]: ...

    @property
    def skill_table(self) -> Table:
        """What `icubench score` prints first."""
        skill, scores = estimates_of(self.skill), estimates_of(self.measures)
        return skill_table(skill, scores, self.ceiling, self.headline)

    @property
    def patients_needed(self) -> Mapping[Key, int]:
        """To show a worthwhile difference in each headline measure that allows an estimate."""
        candidates = self.skill, self.measures
        needed = {key: patients_needed(candidates, key, self.patients) for key in self.headline}
        return {key: count for key, count in needed.items() if count}

    @property
    def details(self) -> Mapping[str, Any]:
        """What `--json` gives beside the scores."""
        return {}

    @property
    def breakdown_tables(self) -> Sequence[Table]:
        """What `--breakdowns` prints."""
        return ()

    @property
    def breakdown_details(self) -> Mapping[str, Any]:
        """What `--breakdowns` adds to `--json`."""
        return {}

    def pinned(self, settings: ScoreSettings) -> ScoreSettings:
        """The settings to remember, with any choice filled in that could later fall otherwise."""
        return settings


S = TypeVar("S", bound=Scores)


class Benchmark(Protocol[S]):
    """It holds no state. `S` is its own kind of `Scores`."""

    title: str
    kind: str  # in the manifest of its folders
    score_options: Collection[str] = ()  # the fields of `ScoreSettings` that it reads
    can_be_graded: bool = False  # by `score --grade`

    def recognises(self, folder: Path) -> bool:
        manifest = find_manifest(folder)
        return manifest is not None and manifest.kind == self.kind

    def plan(self, folder: Path, request: RunRequest, *, has_model: bool) -> RunPlan:
        """The jobs of a run. The same request must always give the same jobs."""

    def score(self, run: Run, settings: ScoreSettings, judge: "Judge | None") -> S: ...

    def grades(self, run: Run, grader: "Judge | None") -> Result | None:
        """What `grader` makes of the run's answers; without one, the saved grades if any."""
        return None

    def part(self, runs: Sequence[Scored[S]], sharing: "Sharing") -> "Part":
        """Its sections of the report, for runs whose scores have the same `questions`."""

    def facts(self, scored: Scored[S]) -> "Facts":
        """What a shared file says of a run, beside its scores. The default allows no pooling."""
        from icubench.report.shared.facts import Facts

        return Facts(title=self.title, content="")

    def cases(self, entrants: Sequence[Entrant[S]]) -> "Cases":
        """The answers behind the scores, with the script that draws them."""
        raise InputError(f"A {self.title} run has no cases to read. Use `icubench report`.")

    def study(self, folder: Path, options: "ReviewOptions") -> "Study":
        """What clinicians are asked about the benchmark in the review app."""
        raise InputError(
            f"{folder} is a {self.title}, which needs no labels. Give a run on it, to read "
            "its cases."
        )

    def run_study(self, run: Run, options: "ReviewOptions", score: Callable[[], S]) -> "Study":
        """What clinicians are asked about a run's answers. `score` may need labels."""
        flag = "--grades" if options.grades else "--calibrate"
        raise InputError(f"{flag} has no use for a {self.title} run. Leave it out.")
