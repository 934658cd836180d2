"""Asking a judge model which of ICU-Evo's hypotheses hold anticipatory exceptions (section 5.5)."""

from pydantic import BaseModel, Field

from icubench.core.templates import load_templates
from icubench.models.interface import Prompt
from icubench.realicu.systems.icu_evo.saved import hypothesis_texts
from icubench.runs.folder import Run
from icubench.runs.judge import Judge
from icubench.runs.verdicts import Verdicts


class Anticipation(BaseModel):
    anticipatory_exception: bool


class Anticipations(Verdicts):
    FILE = "anticipatory_exceptions.json"

    by_hypothesis: dict[str, bool] = Field(default_factory=dict)

    @property
    def note(self) -> str:
        return (
            f"Anticipatory exceptions are model-labelled by {self.judge}, by icubench's own "
            "definition: the hypothesis expects a later response or course unlike a typical "
            "patient's. ICU-Evo is asked for such expectations, so a high share is no fault alone."
        )


def judge_hypotheses(run: Run, judge: Judge) -> Anticipations | None:
    """Ask once about each distinct hypothesis. One that the judge fails on stays unjudged."""
    texts = sorted(hypothesis_texts(run))
    templates = load_templates("icubench.realicu.scoring")
    instructions = templates.render("anticipation")
    prompts = [Prompt(instructions, templates.render("anticipation_case", text=t)) for t in texts]
    answers = judge.ask_all(prompts, Anticipation, "anticipation")

    found = Anticipations.so_far(judge.spec, run.folder)
    for text, answer in zip(texts, answers, strict=True):
        if answer.value:
            found.by_hypothesis[text] = answer.value.anticipatory_exception
    found.save(run.folder, judge, answers)
    return Anticipations.saved(run.folder)
