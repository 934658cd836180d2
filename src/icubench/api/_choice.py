"""What to run on a benchmark: the choices that `run`, `experiment` and `batch` share."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from icubench.api._arguments import Assignments
from icubench.core.errors import InputError, as_flag

if TYPE_CHECKING:
    from icubench.runs.job import RunPlan


@dataclass(frozen=True, kw_only=True)
class RunRequest:
    """It is saved in the run's manifest, so that `batch` can plan the same work again.

    A field that is added later therefore needs a default.
    """

    systems: tuple[str, ...]
    windows: str | None
    stays: tuple[str, ...]
    until: float | None
    retriever: str | None
    limit: int | None
    prompts: str | None
    settings: Mapping[str, object]
    seed: int
    context_tokens: int | None
    max_tokens: int

    @property
    def details(self) -> dict[str, object]:
        return {"choice": asdict(self)}

    def work(self, benchmark: Path, *, has_model: bool) -> "RunPlan":
        from icubench.core.manifest import find_manifest, read_manifest

        if self.limit is not None and self.limit < 1:
            raise InputError(f"--limit is {self.limit}. Give a number above 0.")
        chosen = asdict(self)
        chosen["prompts"] = Path(self.prompts) if self.prompts else None
        # The RealICU authors' layout has no manifest.
        manifest = find_manifest(benchmark) and read_manifest(benchmark, "realicu", "supmimic")
        if manifest is None or manifest.kind == "realicu":
            from icubench.realicu import run as realicu

            return realicu.plan_work(benchmark, has_model=has_model, **chosen)

        from icubench.supmimic import run as supmimic

        for name in ("windows", "until", "retriever", "context_tokens"):
            if chosen.pop(name) is not None:
                flag = as_flag(name)
                raise InputError(f"{flag} is for RealICU, and {benchmark} is SUP-MIMIC. Drop it.")
        del chosen["max_tokens"]
        return supmimic.plan_work(benchmark, **chosen)


def as_settings(assignments: Assignments) -> dict[str, object]:
    if isinstance(assignments, Mapping):
        return {name: str(v) if isinstance(v, Path) else v for name, v in assignments.items()}
    settings: dict[str, object] = {}
    for assignment in [assignments] if isinstance(assignments, str) else assignments:
        for part in re.split(r",(?=\s*[\w-]+\s*=)", assignment):
            name, is_set, value = part.partition("=")
            if not is_set:
                raise InputError(f"--set is '{part}'. Write it as NAME=VALUE.")
            settings[name.strip()] = value.strip()
    return settings
