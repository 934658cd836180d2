"""The probes' side of the contract. A probe is stored and run as a RealICU benchmark is."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from icubench.contract import Benchmark
from icubench.core.manifest import find_manifest
from icubench.report.entrants import Entrant, Scored
from icubench.runs.folder import Run
from icubench.runs.job import RunPlan
from icubench.runs.request import RunRequest
from icubench.runs.scored_with import ScoreSettings

if TYPE_CHECKING:
    from icubench.realicu.probes.scoring import ProbeScores
    from icubench.report.blocks import Part
    from icubench.report.cases import Cases
    from icubench.report.shared.facts import Facts
    from icubench.report.sharing import Sharing
    from icubench.runs.judge import Judge


class Probe(Benchmark["ProbeScores"]):
    title, kind = "probe", "realicu"
    score_options: Collection[str] = ("matcher", "threshold")

    def recognises(self, folder: Path) -> bool:
        manifest = find_manifest(folder)
        return bool(manifest and manifest.kind == self.kind and manifest.settings.get("probe"))

    def plan(self, folder: Path, request: RunRequest, *, has_model: bool) -> RunPlan:
        from icubench.realicu.run import plan_run

        probed = replace(request, windows=request.windows or "probe")
        return plan_run(folder, probed, has_model=has_model)

    def score(self, run: Run, settings: ScoreSettings, judge: "Judge | None") -> "ProbeScores":
        from icubench.realicu.probes.scoring import score_probe

        return score_probe(run, settings, judge)

    def part(self, runs: Sequence[Scored["ProbeScores"]], sharing: "Sharing") -> "Part":
        from icubench.realicu.report.probe_part import probe_part

        return probe_part(runs, sharing)

    def facts(self, scored: Scored["ProbeScores"]) -> "Facts":
        from icubench.realicu.shared_facts import probe_facts

        return probe_facts(scored)

    def cases(self, entrants: Sequence[Entrant["ProbeScores"]]) -> "Cases":
        from icubench.realicu.report.probe_cases import probe_cases

        return probe_cases(entrants)
