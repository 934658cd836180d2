"""What the other memories of Appendix C share: steps of several windows, and search by meaning."""

import numpy as np

from icubench.models.interface import Vectors
from icubench.realicu.systems.interface import System
from icubench.realicu.systems.tools import Tools
from icubench.realicu.windows import WINDOW_HOURS, Patient, Window


class Stepwise(System):
    """Keeps the latest step as it was charted, and digests it when the next one begins."""

    def __init__(self, patient: Patient, tools: Tools) -> None:
        super().__init__(patient, tools)
        self.step: list[Window] = []

    async def observe(self, window: Window) -> None:
        if len(self.step) == self.tools.settings.step_windows:
            if any(seen.events for seen in self.step):
                await self.digest(self.step)
            self.step = []
        self.step.append(window)

    async def digest(self, step: list[Window]) -> None:
        """The update operator U of Equation 8."""
        raise NotImplementedError

    def before(self, window: Window) -> list[Window]:
        """The earlier windows that are not in the memory yet."""
        return [seen for seen in self.step if seen.index < window.index]


class Index:
    """Unit vectors by number."""

    def __init__(self) -> None:
        self.vectors: dict[int, Vectors] = {}

    def nearest(self, query: Vectors, most: int) -> list[int]:
        """The numbers of the closest vectors, closest first. Of equals, the later number wins."""
        # Rounded, so that equal texts tie however they were batched.
        cosines = np.round([vector.dot(query) for vector in self.vectors.values()], 5)
        ranked = sorted(zip(cosines.tolist(), self.vectors, strict=True), reverse=True)
        return [number for _, number in ranked[:most]]


def hours(first_window: int, last_window: int) -> str:
    return f"hours {first_window * WINDOW_HOURS:g} to {(last_window + 1) * WINDOW_HOURS:g}"


def one_line(text: str) -> str:
    return " ".join(text.split())


def sections(texts: dict[str, str]) -> str:
    """Each text that is not blank, under its heading."""
    return "\n\n".join(f"## {heading}\n{text}" for heading, text in texts.items() if text)
