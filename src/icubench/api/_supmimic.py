"""The `icubench supmimic` commands."""

from collections import Counter
from dataclasses import asdict, astuple
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Unpack

from icubench.api._arguments import Names, StrPath, as_names, as_path, command
from icubench.api._running import run
from icubench.core.errors import InputError
from icubench.core.result import Result, Table
from icubench.records.events import Clock
from icubench.runs.options import ModelOptions, run_options

if TYPE_CHECKING:
    from icubench.supmimic.dataset import SupMimicDataset

_FINDINGS = ("counts", "adapted", "shortfalls", "determining_features")


@command
def supmimic_features(
    store: StrPath,
    /,
    *,
    out: StrPath,
    clock: Clock = "available",
    admission_codes: bool = False,
    look_back_hours: float = 6.0,
) -> Result:
    """Write the first-day features of every ICU stay to a Parquet file.

    Args:
        store: A store made by `icubench ingest`.
        out: The Parquet file to write.
        clock: available counts a result once it was reported; charted, once it was drawn.
        admission_codes: Take comorbidities from this admission's ICD codes, as mimic-code does,
            instead of from earlier admissions. Those codes are assigned after discharge.
        look_back_hours: How long before ICU entry the first day's summaries begin.
    """
    from icubench.records.first_day import Conventions
    from icubench.records.first_day.file import write_features
    from icubench.records.store import open_store

    opened, target = open_store(as_path(store)), as_path(out)
    conventions = Conventions(clock, admission_codes, look_back_hours)
    groups = write_features(opened, conventions, target)
    stays, features = len(opened.stays), sum(group.features for group in groups)
    return Result(
        data={
            "features_file": str(target),
            "stays": stays,
            "features": features,
            "settings": asdict(conventions),
            "groups": [asdict(group) for group in groups],
        },
        text=f"Wrote {features} features of {stays:,} stays to {target}.",
        tables=[Table("Features", ["group", "features", "share filled"], [*map(astuple, groups)])],
        notes=[*opened.manifest.access.notices, *conventions.warnings],
    )


@command
def supmimic_build(
    source: StrPath,
    /,
    *,
    out: StrPath,
    pairs: int = 5,
    reuse: bool = False,
    top_features: int = 20,
    ba_items: int = 10,
    ba_labels: Literal["balanced", "natural", "positive"] = "balanced",
    diagnoses: StrPath | None = None,
    size: int | None = None,
    min_positives: int = 100,
    drop_top: float | None = None,
    adapt: bool = False,
    completeness: float | None = None,
    split: Literal["test", "dev", "all"] = "test",
    clock: Clock = "available",
    admission_codes: bool = False,
    look_back_hours: float = 6.0,
    keep_outcomes: bool = False,
    seed: int = 0,
    ray: str | None = None,
    allow_remote: str | None = None,
) -> Result:
    """Choose diagnoses, and mine their look-alike and unlike pairs.

    Args:
        source: A store, a folder with all.csv and lists of positives, or a folder of case files.
        out: The folder for the benchmark.
        pairs: Pairs for each diagnosis in DDT, and again in DCT.
        reuse: Let a patient be in several pairs of one diagnosis and task, as the paper does.
        top_features: How many of a diagnosis's features its distances are measured on.
        ba_items: BA items for each diagnosis.
        ba_labels: BA's patients: `balanced` is half positive, `natural` is drawn at the diagnosis's
            prevalence, as the paper describes, and `positive` is all positive, as in its release.
        diagnoses: A list of diagnoses, or a table of diagnosis, icd_version and icd_code.
        size: Most diagnoses to keep: 200, or all that --diagnoses names.
        min_positives: Leave out diagnoses with fewer positives.
        drop_top: Leave out this share of diagnoses, the most frequent: 0.1, or 0 with --diagnoses.
        adapt: Lower --min-positives and --drop-top as far as a small cohort needs, and say so.
        completeness: Leave out stays with a smaller share of core features: 0.7, or 0 for a table.
        split: The patients to use: test, dev for tuning prompts, or all.
        clock: available counts a result once it was reported; charted, once it was drawn.
        admission_codes: Take comorbidities from this admission's ICD codes, which are the answers.
        look_back_hours: How long before ICU entry the first day's summaries begin.
        keep_outcomes: Show models the columns of your files that are named like outcomes, such as
            los. The authors' code does, and they may give answers away.
        seed: Decides every draw.
        ray: Address of a Ray cluster to spread the diagnoses over.
        allow_remote: Its hosts that may receive restricted data, with commas between them.
    """
    from icubench.supmimic.building.build import build_benchmark
    from icubench.supmimic.building.sources import open_source

    if allow_remote and not ray:
        raise InputError("Without --ray, a build sends nothing anywhere. Leave out --allow-remote.")
    flags = {
        "pairs": pairs,
        "reuse": reuse,
        "top_features": top_features,
        "ba_items": ba_items,
        "ba_labels": ba_labels,
        "size": size,
        "min_positives": min_positives,
        "drop_top": drop_top,
        "adapt": adapt,
        "completeness": completeness,
        "split": split,
        "clock": clock,
        "admission_codes": admission_codes,
        "look_back_hours": look_back_hours,
        "keep_outcomes": keep_outcomes,
        "seed": seed,
    }
    opened = open_source(as_path(source), as_path(diagnoses) if diagnoses else None, flags)
    return _result(build_benchmark(opened, as_path(out), ray=ray, allow_remote=allow_remote))


