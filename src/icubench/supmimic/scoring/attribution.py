"""Section 4.3: a judge model names the failure mode behind each wrong answer."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from icubench.core.files import digest
from icubench.core.templates import load_templates
from icubench.models.interface import Prompt, short_text
from icubench.runs.judge import Judge
from icubench.runs.verdicts import Verdicts
from icubench.supmimic.dataset import StayId, SupMimicDataset
from icubench.supmimic.scoring.metrics import ItemResult
from icubench.supmimic.systems import Prediction

Mode = Literal[
    "combinatorial_neglect", "feature_misweighting", "comorbidity_conflation", "biomarker_omission"
]
MODES: Mapping[Mode, str] = {
    "combinatorial_neglect": "it notes findings one by one, and misses what they mean together",
    "feature_misweighting": "it gives a finding too much weight or too little",
    "comorbidity_conflation": "it mixes up the candidate with another illness that the patient has",
    "biomarker_omission": "it cites a key marker, then leaves it out of the decision",
}
NO_ANSWER = "no_answer"  # the model's call failed, so there is no rationale to judge
UNATTRIBUTED = "unattributed"  # the judge's call failed, or the answer is newer than the judging


class Attribution(BaseModel):
    analysis: Annotated[str, short_text(400)]
    mode: Mode


class Attributions(Verdicts):
    """Model-labelled: no clinician has checked them."""

    FILE = "failure_modes.json"

    by_answer: dict[str, Attribution] = Field(default_factory=dict)

    def of(self, prediction: Prediction) -> Attribution | None:
        return self.by_answer.get(_answer_id(prediction))

    def mode(self, prediction: Prediction) -> str:
        """Where a wrong answer is counted: one of `MODES`, `NO_ANSWER` or `UNATTRIBUTED`."""
        if prediction.verdict is None:
            return NO_ANSWER
        return found.mode if (found := self.of(prediction)) else UNATTRIBUTED

    def counts(self, results: Iterable[ItemResult]) -> dict[str, int]:
        found = Counter(self.mode(result.prediction) for result in results if not result.correct)
        return {mode: found[mode] for mode in (*MODES, NO_ANSWER, UNATTRIBUTED)}


def attribute(
    results: Sequence[ItemResult], benchmark: SupMimicDataset, judge: Judge, run_folder: Path
) -> Attributions:
    """Ask the judge about each distinct wrong answer, and save what it says in the run."""
    wrong: defaultdict[StayId, dict[str, Prediction]] = defaultdict(dict)
    for result in results:
        if result.prediction.verdict is not None and not result.correct:
            wrong[result.item.stay_id][_answer_id(result.prediction)] = result.prediction

    templates = load_templates("icubench.supmimic.scoring")
    system = templates.render("attribute_system", modes=MODES)
    prompts = {}
    for stay, patient in benchmark.texts():
        for answer_id, prediction in wrong[stay].items():
            question = templates.render(
                "attribute",
                patient=patient,
                diagnosis=benchmark.diagnoses[prediction.diagnosis].wording,
                label=not prediction.verdict,
                rationale=prediction.rationale,
            )
            prompts[answer_id] = Prompt(system, question)

    answers = judge.ask_all(list(prompts.values()), Attribution, "attribute")
    attributions = Attributions.so_far(judge.spec, run_folder)
    for answer_id, answer in zip(prompts, answers, strict=True):
        if answer.value:
            attributions.by_answer[answer_id] = answer.value
    attributions.save(run_folder, judge, answers)
    return attributions


def _answer_id(answer: Prediction) -> str:
    return digest([answer.diagnosis, answer.stay_id, answer.verdict, answer.rationale])[:20]
