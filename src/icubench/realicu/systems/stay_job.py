"""The job that walks one system through one stay (the paper's Algorithm 1, without the scoring)."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, replace
from random import Random
from typing import Any

from icubench.core.errors import InputError
from icubench.core.templates import Templates
from icubench.models.interface import Model
from icubench.realicu.answers import (
    STATUSES,
    Assessment,
    Failure,
    Finding,
    Prediction,
    Recommendation,
)
from icubench.realicu.bedside.medicines import without_idle_order_ends
from icubench.realicu.dataset.prediction_files import (
    Question,
    memory_file,
    prediction_file,
    prediction_record,
)
from icubench.realicu.masking import masked_with_ids
from icubench.realicu.systems.catalogue import find_system
from icubench.realicu.systems.experience import Experience
from icubench.realicu.systems.interface import View
from icubench.realicu.systems.predictor import predict_assessment, predict_recommendation
from icubench.realicu.systems.settings import Settings
from icubench.realicu.systems.tools import Tally, Tools
from icubench.realicu.windows import WINDOW, Course, Window
from icubench.runs.job import Records

_Said = Assessment | Recommendation | Failure
_MOST_WAITING = 64  # predictions of one stay, each of which holds its prompt in memory
_ANSWER_TYPES = {"patient_status": Assessment, "recommendation": Recommendation}
_PREDICTORS = {"patient_status": predict_assessment, "recommendation": predict_recommendation}


@dataclass(frozen=True)
class StayJob:
    system: str
    course: Course  # ends with the last window to be predicted
    predicted: frozenset[int]  # window indices
    templates: Templates
    settings: Settings
    seed: int
    window_set: str | None = None
    bank: tuple[Experience, ...] = ()

    @property
    def name(self) -> str:
        return self.course.stay

    async def run(self, model: Model, repeat: int) -> Records:
        draw = Random(f"{self.seed} {repeat} {self.name}")
        tools = Tools(model, self.templates, self.settings, draw, self.bank)
        asked: list[asyncio.Task[Prediction]] = []
        try:
            memory = await self._walk(tools, asked)
            predictions = await asyncio.gather(*asked)
        finally:
            for task in asked:
                task.cancel()
            await asyncio.gather(*asked, return_exceptions=True)
        lines = [prediction_record(prediction, self.window_set) for prediction in predictions]
        saved = {memory_file(self.system): memory} if memory else {}
        return {prediction_file(self.system): lines, **saved}

    async def _walk(
        self, tools: Tools, asked: list[asyncio.Task[Prediction]]
    ) -> list[Mapping[str, Any]]:
        """Start each prediction without waiting for it, and return what the system saved."""
        system = find_system(self.system)(self.course.patient, tools)
        memory: list[Mapping[str, Any]] = []
        first_seen_in: dict[int, int] = {}

        async def finish(task: Question, said: object, seen: _Seen) -> None:
            # The copy takes the tally with it. A view is text, which later windows cannot change.
            asked.append(asyncio.create_task(self._predict(task, said, replace(tools), seen)))
            tools.tally = Tally()
            if len(asked) > _MOST_WAITING:
                await asked[-_MOST_WAITING]

        for window in without_idle_order_ends(self.course):
            # The authors' last window may be short, which would announce the end of the stay.
            whole = replace(window, end=window.start + WINDOW)
            ids = {event.id: event.id for event in window.events if event.id is not None}
            if window.index in self.predicted:
                masked, true_ids = masked_with_ids(whole, self.settings.masking)
                said = await system.recommend(masked)
                await finish("recommendation", said, _Seen(window, true_ids, first_seen_in))
            first_seen_in.update(dict.fromkeys(ids, window.index))
            await system.observe(whole)
            tools.tally = Tally()  # upkeep goes to the run's account, not to one prediction's
            if window.index in self.predicted:
                seen = _Seen(window, ids, first_seen_in)
                await finish("patient_status", await system.assess(whole), seen)
            place = {"stay": self.name, "window": window.index}  # leads a record, and wins a clash
            memory += (place | record | place for record in tools.saved)
            tools.saved.clear()
        return memory

    async def _predict(
        self, task: Question, said: object, tools: Tools, seen: "_Seen"
    ) -> Prediction:
        if isinstance(said, View):
            if not find_system(self.system).needs_model:
                raise InputError(
                    f"The system {self.system} leaves {task} to the predictor. "
                    "Answer it in the system, or set needs_model = True."
                )
            said = await _PREDICTORS[task](tools, said)
        answer, window = _citing_only(self._checked(task, said), seen, tools), seen.window
        return Prediction(
            self.name, window.start_hour, window.end_hour, task, answer, **vars(tools.tally)
        )

    def _checked(self, task: Question, said: object) -> _Said:
        """A user's mistake must show now, not when the paid run comes to be scored."""
        if not isinstance(said, _Said) or not isinstance(said, _ANSWER_TYPES[task] | Failure):
            raise InputError(
                f"The system {self.system} gave a {type(said).__name__} for {task}. "
                f"Return a View, a Failure or an instance of {_ANSWER_TYPES[task].__name__}."
            )
        if isinstance(said, Assessment) and said.status not in STATUSES:
            raise InputError(
                f"The system {self.system} gave the status {said.status!r}. "
                f"Give one of {', '.join(STATUSES)}."
            )
        for name in ("problems", "actions", "red_flags", "withheld"):
            if not isinstance(items := getattr(said, name, ()), tuple | list):
                raise InputError(
                    f"The system {self.system} gave a {type(items).__name__} as {name}. "
                    "Give a tuple of Findings."
                )
            if not all(isinstance(item, Finding) and isinstance(item.name, str) for item in items):
                raise InputError(
                    f"The system {self.system} lists an item in {name} that is not a Finding "
                    'with a name. Write it as Finding("name", "reason").'
                )
        return said


@dataclass(frozen=True)
class _Seen:
    """The ids that a system had been handed when it answered on `window`, masked or whole."""

    window: Window
    true_ids: Mapping[int, int]  # of the window's events, by the id that they were handed with
    first_seen_in: Mapping[int, int]  # a window's index for each id; the walk goes on adding

    def __contains__(self, event_id: Any) -> bool:
        earlier = self.first_seen_in.get(event_id, self.window.index) < self.window.index
        return earlier or event_id in self.true_ids


def _citing_only(said: _Said, seen: _Seen, tools: Tools) -> _Said:
    """The answer with the benchmark's ids for what it had seen, and without any other."""

    def cited(ids: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(seen.true_ids.get(handed, handed) for handed in tools.cited(ids, seen))

    def checked(items: tuple[Finding, ...]) -> tuple[Finding, ...]:
        return tuple(replace(item, evidence=cited(item.evidence)) for item in items)

    match said:
        case Assessment():
            return replace(said, evidence=cited(said.evidence), problems=checked(said.problems))
        case Recommendation():
            return Recommendation(*map(checked, (said.actions, said.red_flags, said.withheld)))
        case Failure():
            return said
