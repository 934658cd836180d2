"""Evo-Memory (Appendix C.2): earlier tasks, each with its answer and feedback, help with the next.

A task is one window. No label is read: the feedback is what the record went on to show.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from textwrap import shorten
from typing import Annotated

from pydantic import BaseModel

from icubench.models.interface import short_list, short_text
from icubench.realicu.answers import Assessment, Failure, Recommendation
from icubench.realicu.masking import is_action, masked
from icubench.realicu.systems.context import search_text
from icubench.realicu.systems.experience import Experience
from icubench.realicu.systems.interface import System, View
from icubench.realicu.systems.predictor import predict_assessment, predict_recommendation
from icubench.realicu.systems.stepwise import Index, one_line, sections
from icubench.realicu.systems.tools import Tools
from icubench.realicu.windows import STRIDE, Patient, Window
from icubench.records.render import describe, news_in

_LONGEST = 700  # characters of a situation, of the team's actions, and of the later findings


class RefineReply(BaseModel):
    lesson: Annotated[str, short_text(400)]
    discard: Annotated[list[int], short_list(4)]


@dataclass
class _Attempt:
    """A task that is being answered, or that waits for its feedback."""

    masked_window: Window
    memory: str
    covered_windows: int
    advice: Recommendation | Failure | None = None
    assessment: Assessment | Failure | None = None
    windows: list[Window] = field(default_factory=list)  # the whole window, and those after it


class EvoMemory(System):
    """Learns from every fourth window of the stay, whichever windows the run predicts.

    With a bank it learns nothing, and draws on the bank alone.
    """

    needs_retriever = True

    def __init__(self, patient: Patient, tools: Tools) -> None:
        super().__init__(patient, tools)
        self.experiences: dict[int, Experience] = dict(enumerate(tools.bank))
        self.index = Index()
        self.latest: _Attempt | None = None
        self.pending: _Attempt | None = None  # the attempt that is to become an experience

    async def recommend(self, masked_window: Window) -> Recommendation | Failure:
        attempt = self.latest = await self._begin(masked_window)
        attempt.advice = await predict_recommendation(self.tools, await self.show(masked_window))
        return attempt.advice

    async def assess(self, window: Window) -> Assessment | Failure:
        assert self.latest  # a window's recommendation always comes first
        self.latest.assessment = await predict_assessment(self.tools, await self.show(window))
        return self.latest.assessment

    async def show(self, window: Window) -> View:
        assert self.latest
        return self.view(window, self.latest.memory, self.latest.covered_windows)

    async def observe(self, window: Window) -> None:
        if self._learns_from(window):
            if self.latest is None or self.latest.masked_window.index != window.index:
                await self.recommend(masked(window, self.tools.settings.masking))
                await self.assess(window)
            self.pending = self.latest
        if self.pending:
            self.pending.windows.append(window)
            if len(self.pending.windows) == STRIDE:
                self._remember(self.pending)
                self.pending = None

    def _learns_from(self, window: Window) -> bool:
        return not self.tools.bank and (window.index + 1) % STRIDE == 0

    async def _begin(self, masked_window: Window) -> _Attempt:
        """Search, then refine: the model sets aside what would mislead, and sums up the rest."""
        situation = search_text(masked_window)
        found, lesson = await self._search(situation), ""
        if found:
            question = self.tools.templates.render(
                "refine", experiences=self._text(found), situation=situation
            )
            if reply := (await self.tools.ask(question, RefineReply, purpose="refine")).value:
                discarded = [n for place, n in enumerate(found, 1) if place in reply.discard]
                found, lesson = [n for n in found if n not in discarded], one_line(reply.lesson)
                if self._learns_from(masked_window):
                    self._forget(discarded)
        source = "other patients" if self.tools.bank else "earlier in this stay"
        memory = sections({f"Experience from {source}": self._text(found), "Lesson": lesson})
        return _Attempt(masked_window, memory, 1 if self.tools.bank else 1 + STRIDE * len(found))

    async def _search(self, query: str) -> list[int]:
        wanted = self.tools.settings.shown_experiences
        if not query or len(self.experiences) <= wanted:
            return list(self.experiences)[-wanted:]
        new = [number for number in self.experiences if number not in self.index.vectors]
        *vectors, asked = await self.tools.embed(
            [*(self.experiences[number].situation for number in new), query]
        )
        self.index.vectors.update(zip(new, vectors, strict=True))
        return sorted(self.index.nearest(asked, wanted))

    def _remember(self, attempt: _Attempt) -> None:
        """Append, then prune the oldest. An empty window or a failed answer teaches nothing."""
        situation, answer = search_text(attempt.masked_window), _answer_text(attempt)
        if situation and answer:
            number = attempt.masked_window.index
            learnt = Experience(_short(situation), answer, _feedback(attempt.windows))
            self.experiences[number] = learnt
            self.tools.save(step="experience", experience=number, **asdict(learnt))
            self._forget(list(self.experiences)[: -self.tools.settings.kept_experiences])

    def _forget(self, numbers: Sequence[int]) -> None:
        for number in numbers:
            del self.experiences[number]
            self.index.vectors.pop(number, None)
            self.tools.save(step="discard", experience=number)

    def _text(self, numbers: Sequence[int]) -> str:
        return "\n".join(
            f"Experience {place}\nSeen: {past.situation}\nAnswered: {past.answer}\n{past.feedback}"
            for place, past in enumerate((self.experiences[number] for number in numbers), 1)
        )


def _answer_text(attempt: _Attempt) -> str:
    parts = []
    if isinstance(said := attempt.assessment, Assessment):
        problems = "; ".join(problem.name for problem in said.problems)
        parts.append(f"{said.status}. Problems: {problems or 'none'}.")
    if isinstance(attempt.advice, Recommendation):
        parts.append(f"Actions: {'; '.join(a.name for a in attempt.advice.actions) or 'none'}.")
    return one_line(" ".join(parts))


def _feedback(windows: Sequence[Window]) -> str:
    """What the team did from the task's window on, and the last finding of each sort after it."""
    actions = [event for window in windows for event in window.events if is_action(event)]
    done = (f"{sort} {describe(event)}" for sort, event in news_in(actions))
    later = {e.concept: e for w in windows[1:] for e in w.events if e.concept and not is_action(e)}
    found = "; ".join(map(describe, later.values()))
    return (
        f"The team then: {_short('; '.join(done)) or 'nothing recorded'}\n"
        f"Found afterwards: {_short(found) or 'nothing recorded'}"
    )


def _short(text: str) -> str:
    return shorten(text[: 2 * _LONGEST], _LONGEST, placeholder=" ...")
