"""The paper's three ways to fill a prompt without a memory agent (Appendix A.1)."""

from functools import cached_property

import numpy as np

from icubench.models.interface import Vectors, estimate_tokens
from icubench.realicu.systems.interface import System, View
from icubench.realicu.systems.tools import Tools
from icubench.realicu.windows import WINDOW_HOURS, Patient, Window
from icubench.records.render import describe, news_in


class Local(System):
    """The current window alone, without even the admission summary."""

    @cached_property
    def prompt_opening(self) -> str:
        return self.introduction()


class Full(System):
    """Every window so far. A prompt that the model cannot hold is counted as an overflow."""

    def __init__(self, patient: Patient, tools: Tools) -> None:
        super().__init__(patient, tools)
        self.texts: list[str] = []  # by window index; blank for an empty window

    async def observe(self, window: Window) -> None:
        self.texts.append(self.render([window]) if window.events else "")

    async def show(self, window: Window) -> View:
        first = self.first_shown(window)
        cut = f" (the first {first * WINDOW_HOURS:g} hours are left out for length)"
        heading = cut if first else ""
        earlier = "\n".join(filter(None, self.texts[first : window.index]))
        memory = f"## Earlier windows{heading}\n{earlier}" if earlier or first else ""
        return self.view(window, memory, covered_windows=window.index - first + 1)

    def first_shown(self, window: Window) -> int:
        return 0


class FullTruncated(Full):
    """As many of the latest windows as the model's context holds."""

    def __init__(self, patient: Patient, tools: Tools) -> None:
        super().__init__(patient, tools)
        self.sizes: list[int] = []  # of `texts`, in tokens

    async def observe(self, window: Window) -> None:
        await super().observe(window)
        self.sizes.append(estimate_tokens(f"{self.texts[-1]}\n") if window.events else 0)

    def first_shown(self, window: Window) -> int:
        room = self.tools.settings.record_tokens - estimate_tokens(self.view(window).text)
        for index in reversed(range(window.index)):
            room -= self.sizes[index]
            if room < 0:
                return index + 1
        return 0


class Retrieval(System):
    """The earlier windows most like the current one, by the cosine of their embeddings."""

    needs_retriever = True

    def __init__(self, patient: Patient, tools: Tools) -> None:
        super().__init__(patient, tools)
        self.windows: list[Window] = []  # those with events
        self.embedded = 0  # of those windows; the others wait to be batched
        self.vectors: Vectors = np.empty((0, 0), np.float32)  # theirs, and then spare rows

    async def observe(self, window: Window) -> None:
        if window.events:
            self.windows.append(window)

    async def show(self, window: Window) -> View:
        earlier = [seen for seen in self.windows if seen.index < window.index]
        wanted = self.tools.settings.rag_windows
        if window.events and len(earlier) > wanted:
            closest = np.argsort(-await self._similarity(earlier, window), kind="stable")
            shown = [earlier[place] for place in sorted(closest[:wanted])]
        else:  # with nothing to search by, the latest windows are the best guess
            shown = earlier[-wanted:]
        memory = f"## Selected earlier windows\n{self.render(shown)}" if shown else ""
        return self.view(window, memory, covered_windows=len(shown) + 1)

    async def _similarity(self, earlier: list[Window], query: Window) -> Vectors:
        new = earlier[self.embedded :]
        vectors = await self.tools.embed([search_text(window) for window in (*new, query)])
        if len(earlier) > len(self.vectors):  # doubled, or every prediction would copy them all
            self.vectors = np.resize(self.vectors, (2 * len(earlier), vectors.shape[1]))
        self.vectors[self.embedded : len(earlier)] = vectors[:-1]
        self.embedded = len(earlier)
        # Not `@`, whose threads would go on spinning between predictions.
        cosines = np.einsum("ij,j->i", self.vectors[: self.embedded], vectors[-1])
        # Rounded, so that equal windows tie however they were batched, and the earlier one wins.
        similarity: Vectors = np.round(cosines, 5)
        return similarity


def search_text(window: Window) -> str:
    """A window without ids or times, which would make neighbours look alike."""
    return "; ".join(describe(event) for _, event in news_in(window.events))
