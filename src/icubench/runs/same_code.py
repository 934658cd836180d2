"""Answers belong to the code that gave them: a user's own model, system or weights."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from icubench.core.errors import DamagedError, InputError
from icubench.core.integrity import read_saved, write_saved
from icubench.core.own_code import parts_of

_MOST_NAMED = 4
_IF_DAMAGED = "If the code is as it was, add --same-code, which writes it again."


class CodeRecord(BaseModel):
    """The `Parts` of the code whose answers a folder holds."""

    code: dict[str, str]
    variables: dict[str, str]
    changed_by_running: list[str] = []  # tallies and caches, which are therefore not compared

    def differences(self, now: "CodeRecord") -> list[str]:
        """A part that only one side has shows as a change in the part that leads to it."""
        before, after = self.code | self.variables, now.code | now.variables
        return [
            name
            for name, value in before.items()
            if after.get(name, value) != value and name not in self.changed_by_running
        ]


@dataclass(frozen=True)
class OwnCode:
    """The user's objects in a piece of work, if it has any, and the file that records them."""

    names: Sequence[str | Path]  # of objects, and of folders of weights
    file: Path
    has_answers: bool
    is_vouched_for: bool  # by --same-code
    cure: str

    def check(self) -> CodeRecord | None:
        """Refuse code that has changed. Returns what the file should hold from here on."""
        if not self.names:
            return None
        now = CodeRecord(**parts_of(self.names)._asdict())
        if (earlier := self._earlier()) is None:
            return now
        if (changed := earlier.differences(now)) and not self.is_vouched_for:
            more = " and more" if len(changed) > _MOST_NAMED else ""
            raise InputError(
                f"{self.file.parent} holds answers from before a change to "
                f"{', '.join(changed[:_MOST_NAMED])}{more}. Nothing was asked. {self.cure} If the "
                "change alters no answer, add --same-code."
            )
        now.code, now.changed_by_running = earlier.code | now.code, earlier.changed_by_running
        return now

    def save(self, record: CodeRecord | None) -> None:
        if record:
            write_saved(self.file, record)

    @contextmanager
    def running(self, record: CodeRecord | None) -> Iterator[None]:
        """Save the record, and afterwards add the variables that the code itself has changed."""
        self.save(record)
        try:
            yield
        finally:
            with suppress(OSError, InputError):  # a full disk must not hide why the work ended
                self._note_changes(record)

    def _note_changes(self, record: CodeRecord | None) -> None:
        if record and record.variables:
            after = parts_of(self.names).variables
            changed = {name for name, held in record.variables.items() if after.get(name) != held}
            if changed.difference(record.changed_by_running):
                record.changed_by_running = sorted(changed.union(record.changed_by_running))
                self.save(record)

    def _earlier(self) -> CodeRecord | None:
        try:
            return read_saved(self.file, CodeRecord, _IF_DAMAGED) if self.has_answers else None
        except DamagedError:
            if self.is_vouched_for:
                return None
            raise
