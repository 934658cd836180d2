"""A-Mem (Appendix C.2): linked notes. A new note may change how its neighbours are described."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import BaseModel

from icubench.models.interface import short_list, short_text
from icubench.realicu.systems.context import search_text
from icubench.realicu.systems.interface import View
from icubench.realicu.systems.stepwise import Index, Stepwise, hours, one_line, sections
from icubench.realicu.systems.tools import Tools
from icubench.realicu.windows import Patient, Window

_MOST_REVISIONS = 2
_MOST_LINKED = 6  # the latest linked notes, shown beside those that a search finds
_Words = Annotated[list[Annotated[str, short_text(30)]], short_list(4)]


class NoteReply(BaseModel):
    context: Annotated[str, short_text(300)]
    keywords: _Words
    tags: _Words


class RevisionReply(BaseModel):
    note: int
    description: NoteReply


class LinkReply(BaseModel):
    links: Annotated[list[int], short_list(5)]
    revisions: Annotated[list[RevisionReply], short_list(_MOST_REVISIONS)]


@dataclass
class Note:
    """Only the description and the links ever change, never what was charted."""

    number: int  # from 1
    windows: Sequence[Window]
    description: NoteReply | None  # None if the model failed
    links: set[int] = field(default_factory=set)

    @property
    def about(self) -> str:
        if (said := self.description) is None:
            return "No description was made."
        keywords, tags = ", ".join(said.keywords), ", ".join(said.tags)
        return one_line(f"{said.context} Keywords: {keywords}. Tags: {tags}.")

    @property
    def headline(self) -> str:
        span = hours(self.windows[0].index, self.windows[-1].index)
        return f"Note {self.number}, {span}: {self.about}"


class AMem(Stepwise):
    needs_retriever = True

    def __init__(self, patient: Patient, tools: Tools) -> None:
        super().__init__(patient, tools)
        self.notes: dict[int, Note] = {}
        self.index = Index()

    async def digest(self, step: list[Window]) -> None:
        question = self.tools.templates.render(
            "note", patient=self.prompt_opening, windows=self.render(step)
        )
        answer = await self.tools.ask(question, NoteReply, purpose="note")
        note = Note(len(self.notes) + 1, step, answer.value)
        (vector,) = await self.tools.embed([_searched_text(note)])
        neighbours = self._in_order(self.index.nearest(vector, self.tools.settings.note_neighbours))
        self.notes[note.number], self.index.vectors[note.number] = note, vector

        revised = await self._link_and_revise(note, neighbours) if neighbours else []
        if revised:
            vectors = await self.tools.embed([_searched_text(other) for other in revised])
            self.index.vectors.update(zip((n.number for n in revised), vectors, strict=True))
        for changed in (note, *revised):
            self.tools.save(
                step="note" if changed is note else "revision",
                note=changed.number,
                first_window=changed.windows[0].index,
                last_window=changed.windows[-1].index,
                description=changed.description and changed.description.model_dump(),
                links=sorted(changed.links),
            )

    async def show(self, window: Window) -> View:
        latest, wanted = self.before(window), self.tools.settings.shown_notes
        query = _content([window, *reversed(latest)])
        if query and len(self.notes) > wanted:
            (vector,) = await self.tools.embed([query])
            found = self._in_order(self.index.nearest(vector, wanted))
        else:  # with nothing to search by, the latest notes are the best guess
            found = list(self.notes.values())[-wanted:]
        links = {number for note in found for number in note.links} - {n.number for n in found}
        linked = self._in_order(links)[-_MOST_LINKED:]
        memory = {
            "Notes like the present": "\n".join(
                f"{note.headline}\n{self.render(note.windows)}" for note in found
            ),
            "Notes linked to them": "\n".join(note.headline for note in linked),
            "The latest windows": self.render(latest),
        }
        covered = sum(len(note.windows) for note in (*found, *linked)) + len(latest) + 1
        return self.view(window, sections(memory), covered)

    async def _link_and_revise(self, note: Note, neighbours: Sequence[Note]) -> list[Note]:
        """Returns the neighbours that were revised. A note that was not shown is left alone."""
        question = self.tools.templates.render(
            "link",
            note=note.headline,
            neighbours="\n".join(other.headline for other in neighbours),
            most_revisions=_MOST_REVISIONS,
        )
        reply = (await self.tools.ask(question, LinkReply, purpose="link")).value
        if reply is None:
            return []
        usable = (revision for revision in reply.revisions if revision.description.context.strip())
        rewritten = {revision.note: revision.description for revision in usable}
        for other in neighbours:
            other.description = rewritten.get(other.number, other.description)
            if other.number in reply.links:
                note.links.add(other.number)
                other.links.add(note.number)
        return [other for other in neighbours if other.number in rewritten]

    def _in_order(self, numbers: Iterable[int]) -> list[Note]:
        return [self.notes[number] for number in sorted(numbers)]


def _searched_text(note: Note) -> str:
    """The description comes first, since an encoder reads only the start of a long text."""
    return f"{note.about} {_content(note.windows)}"


def _content(windows: Iterable[Window]) -> str:
    return "; ".join(filter(None, map(search_text, windows)))
