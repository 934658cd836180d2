"""AgentFold (Appendix C.2): summary blocks, which the model folds into coarser ones as it goes."""

from dataclasses import asdict, dataclass
from typing import Annotated

from pydantic import BaseModel

from icubench.models.interface import short_text
from icubench.realicu.systems.interface import View
from icubench.realicu.systems.stepwise import Stepwise, hours, one_line, sections
from icubench.realicu.systems.tools import Tools
from icubench.realicu.windows import Patient, Window


class FoldReply(BaseModel):
    first_block: int
    summary: Annotated[str, short_text(900)]


@dataclass(frozen=True)
class Block:
    first_window: int
    last_window: int
    summary: str  # blank if the model failed


class AgentFold(Stepwise):
    def __init__(self, patient: Patient, tools: Tools) -> None:
        super().__init__(patient, tools)
        self.blocks: list[Block] = []

    async def digest(self, step: list[Window]) -> None:
        """One summary replaces the step, and with it the blocks from `first_block` on."""
        shown = self._shown()
        question = self.tools.templates.render(
            "fold",
            patient=self.prompt_opening,
            blocks=self._blocks_text(),
            windows=self.render(step),
            new_block=len(self.blocks) + 1,
            crowded=len(shown) == self.tools.settings.shown_blocks,
        )
        reply = (await self.tools.ask(question, FoldReply, purpose="fold")).value
        summary, first_window = one_line(reply.summary) if reply else "", step[0].index
        # No block is given up for a blank summary, or for one written without seeing it.
        if reply and summary and reply.first_block in shown:
            first_window = self.blocks[reply.first_block - 1].first_window
            del self.blocks[reply.first_block - 1 :]
        self.blocks.append(Block(first_window, step[-1].index, summary))
        self.tools.save(step="fold", block=len(self.blocks), **asdict(self.blocks[-1]))

    async def show(self, window: Window) -> View:
        latest = self.render(self.before(window))
        memory = sections({"The stay so far": self._blocks_text(), "The latest windows": latest})
        shown = self._shown()
        first = self.blocks[shown.start - 1].first_window if shown.start > 1 else 0
        return self.view(window, memory, covered_windows=window.index - first + 1)

    def _shown(self) -> range:
        """The numbers, from 1, of the blocks that a prompt shows."""
        count = len(self.blocks)
        return range(max(0, count - self.tools.settings.shown_blocks) + 1, count + 1)

    def _blocks_text(self) -> str:
        shown = self._shown()
        lines = [f"({shown.start - 1} earlier not shown)"] if shown.start > 1 else []
        for number, block in enumerate(self.blocks[shown.start - 1 :], shown.start):
            span = hours(block.first_window, block.last_window)
            lines.append(f"Block {number}, {span}: {block.summary or 'No summary was made.'}")
        return "\n".join(lines)
