"""`icubench run`."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from icubench.api._arguments import Assignments, Names, StrPath, as_names, as_path, command
from icubench.core.errors import InputError
from icubench.core.result import Result
from icubench.runs.options import DEFAULT_OPTIONS, RunOptions

if TYPE_CHECKING:
    from icubench.runs.job import Work
    from icubench.runs.summary import RunSummary


@command
def run(
    benchmark: StrPath,
    /,
    *,
    out: StrPath,
    system: Names = "",
    model: str | None = None,
    windows: str | None = None,
    stays: Names = "",
    until: float | None = None,
    retriever: str | None = None,
    limit: int | None = None,
    prompts: StrPath | None = None,
    set: Assignments | None = None,
    seed: int = 0,
    options: RunOptions = DEFAULT_OPTIONS,
) -> Result:
    """Run systems on a benchmark. Repeat the command to resume.

    Args:
        benchmark: A RealICU or SUP-MIMIC benchmark folder.
        out: The run's folder.
        system: Systems to run, with commas between them.
        model: openai/NAME, azure/DEPLOYMENT, anthropic/NAME, google/NAME, hf/NAME or
            python/package.module:object. Baselines need none.
        windows: RealICU: predict at the windows of this set, in place of every fourth.
        stays: Only these stays.
        until: RealICU: only windows that end by this hour of the stay.
        retriever: RealICU: the embedding model of the systems that retrieve.
        limit: Most windows or items to predict.
        prompts: A folder of templates that replace the shipped ones of the same name.
        set: A setting of the systems, as NAME=VALUE. Repeat the flag, or use commas.
        seed: Seed for whatever is drawn at random.
        options: How to reach and drive the model.
    """
    choice = Choice(
        as_names(system),
        windows,
        as_names(stays),
        until,
        retriever,
        limit,
        str(as_path(prompts).resolve()) if prompts else None,
        _settings(set or {}),
        seed,
    )
    return choice.run(as_path(benchmark), as_path(out), model, options).as_result()


@dataclass(frozen=True)
class Choice:
    """What to run on a benchmark. It is saved with the run, so `batch` can plan the same work."""

    systems: tuple[str, ...]
    windows: str | None
    stays: tuple[str, ...]
    until: float | None
    retriever: str | None
    limit: int | None
    prompts: str | None
    settings: Mapping[str, object]
    seed: int

    def run(
        self, benchmark: Path, out: Path, model: str | None, options: RunOptions, **details: Any
    ) -> "RunSummary":
        from icubench.runs.execute import execute

        work = self.work(benchmark, has_model=model is not None)
        return execute(work, out, model, options, {"choice": asdict(self), **details})

    def work(self, benchmark: Path, *, has_model: bool) -> "Work":
        from icubench.core.manifest import find_manifest

        if self.limit is not None and self.limit < 1:
            raise InputError(f"--limit is {self.limit}. Give a number above 0.")
        chosen = asdict(self)
        chosen["prompts"] = Path(self.prompts) if self.prompts else None
        manifest = find_manifest(benchmark)
        if manifest is None or manifest.kind != "supmimic":
            from icubench.realicu import work as realicu

            return realicu.plan_work(benchmark, has_model=has_model, **chosen)

        from icubench.supmimic import work as supmimic

        for name in ("windows", "until", "retriever"):
            if chosen.pop(name) is not None:
                raise InputError(f"--{name} is for RealICU, and {benchmark} is SUP-MIMIC. Drop it.")
        return supmimic.plan_work(benchmark, **chosen)


def _settings(assignments: Assignments) -> dict[str, object]:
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
