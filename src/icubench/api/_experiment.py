"""`icubench experiment`."""

from typing import TYPE_CHECKING

from icubench.api._arguments import Names, StrPath, as_names, as_path, command
from icubench.api._choice import RunRequest, as_settings
from icubench.core.result import Result

if TYPE_CHECKING:
    from icubench.runs.experiment import PlannedRun
    from icubench.runs.experiment_file import Entry


@command
def experiment(
    file: StrPath,
    /,
    *,
    benchmark: StrPath | None = None,
    out: StrPath | None = None,
    only: Names = "",
    dry_run: bool = False,
    budget: float | None = None,
    retry_failed: bool = False,
    allow_remote: str | None = None,
) -> Result:
    """Run a file's grid of models, systems and repeats. Repeat it to resume.

    Args:
        file: The experiment, in TOML. Its paths are relative to its own folder.
        benchmark: The benchmark, in place of the file's.
        out: The folder that gets one run for each model, in place of the file's.
        only: Names of the runs to do, with commas between them.
        dry_run: Count calls, tokens and price without calling a model.
        budget: Most US dollars that all the runs may cost together, in place of the file's.
        retry_failed: Ask again wherever an earlier attempt ended in a failure.
        allow_remote: Hosts that may receive restricted data, with commas between them.
    """
    from icubench.runs.experiment import run_in_turn
    from icubench.runs.experiment_file import read_experiment

    flags = {
        "benchmark": benchmark and as_path(benchmark),
        "out": out and as_path(out),
        "dry_run": dry_run,
        "retry_failed": retry_failed,
        "allow_remote": allow_remote,
    }
    grid = read_experiment(as_path(file), {key: value for key, value in flags.items() if value})
    runs = [_planned(entry) for entry in grid.only(as_names(only))]
    folders = [entry.folder for entry in grid.entries]
    return run_in_turn(runs, grid.budget if budget is None else budget, folders)


def _planned(entry: "Entry") -> "PlannedRun":
    from icubench.runs.experiment import PlannedRun

    choice = RunRequest(
        systems=as_names(entry.system),
        stays=as_names(entry.stays),
        prompts=str(entry.prompts.resolve()) if entry.prompts else None,
        settings=as_settings(entry.set),
        context_tokens=entry.options.context_tokens,
        max_tokens=entry.options.max_tokens,
        **entry.model_dump(include={"windows", "until", "retriever", "limit", "seed"}),
    )
    work = choice.work(entry.benchmark, has_model=entry.model is not None)
    details = choice.details | {"model_size": entry.size, "model_group": entry.group}
    return PlannedRun(work, entry.folder, entry.model, entry.options, details)
