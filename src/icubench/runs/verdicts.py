"""The one way in which a judge's findings are saved with a run."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel

from icubench.core.errors import DamagedError
from icubench.core.integrity import discard_saved, read_saved, write_saved
from icubench.models.interface import Answer
from icubench.runs.judge import Judge


class Verdicts(BaseModel):
    """What a judge found. It is kept in the run, so that later scores and reports need no model."""

    FILE: ClassVar[str]
    FLAG: ClassVar[str] = "--judge"

    judge: str

    @classmethod
    def saved(cls, run_folder: Path) -> Self | None:
        cure = f"Score with the same {cls.FLAG} again, which writes it from the saved replies."
        return read_saved(run_folder / cls.FILE, cls, cure)

    @classmethod
    def so_far(cls, spec: str, run_folder: Path) -> Self:
        """The saved verdicts if the judge `spec` gave them, or else an empty set to add to."""
        with suppress(DamagedError):  # asking again is what mends the file
            if (saved := cls.saved(run_folder)) and saved.judge == spec:
                return saved
        return cls(judge=spec)

    def save(self, run_folder: Path, judge: Judge, answers: Iterable[Answer[Any]]) -> None:
        """Neither a dry run, nor a judge whose `answers` all failed, replaces saved verdicts."""
        if judge.options.dry_run:
            return
        if any(answer.value for answer in answers):
            write_saved(run_folder / self.FILE, self)
            return
        try:
            self.saved(run_folder)
        except DamagedError:  # with nothing to write in its place, it would stop every later score
            discard_saved(run_folder / self.FILE)
