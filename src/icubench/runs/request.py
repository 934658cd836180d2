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
    spreads_limit: bool = True  # false in a run begun by 0.1.0, which keeps its first items
    prompts: str | None = None
    settings: Mapping[str, object] = field(default_factory=dict)
    seed: int = 0
    context_tokens: int | None = None
    max_tokens: int = DEFAULT_OPTIONS.max_tokens

    def __post_init__(self) -> None:
        if self.limit is not None and self.limit < 1:
            raise InputError(f"--limit is {self.limit}. Give a number above 0.")

    @classmethod
    def stored_in(cls, manifest: "Manifest") -> "RunRequest":
        return cls(**{"spreads_limit": False, **manifest.details["choice"]})

    def resuming(self, earlier: "Manifest | None") -> "RunRequest":
        """This request for a folder that may hold a begun run, which keeps what it asked for."""
        if earlier is None or "choice" not in earlier.details:
            return self
        return replace(self, spreads_limit=self.stored_in(earlier).spreads_limit)

    @property
    def prompt_folder(self) -> Path | None:
        return Path(self.prompts) if self.prompts else None

    @property
    def details(self) -> dict[str, object]:
        return {"choice": asdict(self)}
