"""`icubench supmimic sweep`."""

from pathlib import Path
from typing import Unpack

from icubench.api._arguments import Names, StrPath, as_names, as_path, command
from icubench.api._run import run
from icubench.core.errors import InputError
from icubench.core.result import Result, Table
from icubench.runs.options import ModelOptions, run_options


@command
def supmimic_sweep(
    benchmark: StrPath,
    /,
    *,
    out: StrPath,
    top_features: Names = "5,10,15,20,25,30,35,40,45,50",
    system: Names = "",
    model: str | None = None,
    limit: int | None = None,
    prompts: StrPath | None = None,
    **model_options: Unpack[ModelOptions],
) -> Result:
    """Build and run a benchmark again for each number of features K.

    Args:
        benchmark: The benchmark whose source and other settings every K shares.
        out: The folder for each K's benchmark and run. Repeat the command to resume.
            A budget covers the whole folder.
        top_features: The values of K, with commas between them.
        system: Systems to run: by default the model if there is one, or else forest.
        model: The model, named as for `icubench run`.
        limit: Most items to predict for each K.
        prompts: A folder of templates that replace the shipped ones of the same name.
    """
    from icubench.runs.folder import open_run
    from icubench.supmimic.dataset import open_benchmark
    from icubench.supmimic.scoring import score_run
    from icubench.supmimic.sweep import build_for_each, sweep_rows, sweep_table

    options = run_options(model_options)
    names = as_names(top_features)
    if not names or not all(name.isdecimal() and int(name) for name in names):
        given = ",".join(names)
        raise InputError(f"--top-features is '{given}'. Give numbers above 0, like 5,10,20.")
    opened, target = open_benchmark(as_path(benchmark)), as_path(out)
    rows, runs, notes = [], [], list(opened.notes)
    for k, built in build_for_each(opened, map(int, names), target):
        folder = built.folder.with_name("run")
        done = run(
            built.folder,
            out=folder,
            system=system or ("model" if model else "forest"),
            model=model,
            limit=limit,
            prompts=prompts,
            **model_options | {"budget": _budget_left(options.budget, folder, target)},
        )
        runs.append({"top_features": k, **done.data})
        own = [*built.notes, *done.notes]
        notes += [f"K = {k}: {line}" for line in own if line not in opened.notes]
        if not options.dry_run:
            rows += sweep_rows(score_run(open_run(folder)))
    costs = [[each[key] for key in ("run", "calls", "cached", "cost")] for each in runs]
    totals = {
        key: None if None in (each := [one[key] for one in runs]) else sum(each)
        for key in ("calls", "cached", "cost")
    }
    title = "To do (estimated)" if options.dry_run else "Finished"
    tables = [sweep_table(rows), Table(title, ["run", "calls", "cached", "US dollars"], costs)]
    return Result(
        data={"sweep": [row._asdict() for row in rows], "runs": runs, **totals},
        tables=[table for table in tables if table.rows],
        notes=notes,
    )


def _budget_left(budget: float | None, own: Path, sweep: Path) -> float | None:
    """Every other run in the folder counts, whichever command or attempt paid for it."""
    from icubench.core.progress import note
    from icubench.runs.folder import paid_for

    if budget is None:
        return None
    others = sum(paid_for(folder) for folder in sweep.glob("k*/run") if folder != own)
    left = max(0.0, budget - others)
    note(f"The sweep's other runs have cost ${others:.4f}, which leaves ${left:.4f} for {own}.")
    return left
