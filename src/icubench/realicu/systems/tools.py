"""What a system has to work with: the run's model, prompts, settings and a place for notes."""

import json
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Annotated, Any

from pydantic import BeforeValidator, JsonValue

from icubench.core.errors import InputError
from icubench.core.templates import Templates
from icubench.models.interface import Answer, Model, Prompt, ReplyT, Vectors, short_list
from icubench.realicu.systems.experience import Experience
from icubench.realicu.systems.settings import Settings


def _as_event_id(cited: Any) -> int:
    """A model may write `"[17]"`. What is no number becomes an id that no event has."""
    if type(cited) is int and 0 <= cited < 10**18:  # as most are
        return cited
    digits = str(cited).strip("[]# ")
    return int(digits) if digits.isdecimal() and len(digits) < 19 else -1


EventId = Annotated[int, BeforeValidator(_as_event_id)]
Evidence = Annotated[list[EventId], short_list(3)]


@dataclass
class Tally:
    """What one answer, or one step of upkeep, has used so far."""

    input_tokens: int = 0
    output_tokens: int = 0
    invented_citations: int = 0
    covered_windows: int = 1
    request_key: str = ""  # of the last request


@dataclass
class Tools:
    """Users' systems may rely on the methods and on `random`. The other fields are private."""

    model: Model
    templates: Templates
    settings: Settings
    random: Random  # seeded by the run's seed, the repeat and the stay
    bank: tuple[Experience, ...] = ()  # from the run that `experience_bank` names
    tally: Tally = field(default_factory=Tally)
    saved: list[dict[str, JsonValue]] = field(default_factory=list)

    async def ask(self, question: str, reply: type[ReplyT], *, purpose: str) -> Answer[ReplyT]:
        """Ask for JSON of the type `reply`, under a system prompt on how to read the record."""
        prompt = Prompt(self.templates.text("system"), question)
        answer = await self.model.ask(prompt, reply, purpose=purpose)
        self.tally.input_tokens += answer.input_tokens
        self.tally.output_tokens += answer.output_tokens
        self.tally.request_key = answer.key
        return answer

    async def embed(self, texts: Sequence[str]) -> Vectors:
        """A unit vector for each text. The system must set `needs_retriever`."""
        return await self.model.embed(texts)

    def cited(self, ids: Iterable[int], shown: Container[int]) -> tuple[int, ...]:
        """The ids that were really shown, each once. The others are counted as invented."""
        distinct = dict.fromkeys(ids)
        valid = tuple(event_id for event_id in distinct if event_id in shown)
        self.tally.invented_citations += len(distinct) - len(valid)
        return valid

    def save(self, **record: Any) -> None:
        """Add JSON values, such as a change of memory, to the run's `memory/<system>.jsonl`."""
        try:  # copied now, since the system may go on changing what it saved
            self.saved.append(json.loads(json.dumps(record, allow_nan=False)))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"tools.save was given what JSON cannot hold ({error}). "
                "Save text, finite numbers, lists and dicts."
            ) from error
