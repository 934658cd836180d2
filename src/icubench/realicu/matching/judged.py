"""A language model as the matcher: one question for each distinct pair."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from icubench.core.errors import InputError
from icubench.core.templates import load_templates
from icubench.models.interface import Answer, Prompt, short_text
from icubench.realicu.matching.interface import JUDGE, Pair, Role, Verdict
from icubench.runs.judge import Judge
from icubench.runs.verdicts import Verdicts


class SameMeaning(BaseModel):
    reason: Annotated[str, short_text(160)]
    match: bool


class _Judged(BaseModel):
    predicted: str
    reference: str
    role: Role
    match: bool | None  # None if the judge gave no verdict; `why` then holds the outcome
    why: str


class JudgedMatches(Verdicts):
    FILE = "judged_matches.json"

    pairs: list[_Judged] = Field(default_factory=list)


class JudgedMatcher:
    """Asks `judge`, and keeps the verdicts in the run. Without a judge, it reads them there."""

    choice = JUDGE
    threshold = 0.5  # scores are 1 or 0
    fingerprint = None  # the replies are cached already, and a failure must not stick

    def __init__(self, judge: Judge | None, run_folder: Path | None = None) -> None:
        saved = None
        if run_folder and judge:
            saved = JudgedMatches.so_far(judge.spec, run_folder)
        elif run_folder:
            saved = JudgedMatches.saved(run_folder)
        if not (spec := judge.spec if judge else saved and saved.judge):
            raise _needs_a_judge(run_folder)
        self._judge, self._spec, self._run_folder = judge, spec, run_folder
        earlier = saved.pairs if saved else []
        self._judged = {Pair(kept.predicted, kept.reference, kept.role): kept for kept in earlier}
        self._used: set[Pair] = set()
        self._answers: list[Answer[SameMeaning]] = []
        self.name = self.description = f"{JUDGE} {spec}"

    @property
    def notes(self) -> tuple[str, ...]:
        made_by = f"Matches are model-labelled, by {self._spec}."
        used = (self._judged[pair] for pair in self._used)
        if not (failures := Counter(judged.why for judged in used if judged.match is None)):
            return (made_by,)
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in sorted(failures.items()))
        return (
            made_by,
            f"The judge gave no verdict on {failures.total():,} of {len(self._used):,} pairs "
            f"({kinds}). They count as no match, which lowers hits and harm alike.",
        )

    def compare(self, pairs: Sequence[Pair]) -> list[Verdict]:
        # A judge is asked the same of a predicted red flag as of advice.
        pairs = [p._replace(role="red_flag") if p.role == "warning" else p for p in pairs]
        new = set(pairs) - self._used
        if self._judge and new:  # even those in the file: the judge's settings may have changed
            self._ask(self._judge, sorted(new))
        elif not new <= self._judged.keys():
            raise _needs_a_judge(self._run_folder)
        self._used |= new
        return [_verdict(self._judged[pair]) for pair in pairs]

    def _ask(self, judge: Judge, pairs: Sequence[Pair]) -> None:
        templates = load_templates(__package__)
        system = templates.render("judge_system")
        prompts = [Prompt(system, templates.render("judge_pair", **p._asdict())) for p in pairs]
        answers = judge.ask_all(prompts, SameMeaning, "matching")
        for pair, answer in zip(pairs, answers, strict=True):
            if reply := answer.value:
                self._judged[pair] = _Judged(**pair._asdict(), match=reply.match, why=reply.reason)
            elif pair not in self._judged or self._judged[pair].match is None:
                self._judged[pair] = _Judged(**pair._asdict(), match=None, why=answer.outcome.value)
        self._answers += answers  # all so far: failures are saved too, beside any verdict
        if self._run_folder:
            matches = JudgedMatches(judge=self._spec, pairs=list(self._judged.values()))
            matches.save(self._run_folder, judge, self._answers)


def _verdict(judged: _Judged) -> Verdict:
    if judged.match is None:
        return Verdict(0.0, False, f"no verdict: {judged.why}")
    return Verdict(float(judged.match), judged.match, judged.why)


def _needs_a_judge(run_folder: Path | None) -> InputError:
    other_cure = "or give --matcher an embedding model."
    if run_folder is None:
        return InputError(f"--matcher judge needs a model. Name it with --judge, {other_cure}")
    return InputError(
        f"No judge has compared all of the answers in {run_folder} with these labels. Run "
        f"`icubench score {run_folder} --matcher judge --judge SPEC` with the same labels and "
        f"protocol, {other_cure}"
    )
