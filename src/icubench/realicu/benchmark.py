"""RealICU's side of the contract."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from icubench.contract import Benchmark
from icubench.core.manifest import find_manifest
from icubench.core.result import Result
from icubench.realicu.dataset.folder import is_authors_layout, open_benchmark
from icubench.report.entrants import Entrant, Scored
from icubench.runs.folder import Run
from icubench.runs.job import RunPlan
from icubench.runs.request import RunRequest
from icubench.runs.scored_with import ScoreSettings

if TYPE_CHECKING:
    from icubench.realicu.scoring import Scores
    from icubench.report.blocks import Part
    from icubench.report.cases import Cases
    from icubench.report.shared.facts import Facts
    from icubench.report.sharing import Sharing
    from icubench.review.options import ReviewOptions
    from icubench.review.study import Study
    from icubench.runs.judge import Judge


class RealIcu(Benchmark["Scores"]):
    title, kind = "RealICU", "realicu"
    score_options: Collection[str] = ("labels", "protocol", "top_k", "matcher", "threshold")
    can_be_graded = True

    def recognises(self, folder: Path) -> bool:
        if (manifest := find_manifest(folder)) is None:
            return is_authors_layout(folder)
        return manifest.kind == self.kind and not manifest.settings.get("probe")

    def plan(self, folder: Path, request: RunRequest, *, has_model: bool) -> RunPlan:
        from icubench.realicu.run import plan_run

        return plan_run(folder, request, has_model=has_model)

    def score(self, run: Run, settings: ScoreSettings, judge: "Judge | None") -> "Scores":
        from icubench.realicu.scoring import score_run

        return score_run(run, settings, judge)

    def grades(self, run: Run, grader: "Judge | None") -> Result | None:
        from icubench.realicu.grading.run import grade_run

        graded = grade_run(run, grader)
        return graded.as_result() if graded else None

    def part(self, runs: Sequence[Scored["Scores"]], sharing: "Sharing") -> "Part":
        from icubench.realicu.report.part import realicu_part

        return realicu_part(runs, sharing)

    def facts(self, scored: Scored["Scores"]) -> "Facts":
        from icubench.realicu.shared_facts import realicu_facts

        return realicu_facts(scored)

    def cases(self, entrants: Sequence[Entrant["Scores"]]) -> "Cases":
        from icubench.realicu.report.cases import window_cases

        return window_cases(entrants)

    def study(self, folder: Path, options: "ReviewOptions") -> "Study":
        from icubench.realicu.review.annotation import annotation_study

        return annotation_study(open_benchmark(folder), options)

    def run_study(
        self, run: Run, options: "ReviewOptions", score: Callable[[], "Scores"]
    ) -> "Study":
        from icubench.realicu.review.calibration import Calibration
        from icubench.realicu.review.grade_check import GradeCheck

        if options.grades:
            return GradeCheck(run, options.size)
        return Calibration(score(), options.size)
