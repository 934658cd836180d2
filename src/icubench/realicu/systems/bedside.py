"""`bedside`: the current window beside the bedside state. No model keeps a memory for it."""

from dataclasses import replace

from icubench.realicu.bedside.text import state_text
from icubench.realicu.bedside.tracker import Bedside
from icubench.realicu.systems.interface import System, View
from icubench.realicu.systems.tools import Tools
from icubench.realicu.windows import Patient, Window

_HEADING = "## Bedside state (what is not listed may be unrecorded)"


class AtTheBedside(System):
    def __init__(self, patient: Patient, tools: Tools) -> None:
        super().__init__(patient, tools)
        self.bedside = Bedside(patient if tools.settings.history else replace(patient, history=()))

    async def observe(self, window: Window) -> None:
        self.bedside.observe(window)

    async def show(self, window: Window) -> View:
        return self.view(window, f"{_HEADING}\n{state_text(self.bedside.state(window))}")
