"""Carrying out several runs in turn, under one budget."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from icubench.core.errors import InputError
from icubench.core.progress import note
from icubench.core.result import Result, Table
from icubench.runs.execute import check, execute
from icubench.runs.folder import paid_for
from icubench.runs.job import RunPlan
from icubench.runs.options import RunOptions
from icubench.runs.summary import RunSummary


@dataclass(frozen=True)
class PlannedRun:
    """The arguments of `execute`."""

    plan: RunPlan
    out: Path
    model: str | None
    options: RunOptions
    details: Mapping[str, Any]

    def within(self, budget: float | None) -> RunOptions:
        limits = [limit for limit in (budget, self.options.budget) if limit is not None]
        return replace(self.options, budget=min(limits, default=None))


def run_in_turn(
    runs: Sequence[PlannedRun], budget: float | None, folders: Collection[Path]
) -> Result:
    """`budget` covers `folders`: every run of the experiment, asked for this time or not."""
    for run in runs:  # so that a mistake in the last shows before the first is paid for
        try:
            check(run.plan, run.out, run.model, run.within(budget))
        except InputError as error:
            raise InputError(f"{run.out.name}: {error}") from error
    summaries = {}
    for run in runs:
        note(f"{run.out.name}:")
        others = (folder for folder in folders if folder != run.out)
        left = None if budget is None else max(0.0, budget - sum(map(paid_for, others)))
        summaries[run.out] = execute(run.plan, run.out, run.model, run.within(left), run.details)
    return _result(summaries)


def _result(summaries: Mapping[Path, RunSummary]) -> Result:
    results = {out: summary.as_result() for out, summary in summaries.items()}
    costs = [summary.cost for summary in summaries.values() if summary.cost is not None]
    data = {
        "runs": [{"name": out.name, "run": str(out), **r.data} for out, r in results.items()],
        "calls": sum(summary.calls for summary in summaries.values()),
        "cached": sum(summary.cached for summary in summaries.values()),
        "cost": sum(costs) if len(costs) == len(summaries) else None,
    }
    columns = ("run", "calls", "cached", "input tokens", "output tokens", "US dollars")
    rows = [
        (out.name, s.calls, s.cached, s.tokens["input"], s.tokens["output"], s.cost)
        for out, s in summaries.items()
    ]
    runs_by_note = defaultdict(list)
    for out, result in results.items():
        for line in result.notes:
            runs_by_note[line].append(out.name)
    notes = [f"{', '.join(names)}: {line}" for line, names in runs_by_note.items()]
    title = "Finished" if all(s.finished for s in summaries.values()) else "To do (estimated)"
    return Result(data, tables=[Table(title, columns, rows)], notes=notes)
