"""A whole benchmark in one file: is this pulse fast?"""

import json
from dataclasses import dataclass

from pydantic import BaseModel

from icubench.contract import Benchmark, Scores
from icubench.core.estimates import estimates_of, metric_table
from icubench.core.manifest import Access, Plan, read_manifest, write_manifest
from icubench.core.stats import measure, pooled_ratio
from icubench.models.interface import Prompt
from icubench.report.blocks import Part
from icubench.report.columns import Column
from icubench.report.entrants import entrants_of
from icubench.report.leaderboard import leaderboard
from icubench.runs.job import RunPlan

ANSWERS = "answers.jsonl"
ACCURACY = Column(("pulse", "accuracy"), "Accuracy")


def build(folder, pulses):
    folder.mkdir()
    plan = Plan(kind="toy", access=Access.SIMULATED, input_fingerprint=json.dumps(pulses))
    write_manifest(folder, plan, {"pulses": pulses})
    return folder


class Verdict(BaseModel):
    is_fast: bool


@dataclass(frozen=True)
class PulseJob:
    name: str
    pulse: int
    system = "model"

    async def run(self, model, repeat):
        prompt = Prompt("Is this pulse fast?", str(self.pulse))
        said = (await model.ask(prompt, Verdict, purpose="pulse")).value
        is_right = said is not None and said.is_fast == (self.pulse > 100)
        return {ANSWERS: [{"patient": self.name, "is_right": is_right}]}


@dataclass(frozen=True)
class PulseScores(Scores):
    is_right: dict
    notes = ()
    questions = "pulses"

    @property
    def patients(self):
        return len(self.is_right)

    @property
    def measures(self):
        rows = [(patient, patient, (right, 1)) for patient, right in self.is_right.items()]
        return {"model": [measure(*ACCURACY.key, pooled_ratio, rows)]}

    @property
    def tables(self):
        return [metric_table(estimates_of(self.measures))]


class Pulses(Benchmark):
    title, kind = "Pulses", "toy"

    def plan(self, folder, request, *, has_model):
        manifest = read_manifest(folder, self.kind)
        jobs = [PulseJob(name, pulse) for name, pulse in manifest.details["pulses"].items()]
        return RunPlan(
            folder, manifest.fingerprint, manifest.access, ("model",), lambda: jobs, len(jobs), True
        )

    def score(self, run, settings, judge):
        return PulseScores({row["patient"]: row["is_right"] for row in run.records(ANSWERS)})

    def part(self, runs, sharing):
        board = leaderboard(entrants_of(runs), [ACCURACY])
        return Part(title=self.title, leaderboard=board.grid, methods="We asked.")
