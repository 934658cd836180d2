"""Asking a judge model which of ICU-Evo's hypotheses hold anticipatory exceptions (section 5.5)."""

from pathlib import Path

from pydantic import BaseModel

from icubench.core.files import write_text
from icubench.core.manifest import read_saved
from icubench.core.templates import load_templates
from icubench.models.interface import Prompt
from icubench.realicu.systems.icu_evo.saved import hypothesis_texts
from icubench.runs.folder import Run
from icubench.runs.judge import Judge

_FILE = "anticipatory_exceptions.json"


class Anticipation(BaseModel):
    anticipatory_exception: bool


class Anticipations(BaseModel):
    """A judge's verdicts. They are kept in the run, so that a later report needs no judge."""

    judge: str
    by_hypothesis: dict[str, bool] = {}

    @property
    def note(self) -> str:
        return (
            f"Anticipatory exceptions are model-labelled by {self.judge}, by icubench's own "
            "definition: the hypothesis expects a later response or course unlike a typical "
            "patient's. ICU-Evo is asked for such expectations, so a high share is no fault alone."
        )


def saved_anticipations(run_folder: Path) -> Anticipations | None:
    return read_saved(
        run_folder / _FILE, Anticipations, "Delete it, then score with --judge again."
    )


def judge_hypotheses(run: Run, judge: Judge) -> Anticipations | None:
    """Ask once about each distinct hypothesis. One that the judge fails on stays unjudged."""
    texts = sorted(hypothesis_texts(run))
    templates = load_templates("icubench.realicu.scoring")
    instructions = templates.render("anticipation")
    prompts = [Prompt(instructions, templates.render("anticipation_case", text=t)) for t in texts]
    answers = judge.ask_all(prompts, Anticipation, "anticipation")
    verdicts = {
        text: answer.value.anticipatory_exception
        for text, answer in zip(texts, answers, strict=True)
        if answer.value
    }

    saved = saved_anticipations(run.folder)
    if not verdicts:  # a dry run must not wipe another judge's verdicts
        return saved
    earlier = saved.by_hypothesis if saved and saved.judge == judge.spec else {}
    found = Anticipations(judge=judge.spec, by_hypothesis=earlier | verdicts)
    write_text(run.folder / _FILE, found.model_dump_json(indent=1) + "\n")
    return found
