"""SUP-MIMIC's side of the contract."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from icubench.contract import Benchmark
from icubench.report.entrants import Entrant, Scored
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
    from icubench.supmimic.scoring import Scores


class SupMimic(Benchmark["Scores"]):
    title, kind = "SUP-MIMIC", "supmimic"

    def plan(self, folder: Path, request: RunRequest, *, has_model: bool) -> RunPlan:
        from icubench.supmimic.run import plan_run

        return plan_run(folder, request)

    def score(self, run: Run, settings: ScoreSettings, judge: "Judge | None") -> "Scores":
        from icubench.supmimic.scoring import score_run

        return score_run(run, judge=judge)

    def part(self, runs: Sequence[Scored["Scores"]], sharing: "Sharing") -> "Part":
        from icubench.supmimic.report.part import supmimic_part

        return supmimic_part(runs, sharing)

    def facts(self, scored: Scored["Scores"]) -> "Facts":
        from icubench.supmimic.shared_facts import supmimic_facts

        return supmimic_facts(scored)

    def cases(self, entrants: Sequence[Entrant["Scores"]]) -> "Cases":
        from icubench.supmimic.report.cases import pair_cases

        return pair_cases(entrants)

    def study(self, folder: Path, options: "ReviewOptions") -> "Study":
        from icubench.supmimic.dataset import open_benchmark
        from icubench.supmimic.review import ExpertValidation

        options.allow_only("a SUP-MIMIC benchmark", "size", *options.TEAM)
        return ExpertValidation(open_benchmark(folder), options.size)
