"""The systems under test: a language model, and the baselines that need none."""

import random
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, Field, ValidationInfo, field_validator

from icubench.core.templates import Templates
from icubench.models.interface import Model, Outcome, Prompt, short_text
from icubench.runs.job import Records
from icubench.supmimic.dataset import Item, StayId

PREDICTIONS = "predictions.jsonl"
MODEL, FOREST = "model", "forest"
TRIVIAL = ("yes", "no", "coin")
"""Shown beside every score. `yes` and `no` have an SRS of 0, and `coin` about 1/8."""

SYSTEMS = (MODEL, *TRIVIAL, FOREST)


class Verification(BaseModel):
    """The rationale comes first, so that the verdict can depend on it."""

    rationale: Annotated[str, short_text(500)]
    verdict: Literal["yes", "no"]
    probability: Annotated[float, Field(ge=0, le=1)]

    @field_validator("verdict", mode="before")
    @classmethod
    def _any_spelling(cls, verdict: object) -> object:
        word = str(verdict).strip(" .").lower()
        return {"true": "yes", "false": "no"}.get(word, word)

    @field_validator("probability", mode="before")
    @classmethod
    def _percentage(cls, probability: object, info: ValidationInfo) -> object:
        """Beside a no, 1 comes from a model that counts in percent, and is not certainty."""
        text = str(probability).strip()
        number = float(text.removesuffix("%"))
        least_percentage = 1 if info.data.get("verdict") == "no" else 2
        is_percent = text.endswith("%") or number >= least_percentage
        return number / 100 if is_percent else number


class Prediction(NamedTuple):
    """A line of predictions.jsonl. It answers every item with this diagnosis and stay."""

    system: str
    repeat: int
    diagnosis: str
    stay_id: StayId
    outcome: str = Outcome.MISSING.value
    verdict: bool | None = None
    probability: float | None = None
    rationale: str = ""
    request_key: str = ""  # finds the request and its reply in the run's log

    @property
    def contradicts_itself(self) -> bool:
        if self.probability is None or self.probability == 0.5:
            return False
        return self.verdict != (self.probability > 0.5)


def baseline_prediction(system: str, item: Item, repeat: int, seed: int) -> Prediction:
    unanswered = Prediction(system, repeat, item.diagnosis, item.stay_id)
    if system == "coin":
        toss = random.Random(f"{seed} {repeat} {item.diagnosis} {item.stay_id}")
        probability: float | None = float(toss.getrandbits(1))
    else:
        probability = {"yes": 1.0, "no": 0.0, FOREST: item.forest}[system]
    if probability is None:
        return unanswered
    return unanswered._replace(
        outcome=Outcome.OK.value, verdict=probability >= 0.5, probability=probability
    )


def verification_prompt(templates: Templates, patient: str, diagnosis: str) -> Prompt:
    """It is given neither label, task nor pair, and so cannot reveal them."""
    shown = {"patient": patient, "diagnosis": diagnosis}
    return Prompt(templates.render("verify_system", **shown), templates.render("verify", **shown))


@dataclass(frozen=True)
class ModelJob:
    diagnosis: str
    stay_id: StayId
    prompt: Prompt
    system: str = MODEL

    @property
    def name(self) -> str:
        return str(self.stay_id)

    async def run(self, model: Model, repeat: int) -> Records:
        answer = await model.ask(self.prompt, Verification, purpose="verify")
        prediction = Prediction(
            self.system,
            repeat,
            self.diagnosis,
            self.stay_id,
            answer.outcome.value,
            request_key=answer.key,
        )
        if reply := answer.value:
            prediction = prediction._replace(
                verdict=reply.verdict == "yes",
                probability=reply.probability,
                rationale=reply.rationale,
            )
        return {PREDICTIONS: [prediction._asdict()]}


@dataclass(frozen=True)
class BaselineJob:
    system: str
    item: Item
    seed: int

    @property
    def name(self) -> str:
        return str(self.item.stay_id)

    async def run(self, model: Model, repeat: int) -> Records:
        prediction = baseline_prediction(self.system, self.item, repeat, self.seed)
        return {PREDICTIONS: [prediction._asdict()]}
