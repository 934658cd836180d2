"""What to run on a benchmark: the choices that `run`, `experiment` and `batch` share."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from icubench.core.errors import InputError
from icubench.runs.options import DEFAULT_OPTIONS

if TYPE_CHECKING:  # it loads pydantic, which `--help` does without
    from icubench.core.manifest import Manifest


@dataclass(frozen=True, kw_only=True)
class RunRequest:
    """A run's manifest holds its request, so that `batch` can plan the same jobs again.

    The field names are therefore a stored format, and every field needs a default.
    """

    systems: tuple[str, ...] = ()
    windows: str | None = None
    stays: tuple[str, ...] = ()
    until: float | None = None
    retriever: str | None = None
    limit: int | None = None
    prompts: str | None = None
    settings: Mapping[str, object] = field(default_factory=dict)
    seed: int = 0
    context_tokens: int | None = None
    max_tokens: int = DEFAULT_OPTIONS.max_tokens
    is_of_first_release: bool = False  # a run that 0.1.0 began keeps the items that it chose

    def __post_init__(self) -> None:
        if self.limit is not None and self.limit < 1:
            raise InputError(f"--limit is {self.limit}. Give a number above 0.")

    @classmethod
    def stored_in(cls, manifest: "Manifest") -> "RunRequest":
        return cls(**{"is_of_first_release": True, **manifest.details["choice"]})

    def resuming(self, earlier: "Manifest | None") -> "RunRequest":
        """This request for a folder that may hold a begun run, which keeps what it asked for."""
        if earlier is None or "choice" not in earlier.details:
            return self
        return replace(self, is_of_first_release=self.stored_in(earlier).is_of_first_release)

    @property
    def prompt_folder(self) -> Path | None:
        return Path(self.prompts) if self.prompts else None

    @property
    def details(self) -> dict[str, object]:
        return {"choice": asdict(self)}
