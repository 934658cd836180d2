"""How a run was last scored, so that its report shows the same numbers without being told."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, ValidationError

from icubench.core.errors import InputError
from icubench.core.files import write_text
from icubench.realicu.answers import TOP_K
from icubench.realicu.matching.choice import JUDGE
from icubench.realicu.scoring.protocols import Protocol, ProtocolName
from icubench.runs.folder import Run

_FILE = "scored_with.json"


class ScoredWith(BaseModel):
    labels: str | None = None
    protocol: ProtocolName = "strict"
    top_k: int = TOP_K
    matcher: str | None = None
    threshold: float | None = None

    def save(self, run: Run) -> None:
        with suppress(OSError):  # a read-only run can still be scored
            write_text(run.folder / _FILE, self.model_dump_json(indent=2) + "\n")


def as_last_scored(run: Run, runs: Sequence[Run], given: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of `score_any_run`: those given, and for the rest the latest `score`'s.

    Runs on one benchmark all follow the one scored last, so that they share a leaderboard.
    """
    alike = (r for r in runs if r.manifest.input_fingerprint == run.manifest.input_fingerprint)
    saved = [path for other in alike if (path := other.folder / _FILE).is_file()]
    chosen = ScoredWith()
    if latest := max(saved, key=lambda path: path.stat().st_mtime_ns, default=None):
        try:
            chosen = ScoredWith.model_validate_json(latest.read_bytes())
        except ValidationError as error:
            raise InputError(f"{latest} is damaged. Delete it, or score the run again.") from error
    changes = {
        name: value for name, value in given.items() if value not in (None, getattr(chosen, name))
    }
    if changes.keys() & {"matcher", "protocol"}:  # a threshold belongs to its matcher
        changes["threshold"] = given["threshold"]
    chosen = chosen.model_copy(update=changes)
    if chosen.matcher == JUDGE:
        raise InputError(
            "A report calls no model, so it cannot repeat the scores of `score --matcher judge`. "
            "Give --matcher an embedding model, whose scores will differ from the judge's; "
            "`icubench score --json` has the judge's."
        )
    arguments = chosen.model_dump(exclude={"top_k"})
    return arguments | {"protocol": Protocol(chosen.protocol, chosen.top_k)}