def _result(benchmark: "SupMimicDataset") -> Result:
    ba_items = sum(item.task == "BA" for item in benchmark.items)
    pairs = Counter(pair.task for pair in benchmark.pairs)
    findings = {name: benchmark.manifest.details.get(name, {}) for name in _FINDINGS}
    counts = [(name.replace("_", " "), count) for name, count in findings["counts"].items()]
    return Result(
        data={
            "benchmark": str(benchmark.folder),
            "diagnoses": len(benchmark.diagnoses),
            "features": len(benchmark.columns),
            "ba_items": ba_items,
            "ddt_pairs": pairs["DDT"],
            "dct_pairs": pairs["DCT"],
            **findings,
        },
        text=(
            f"{benchmark.folder} holds {len(benchmark.diagnoses)} diagnoses, with {ba_items:,} BA "
            f"items, {pairs['DDT']:,} DDT pairs and {pairs['DCT']:,} DCT pairs. "
            + ("Its removed.csv lists the others." if counts else "They were imported, not mined.")
            + f"\nNext: icubench run {benchmark.folder} --out RUN --model MODEL"
        ),
        tables=[Table("Cohort", ["what", "count"], counts)] if counts else [],
        notes=[*benchmark.notes, *benchmark.forest_notes],
    )


@command
def supmimic_export(benchmark: StrPath, /, *, out: StrPath) -> Result:
    """Write a benchmark as the authors' A, B and C case files.

    Args:
        benchmark: The folder made by `icubench supmimic build`.
        out: The folder for the case files. They hold patient data.
    """
    from icubench.supmimic.building.case_export import export_cases
    from icubench.supmimic.dataset import open_benchmark

    opened, target = open_benchmark(as_path(benchmark)), as_path(out)
    export_cases(opened, target)
    diagnoses, items = len(opened.diagnoses), len(opened.items)
    return Result(
        data={"folder": str(target), "diagnoses": diagnoses, "items": items},
        text=f"{target} holds {items:,} items of {diagnoses} diagnoses.",
        notes=opened.notes,
    )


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
    from icubench.runs.session import in_one_sitting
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
    with in_one_sitting():  # every K has the same BA items
        for k, built in build_for_each(opened, map(int, names), target):
            folder = built.folder.with_name("run")
            result = run(
                built.folder,
                out=folder,
                system=system or ("model" if model else "forest"),
                model=model,
                limit=limit,
                prompts=prompts,
                **model_options | {"budget": _budget_left(options.budget, folder, target)},
            )
            runs.append({"top_features": k, **result.data})
            remarks = [*built.notes, *result.notes]
            notes += [f"K = {k}: {line}" for line in remarks if line not in opened.notes]
            if not options.dry_run:
                rows += sweep_rows(score_run(open_run(folder)))
    costs = [[done[key] for key in ("run", "calls", "cached", "cost")] for done in runs]
    totals = {key: _total([done[key] for done in runs]) for key in ("calls", "cached", "cost")}
    title = "To do (estimated)" if options.dry_run else "Finished"
    tables = [sweep_table(rows), Table(title, ["run", "calls", "cached", "US dollars"], costs)]
    return Result(
        data={"sweep": [row._asdict() for row in rows], "runs": runs, **totals},
        tables=[table for table in tables if table.rows],
        notes=notes,
    )


def _total(amounts: list[float | None]) -> float | None:
    """None if any is unknown."""
    return None if None in amounts else sum(filter(None, amounts))


def _budget_left(budget: float | None, run_folder: Path, sweep: Path) -> float | None:
    """Every other run in the folder counts, whichever command or attempt paid for it."""
    from icubench.core.progress import note
    from icubench.runs.folder import paid_for

    if budget is None:
        return None
    others = sum(paid_for(folder) for folder in sweep.glob("k*/run") if folder != run_folder)
    left = max(0.0, budget - others)
    note(
        f"The sweep's other runs have cost ${others:.4f}, "
        f"which leaves ${left:.4f} for {run_folder}."
    )
    return left
