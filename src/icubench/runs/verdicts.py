"""The one way in which a judge's findings are saved with a run."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel

from icubench.core.files import write_text
from icubench.core.manifest import read_saved
from icubench.models.interface import Answer
from icubench.runs.judge import Judge


class Verdicts(BaseModel):
    """What a judge found. It is kept in the run, so that later scores and reports need no model."""

    FILE: ClassVar[str]
    FLAG: ClassVar[str] = "--judge"

    judge: str

    @classmethod
    def saved(cls, run_folder: Path) -> Self | None:
        cure = f"Delete it, then score with {cls.FLAG} again."
        return read_saved(run_folder / cls.FILE, cls, cure)

    @classmethod
    def so_far(cls, spec: str, run_folder: Path) -> Self:
        """The saved verdicts if the judge `spec` gave them, or else an empty set to add to."""
        saved = cls.saved(run_folder)
        return saved if saved and saved.judge == spec else cls(judge=spec)

    def save(self, run_folder: Path, judge: Judge, answers: Iterable[Answer[Any]]) -> None:
        """Neither a dry run, nor a judge whose `answers` all failed, replaces saved verdicts."""
        if not judge.options.dry_run and any(answer.value for answer in answers):
            write_text(run_folder / self.FILE, self.model_dump_json(indent=1) + "\n")
