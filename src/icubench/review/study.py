"""What the app needs from each kind of review: its items, its answers and what comes of them."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import BaseModel, Field

from icubench.core.errors import InputError
from icubench.core.manifest import Access
from icubench.core.result import Result
from icubench.report.assets import Assets
from icubench.report.cases import Json
from icubench.review.database import COORDINATOR, Answer, Item

Remark = Annotated[str, Field(max_length=5000)]


@dataclass(frozen=True)
class Finished:
    """The answers that were marked as done. Drafts count for nothing."""

    items: Mapping[int, Item]
    answers: Mapping[int, Mapping[str, Json]]  # by item and reviewer
    rulings: Mapping[int, Json]  # the coordinator's

    @classmethod
    def of(cls, items: Mapping[int, Item], latest: Iterable[Answer]) -> "Finished":
        answers: dict[int, dict[str, Json]] = {}
        rulings = {}
        for answer in latest:
            if answer.done and answer.person == COORDINATOR:
                rulings[answer.item] = answer.body
            elif answer.done:
                answers.setdefault(answer.item, {})[answer.person] = answer.body
        return cls(items, dict(sorted(answers.items())), rulings)


class Export(BaseModel):
    """The coordinator's choices. Answers are test answers unless they are vouched for."""

    clinicians: bool = False
    name: str = ""
    adjudicated: bool = False
    each_reviewer: bool = False


class Dispute(NamedTuple):
    about: Sequence[str]  # the tasks
    settled: bool
    reopened: bool = False  # an answer has changed since the coordinator ruled


class Study(ABC):
    title: str
    assets: Assets  # the scripts and styles that draw its items
    access: Access
    folder: Path  # the benchmark or run, which also keeps the review
    name: str  # of the review within that folder
    settings: Json  # all that must be the same when the review is opened again
    per_item: int | None = None  # None gives every item to every reviewer

    @abstractmethod
    def sample(self) -> list[Item]:
        """The items, numbered from 1."""

    @abstractmethod
    def question(self, item: Item, earlier: Sequence[Json]) -> Json:
        """All that a reviewer is shown, with the `blank` answer. `earlier` holds their answers."""

    @abstractmethod
    def checked(self, item: Item, body: Json, *, done: bool) -> Json:
        """The answer as it is stored. One that is `done` must be complete."""

    @abstractmethod
    def results(self, finished: Finished) -> Result:
        """Agreement, and whatever else the answers show so far."""

    @abstractmethod
    def export(self, finished: Finished, choices: Export) -> Result:
        """Write the answers where the rest of icubench finds them."""

    def unblinded(self, item: Item, finished: Finished) -> Json:
        """The question as the coordinator sees it. With `rules`, they may answer it."""
        return self.question(item, [])

    def disputes(self, finished: Finished) -> dict[int, Dispute]:
        return {}

    def export_form(self, *, trial: bool) -> Json:
        """Defaults for the choices that this study offers beyond `clinicians`."""
        return {}

    def record(self, item: Item) -> Json:
        """The long record that a subject's items share."""
        raise InputError("This item has no record.")


class Choices(BaseModel):
    """The answer to questions that each have a fixed set of options."""

    choices: dict[str, str] = {}
    comment: Remark = ""

    def checked(self, questions: Collection[str], options: Collection[str], *, done: bool) -> Json:
        if not (self.choices.keys() <= {*questions} and {*self.choices.values()} <= {*options}):
            raise InputError("That is not one of the choices. Reload the page.")
        if done and len(self.choices) < len(questions):
            raise InputError("Answer every question before finishing.")
        return self.model_dump()


YES_OR_NO = ("yes", "no")
ONLY_QUESTION = "answer"


def yes_votes(answers: Mapping[str, Json]) -> dict[str, bool]:
    return {name: body["choices"][ONLY_QUESTION] == "yes" for name, body in answers.items()}
