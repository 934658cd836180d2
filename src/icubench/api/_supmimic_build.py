"""`icubench supmimic build`, `export` and `sweep`."""

from collections import Counter
from dataclasses import replace

from icubench.api._arguments import Names, StrPath, as_names, as_path
from icubench.core.errors import InputError
from icubench.core.result import Result, Table
from icubench.records.events import Clock
from icubench.records.splits import Split
from icubench.runs.options import DEFAULT_OPTIONS, RunOptions


def supmimic_build(
    source: StrPath,
    /,
    *,
    out: StrPath,
    pairs: int = 5,
    reuse: bool = False,
    top_features: int = 20,
    ba_items: int = 10,
    ba_all_positive: bool = False,
    diagnoses: StrPath | None = None,
    size: int | None = None,
    min_positives: int = 100,
    drop_top: float | None = None,
    adapt: bool = False,
    completeness: float | None = None,
    split: Split = "test",
    clock: Clock = "available",
    admission_codes: bool = False,
    look_back_hours: float = 6,
    seed: int = 0,
    ray: str | None = None,
    allow_remote: str | None = None,
) -> Result:
    """Choose diagnoses, and mine their look-alike and unlike pairs.

    Args:
        source: A store; a folder with all.csv and a file of positives for each diagnosis; or a
            folder of the authors' A, B and C case files, which is imported as it is.
        out: The folder for the benchmark.
        pairs: Pairs for each diagnosis in DDT, and again in DCT.
        reuse: Let a patient be in several pairs of one diagnosis and task, as the paper does.
        top_features: How many of a diagnosis's features its distances are measured on.
        ba_items: BA items for each diagnosis.
        ba_all_positive: Make every BA item a positive, as the authors' release does.
        diagnoses: A list of diagnoses, or a table of diagnosis, icd_version and icd_code.
        size: Most diagnoses to keep: 200, or all that --diagnoses names.
        min_positives: Leave out diagnoses with fewer positives.
        drop_top: Leave out this share of diagnoses, the most frequent: 0.1, or 0 with --diagnoses.
        adapt: Lower those two thresholds as far as a small cohort needs, and say so.
        completeness: Leave out stays with a smaller share of the core features: 0.7 for a store.
            A table is used whole unless this is given, and all its features are core.
        split: The patients to use: test, or dev for tuning prompts.
        clock: available counts a result once it was reported; charted, once it was drawn.
        admission_codes: Take comorbidities from this admission's ICD codes, which are the answers.
        look_back_hours: How long before ICU entry the first day's summaries begin.
        seed: Decides every draw.
        ray: Address of a Ray cluster to spread the diagnoses over.
        allow_remote: Hosts that may receive restricted data, with commas between them.
    """
    from icubench.supmimic.benchmark import TASKS, open_benchmark
    from icubench.supmimic.building.build import build_benchmark
    from icubench.supmimic.building.settings import checked_settings
    from icubench.supmimic.building.sources import is_store, open_source

    folder, target = as_path(source), as_path(out)
    settings = checked_settings(
        pairs=pairs,
        reuse=reuse,
        top_features=top_features,
        ba_items=ba_items,
        ba_all_positive=ba_all_positive,
        size=200 if size is None and not diagnoses else size,
        min_positives=min_positives,
        drop_top=(0 if diagnoses else 0.1) if drop_top is None else drop_top,
        adapt=adapt,
        completeness=(0.7 if is_store(folder) else 0) if completeness is None else completeness,
        split=split,
        clock=clock,
        admission_codes=admission_codes,
        look_back_hours=look_back_hours,
        seed=seed,
    )
    opened = open_source(folder, as_path(diagnoses) if diagnoses else None, settings)
    details = build_benchmark(opened, settings, target, ray=ray, allow_remote=allow_remote).details

    benchmark = open_benchmark(target)
    items = Counter(item.task for item in benchmark.items)
    sizes = {task: items[task] if task == "BA" else items[task] // 2 for task in TASKS}
    counts = details.get("counts", {})
    return Result(
        data={
            "benchmark": str(target),
            "diagnoses": len(benchmark.diagnoses),
            "features": len(benchmark.columns),
            "ba_items": sizes["BA"],
            "pairs": {"DDT": sizes["DDT"], "DCT": sizes["DCT"]},
            **{key: value for key, value in details.items() if key != "warnings"},
        },
        text=(
            f"{target} holds {len(benchmark.diagnoses)} diagnoses, with {sizes['BA']:,} BA items, "
            f"{sizes['DDT']:,} DDT pairs and {sizes['DCT']:,} DCT pairs. "
            + ("Its removed.csv lists the others." if counts else "They were imported as they are.")
        ),
        tables=[Table("Cohort", ["what", "count"], list(counts.items()))] if counts else [],
        notes=benchmark.notes,
    )


def supmimic_export(benchmark: StrPath, /, *, out: StrPath) -> Result:
    """Write a benchmark as the authors' A, B and C case files.

    Args:
        benchmark: The folder made by `icubench supmimic build`.
        out: The folder for the case files. They hold patient data.
    """
    from icubench.supmimic.benchmark import open_benchmark
    from icubench.supmimic.building.case_files import export_cases

    opened, target = open_benchmark(as_path(benchmark)), as_path(out)
    export_cases(opened, target)
    diagnoses, rows = len(opened.diagnoses), len(opened.items)
    return Result(
        data={"out": str(target), "diagnoses": diagnoses, "rows": rows},
        text=f"{target} holds {rows:,} cases of {diagnoses} diagnoses.",
        notes=opened.notes,
    )


def supmimic_sweep(
    benchmark: StrPath,
    /,
    *,
    out: StrPath,
    top_features: Names = "5,10,15,20,25,30,35,40,45,50",
    system: Names = "",
    model: str | None = None,
    limit: int | None = None,
    options: RunOptions = DEFAULT_OPTIONS,
) -> Result:
    """Build and run a benchmark again for each number of features K.

    Args:
        benchmark: The benchmark whose source and other settings every K shares.
        out: The folder for each K's benchmark and run. Repeat the command to resume.
        top_features: The values of K, with commas between them.
        system: Systems to run: by default the model if there is one, or else forest.
        model: The model, named as for `icubench run`.
        limit: Most items to predict for each K.
        options: How to reach and drive the model. A budget covers the whole sweep.
    """
    from icubench.api._run import run
    from icubench.runs.folder import open_run
    from icubench.supmimic.benchmark import open_benchmark
    from icubench.supmimic.scoring import score_run
    from icubench.supmimic.sweep import build_for_each, sweep_rows, sweep_table

    names = as_names(top_features)
    if not names or not all(name.isdecimal() for name in names):
        raise InputError(f"--top-features is '{top_features}'. Give whole numbers, like 5,10,20.")
    opened, systems = open_benchmark(as_path(benchmark)), system or ("model" if model else "forest")
    rows, runs, spent = [], {}, 0.0
    for folder in build_for_each(opened, sorted(set(map(int, names))), as_path(out)):
        left = options.budget and max(0.0, options.budget - spent)
        own = replace(options, budget=left)
        done = run(
            folder / "benchmark",
            out=folder / "run",
            system=systems,
            model=model,
            limit=limit,
            options=own,
        )
        runs[str(folder / "run")] = done.data
        spent += done.data["cost"] or 0
        if not options.dry_run:
            rows += sweep_rows(score_run(open_run(folder / "run")))
    costs = [(name, done["calls"], done["cached"], done["cost"]) for name, done in runs.items()]
    title = "Estimates" if options.dry_run else "Runs"
    tables = [sweep_table(rows), Table(title, ["run", "calls", "cached", "US dollars"], costs)]
    return Result(
        data={"sweep": [row._asdict() for row in rows], "runs": runs},
        tables=[table for table in tables if table.rows],
        notes=opened.notes,
    )
