"""The one kind of work that asks a model. Predictors, memories, labellers and judges are jobs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from pydantic import JsonValue

from icubench.core.manifest import Access
from icubench.models.interface import Model

OWN_CODE = "own_code"
"""The setting with a digest for each of a user's systems. It only labels: see `same_code`."""

Record = Mapping[str, Any]
Records = Mapping[str, Sequence[Record]]
"""JSON records by the JSON Lines file they go to, named relative to the run folder."""


class Job(Protocol):
    """Picklable, deterministic given its replies, and without I/O of its own.

    A run therefore resumes by running its jobs again on the logged replies.
    """

    @property
    def system(self) -> str:
        """Whose account the calls and outcomes go to."""

    @property
    def name(self) -> str:
        """The stay or item. Requests under one name go to one server, to keep its cache warm."""

    async def run(self, model: Model, repeat: int) -> Records:
        """`repeat` counts from 1; a job that draws at random seeds the draw with it."""


@dataclass(frozen=True)
class RunPlan:
    """What a run is to do. `settings` holds all that decides the jobs, apart from the model."""

    benchmark: Path
    input_fingerprint: str
    access: Access
    systems: tuple[str, ...]
    jobs: Callable[[], Iterable[Job]]  # lazy, so only the jobs in hand are in memory
    job_count: int
    needs_model: bool
    call_count: int | None = None  # for the progress bar, where it is known
    retriever: str | None = None  # the embedding model behind `Model.embed`
    settings: Mapping[str, JsonValue] = field(default_factory=dict)
    seed: int = 0

    @property
    def own_code(self) -> tuple[str, ...]:
        """The systems that are a user's own objects."""
        digests = self.settings.get(OWN_CODE)
        return tuple(digests) if isinstance(digests, dict) else ()
