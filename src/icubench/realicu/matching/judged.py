"""A language model as the matcher: one question for each distinct pair."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import BaseModel

from icubench.core.templates import load_templates
from icubench.models.interface import Prompt, short_text
from icubench.realicu.matching.interface import Pair, Verdict
from icubench.runs.judge import Judge


class SameMeaning(BaseModel):
    reason: Annotated[str, short_text(160)]
    match: bool


@dataclass(frozen=True)
class JudgedMatcher:
    judge: Judge
    threshold: float = 0.5  # scores are 1 or 0
    fingerprint: None = None  # the replies are cached already, and a failure must not stick
    _failures: Counter[str] = field(default_factory=Counter, init=False)

    @property
    def name(self) -> str:
        return f"judge {self.judge.spec}"

    @property
    def notes(self) -> tuple[str, ...]:
        made_by = f"Matches are model-labelled, by {self.judge.spec}."
        if not self._failures:
            return (made_by,)
        kinds = ", ".join(f"{count} {kind}" for kind, count in sorted(self._failures.items()))
        return (
            made_by,
            f"The judge gave no verdict on some pairs ({kinds}). They count as no match, which "
            "lowers hits and harm alike.",
        )

    def compare(self, pairs: Sequence[Pair]) -> list[Verdict]:
        templates = load_templates(__package__)
        system = templates.render("judge_system")
        distinct = sorted(set(pairs))
        prompts = [Prompt(system, templates.render("judge_pair", **p._asdict())) for p in distinct]
        verdicts = {}
        answers = self.judge.ask_all(prompts, SameMeaning, "matching")
        for pair, answer in zip(distinct, answers, strict=True):
            if reply := answer.value:
                verdicts[pair] = Verdict(float(reply.match), reply.match, reply.reason)
            else:
                self._failures[answer.outcome.value] += 1
                verdicts[pair] = Verdict(0.0, False, f"no verdict: {answer.outcome.value}")
        return [verdicts[pair] for pair in pairs]
