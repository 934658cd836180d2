"""A memory of your own: a handover note that the model rewrites every two hours.

icubench run BENCH --out RUN --system examples.handover:Handover --model SPEC
"""

from pydantic import BaseModel

from icubench.systems import System


class Note(BaseModel):
    text: str


class Handover(System):
    def __init__(self, patient, tools):
        super().__init__(patient, tools)
        self.note, self.unread = "Just admitted.", []

    async def observe(self, window):
        self.unread.append(window)
        if window.index % 4 == 3:
            task = 'Update the note, in at most 100 words. Reply as {"text": ...}.'
            question = f"Note: {self.note}\n\n{self.render(self.unread)}\n\n{task}"
            if note := (await self.tools.ask(question, Note, purpose="handover")).value:
                self.note, self.unread = note.text, []
                self.tools.save(note=self.note)

    async def show(self, window):
        return self.view(window, f"## Handover note\n{self.note}")
