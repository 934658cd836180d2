"""`icubench experiment`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from icubench.api._arguments import Names, StrPath, as_names, as_path
from icubench.api._run import Choice
from icubench.core.errors import InputError
from icubench.core.progress import note
from icubench.core.result import Result, Table
from icubench.runs.options import RunOptions

if TYPE_CHECKING:
    from icubench.runs.experiment import Entry
    from icubench.runs.summary import RunSummary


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
    from icubench.runs.experiment import read_experiment

    path = as_path(file)
    grid = read_experiment(path)
    budget = grid.budget if budget is None else budget
    runs = []
    for entry in _chosen(grid.entries, as_names(only)):
        options = replace(entry.options, dry_run=dry_run, allow_remote=allow_remote)
        options = replace(options, retry_failed=retry_failed or options.retry_failed)
        folder = _folder(path, "out", out, entry.out) / entry.name
        source = _folder(path, "benchmark", benchmark, entry.benchmark)
        entry = entry.model_copy(update={"options": options})
        runs.append(_Run(entry, _choice(entry, path), source, folder))

    for run in runs:  # so that a mistake in the last model shows before the first is paid for
        run.check(budget)
    summaries = []
    for run in runs:
        note(f"{run.entry.name}:")
        others = {other.out.parent / entry.name for other in runs for entry in grid.entries}
        summaries.append(run.start(_left(budget, others - {run.out})))
    return _result(runs, summaries)


@dataclass(frozen=True)
class _Run:
    entry: "Entry"
    choice: Choice
    benchmark: Path
    out: Path

    def check(self, budget: float | None) -> None:
        from icubench.runs.execute import checked_model

        work = self.choice.work(self.benchmark, has_model=self.entry.model is not None)
        checked_model(work, self.entry.model, self._options(budget))

    def start(self, budget: float | None) -> "RunSummary":
        described = {"model_size": self.entry.size, "model_group": self.entry.group}
        options = self._options(budget)
        return self.choice.run(self.benchmark, self.out, self.entry.model, options, **described)

    def _options(self, budget: float | None) -> RunOptions:
        limits = [limit for limit in (budget, self.entry.options.budget) if limit is not None]
        return replace(self.entry.options, budget=min(limits, default=None))


def _chosen(entries: "tuple[Entry, ...]", only: tuple[str, ...]) -> "list[Entry]":
    names = [entry.name for entry in entries]
    if unknown := [name for name in only if name not in names]:
        raise InputError(f"The experiment has no run {unknown[0]}. It has: {', '.join(names)}.")
    return [entry for entry in entries if not only or entry.name in only]


def _folder(file: Path, key: str, flag: StrPath | None, written: str | None) -> Path:
    if flag is not None:
        return as_path(flag)
    if written is None:
        raise InputError(f'{file} has no {key}. Add {key} = "FOLDER" at its top, or give --{key}.')
    return file.parent / as_path(written)


def _choice(entry: "Entry", file: Path) -> Choice:
    return Choice(
        systems=as_names(entry.systems),
        stays=as_names(entry.stays),
        prompts=str((file.parent / as_path(entry.prompts)).resolve()) if entry.prompts else None,
        settings=entry.set,
        **entry.model_dump(include={"windows", "until", "retriever", "limit", "seed"}),
    )


def _left(budget: float | None, other_runs: set[Path]) -> float | None:
    from icubench.runs.folder import paid_for

    return None if budget is None else max(0.0, budget - sum(map(paid_for, other_runs)))


def _result(runs: list[_Run], summaries: "list[RunSummary]") -> Result:
    done = [
        (run.entry.name, run.out, summary) for run, summary in zip(runs, summaries, strict=True)
    ]
    costs = [summary.cost for summary in summaries if summary.cost is not None]
    data = {
        "runs": [{"name": name, "out": str(out), **s.as_result().data} for name, out, s in done],
        "calls": sum(summary.calls for summary in summaries),
        "cached": sum(summary.cached for summary in summaries),
        "cost": sum(costs) if len(costs) == len(summaries) else None,
    }
    columns = ("run", "calls", "cached", "input tokens", "output tokens", "US dollars")
    rows = [(name, s.calls, s.cached, *s.tokens.values(), s.cost) for name, _, s in done]
    notes = [f"{name}: {line}" for name, _, summary in done for line in summary.as_result().notes]
    title = "Finished" if all(summary.finished for summary in summaries) else "To do (estimated)"
    return Result(data, tables=[Table(title, columns, rows)], notes=notes)
