"""Work that belongs to no benchmark, for testing runs and models on their own."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel

from icubench.core.manifest import Access
from icubench.models.interface import Prompt, short_text
from icubench.runs.execute import execute
from icubench.runs.folder import open_run
from icubench.runs.job import RunPlan
from icubench.runs.judge import Judge
from icubench.runs.options import RunOptions

GOOD = '{"sick": true, "reason": "lactate"}'
PROMPT = Prompt("Judge the patient.", "Lactate 5 mmol/L, temperature 39 C.")


class Verdict(BaseModel):
    sick: bool
    reason: Annotated[str, short_text(80)]


@dataclass(frozen=True)
class Questions:
    """With `chained`, each prompt holds the last answer, as a memory's would."""

    name: str
    steps: int = 1
    chained: bool = False
    system: str = "toy"

    async def run(self, model, repeat):
        records, memory = [], ""
        for step in range(self.steps):
            prompt = replace(PROMPT, user=f"{self.name} step {step} {memory}")
            answer = await model.ask(prompt, Verdict, purpose="verdict")
            reason = answer.value.reason if answer.value else None
            memory = reason if self.chained else ""
            record = {"outcome": answer.outcome, "reason": reason, "key": answer.key}
            records.append({"name": self.name, **record})
        return {"answers.jsonl": records}


def questions(count, **more):
    return [Questions(f"stay{number}", **more) for number in range(count)]


def work_of(jobs, access=Access.RESTRICTED, **more):
    systems = tuple(dict.fromkeys(job.system for job in jobs))
    return RunPlan(
        Path(__file__).parent, "toy", access, systems, lambda: jobs, len(jobs), True, **more
    )


def run_toy(jobs, out, url, model="openai/fake", **options):
    return execute(work_of(jobs), out, model, RunOptions(base_url=url, **options))


def answers(out, repeat=1):
    return list(open_run(out).records("answers.jsonl", repeat))


def ask_one(folder, url, model="openai/fake", prompt=PROMPT, **options):
    judge = Judge(model, RunOptions(base_url=url, **options), Access.RESTRICTED, folder)
    return judge.ask_all([prompt], Verdict, "verdict")[0]


def in_turn(*replies):
    """A script for the fake server; the last reply repeats. A function is given the request."""
    waiting = list(replies)

    def reply(request):
        scripted = waiting.pop(0) if len(waiting) > 1 else waiting[0]
        return scripted(request) if callable(scripted) else scripted

    return reply
