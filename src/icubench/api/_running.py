"""Asking a model on any benchmark: `check`, `run`, `experiment` and `batch`."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from icubench.api._arguments import (
    Assignments,
    Names,
    StrPath,
    as_names,
    as_path,
    as_settings,
    command,
)
from icubench.api._realicu_matching import realicu_agree, realicu_calibrate, realicu_score
from icubench.api._results import score
from icubench.core.calls import Call
from icubench.core.errors import InputError
from icubench.core.garbage_collection import rare_garbage_collection
from icubench.core.progress import note
from icubench.core.result import Result
from icubench.runs.options import ModelOptions, run_options
from icubench.runs.request import RunRequest

if TYPE_CHECKING:
    from icubench.runs.batch import Batches
    from icubench.runs.experiment import PlannedRun
    from icubench.runs.experiment_file import Entry
    from icubench.runs.job import RunPlan

_OBJECTS_BETWEEN_COLLECTIONS = 30_000  # not more, since a failed call may leave a prompt as garbage


@command
@rare_garbage_collection(_OBJECTS_BETWEEN_COLLECTIONS)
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
    **model_options: Unpack[ModelOptions],
) -> Result:
    """Run systems on a benchmark. Repeat the command to resume.

    Args:
        benchmark: A RealICU or SUP-MIMIC benchmark folder.
        out: The run's folder.
        system: Systems to run, with commas between them. RealICU: bedside, local (the default),
            full, full-truncated, rag, icu-evo, icu-evo-no-PART, icu-evo-guarded, agentfold, a-mem,
            evo-memory or package.module:Class; without a model majority, random and rules (the
            default then). SUP-MIMIC: model (the default), yes, no, coin or forest.
        model: openai/NAME, azure/DEPLOYMENT, anthropic/NAME, google/NAME, hf/NAME or
            python/package.module:object. Baselines need none.
        windows: RealICU: predict at the windows of this set, in place of every fourth, or
            of the open track's own.
        stays: Only these stays.
        until: RealICU: only windows that end by this hour of the stay.
        retriever: RealICU: the embedding model of the systems that retrieve.
        limit: Most windows or items to predict: a draw by --seed, spread over the patients.
            SUP-MIMIC asks at least two items of each task.
        prompts: A folder of templates that replace the shipped ones of the same name.
        set: RealICU: a setting of the systems, as NAME=VALUE; docs/realicu.md lists them. Repeat
            the flag, or use commas.
        seed: Seed for whatever is drawn at random.
    """
    from icubench.runs.execute import execute
    from icubench.runs.folder import begun

    options = run_options(model_options)
    if options.base_url and not model:
        raise InputError("--base-url needs a model. Name the one it serves: --model openai/NAME.")
    request = RunRequest(
        systems=as_names(system),
        windows=windows,
        stays=as_names(stays),
        until=until,
        retriever=retriever,
        limit=limit,
        prompts=str(as_path(prompts).resolve()) if prompts else None,
        settings=as_settings(set or {}),
        seed=seed,
        context_tokens=options.context_tokens,
        max_tokens=options.max_tokens,
    ).resuming(begun(as_path(out)))
    plan = _plan(as_path(benchmark), request, model)
    if model and not plan.needs_model:
        note(f"No system of this run ({', '.join(plan.systems)}) uses --model.")
    summary = execute(plan, as_path(out), model, options, request.details)
    result = summary.as_result()
    text = f"{result.text}\nNext: icubench score {out}" if summary.finished else result.text
    return replace(result, data={"run": str(out), **result.data}, text=text)


@command
@rare_garbage_collection(_OBJECTS_BETWEEN_COLLECTIONS)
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
    same_code: bool = False,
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
        same_code: Keep the saved answers although your own model or system has changed.
        allow_remote: Hosts that may receive restricted data, with commas between them.
    """
    from icubench.runs.experiment import run_in_turn
    from icubench.runs.experiment_file import read_experiment

    flags = {
        "benchmark": benchmark and as_path(benchmark),
        "out": out and as_path(out),
        "dry_run": dry_run,
        "retry_failed": retry_failed,
        "same_code": same_code,
        "allow_remote": allow_remote,
    }
    grid = read_experiment(as_path(file), {key: value for key, value in flags.items() if value})
    runs = [_planned(entry) for entry in grid.only(as_names(only))]
    folders = [entry.folder for entry in grid.entries]
    return run_in_turn(runs, grid.budget if budget is None else budget, folders)


def _planned(entry: "Entry") -> "PlannedRun":
    from icubench.runs.experiment import PlannedRun
    from icubench.runs.folder import begun

    request = RunRequest(
        systems=as_names(entry.system),
        stays=as_names(entry.stays),
        prompts=str(entry.prompts.resolve()) if entry.prompts else None,
        settings=as_settings(entry.set),
        context_tokens=entry.options.context_tokens,
        max_tokens=entry.options.max_tokens,
        **entry.model_dump(include={"windows", "until", "retriever", "limit", "seed"}),
    ).resuming(begun(entry.folder))
    plan = _plan(entry.benchmark, request, entry.model)
    details = request.details | {"model_size": entry.size, "model_group": entry.group}
    return PlannedRun(plan, entry.folder, entry.model, entry.options, details)


@command
def batch_export(
    run: StrPath, file: StrPath, /, *, limit: int | None = None, allow_remote: str | None = None
) -> Result:
    """Write a run's open requests as an OpenAI-style batch file.

    Args:
        run: An unfinished run, the Oracle's BENCHMARK/NAME.replies, or a judge's or grader's
            folder. A command that asks a model makes its folder with --dry-run.
        file: The JSON Lines file to write. Past 200 MB or 50,000 requests, NAME.part2.jsonl and
            more follow it.
        limit: Most requests to export.
        allow_remote: Give `batch` to let restricted data into the file.
    """
    if limit is not None and limit < 1:
        raise InputError(f"--limit is {limit}. Give a number above 0.")
    done = _batches(run, allow_remote).export(as_path(file), limit)
    none_open = "No request is open. If the work is unfinished, repeat it without --dry-run."
    text = (
        f"Wrote {done.requests:,} requests to {', '.join(done.files)}." if done.files else none_open
    )
    notes = []
    if done.over_budget:
        notes.append(
            f"The budget leaves out {done.over_budget:,}, since each may use all of --max-tokens."
        )
    if done.waiting:
        notes.append(f"About {done.waiting:,} more follow: import the replies, then export again.")
    if done.repeated:
        notes.append(
            f"{done.repeated:,} of them were exported before and have no reply yet. If that file "
            "is still being served, import its replies first, or you pay for them twice."
        )
    data = {"file": str(file) if done.requests else None, **asdict(done)}
    return Result(data, text, notes=notes)


@command
def batch_import(run: StrPath, file: StrPath, /, *, allow_remote: str | None = None) -> Result:
    """Save the replies in a batch output file, and finish the run if it can.

    Args:
        run: The folder that the requests were exported from.
        file: The output or error file that the service returned.
        allow_remote: The host of the run's embeddings endpoint, if it has a remote one.
    """
    batches = _batches(run, allow_remote)
    imported = batches.import_(as_path(file))
    data = {
        "run": str(run),
        "imported": imported.saved,
        "errors": imported.errors.total(),
        "open": imported.open_requests,
        "finished": not imported.open_requests,
    }
    text = f"Saved {imported.saved:,} replies."
    notes = [f"{count:,} failed: {error}" for error, count in imported.errors.most_common(3)]
    if imported.open_requests:
        text += f" About {imported.open_requests:,} requests are open: export again, or run."
        return Result(data, text, notes=notes)
    if imported.summary is None:
        return Result(
            data, f"{text} None is open: repeat the command without --dry-run.", notes=notes
        )
    run_result = imported.summary.as_result()
    if "oracle" in batches.manifest.details:
        from icubench.realicu.labelling.oracle_run import finished

        run_result = finished(as_path(run), run_result)
    text += f" {run_result.text}"
    return Result({**run_result.data, **data}, text, run_result.tables, [*notes, *run_result.notes])


@command
def check(*, model: str, **model_options: Unpack[ModelOptions]) -> Result:
    """Try a model service on invented text, and say which flags to use with it.

    Args:
        model: The model, named as for `icubench run`.
    """
    from icubench.runs.service_check import check_service

    return check_service(model, run_options(model_options))


def _batches(run: StrPath, allow_remote: str | None) -> "Batches":
    from icubench.core.manifest import read_manifest
    from icubench.runs.folder import find_benchmark
    from icubench.runs.judge_batches import JudgeBatches
    from icubench.runs.run_batches import RunBatches

    folder = as_path(run)
    manifest = read_manifest(folder, "run", "judge")
    if manifest.kind == "judge":
        return JudgeBatches(folder, manifest, allow_remote, _ask_a_judge)
    if "oracle" in manifest.details:
        from icubench.realicu.labelling.oracle_run import planned_again

        plan = planned_again(folder, manifest)
    else:
        request = RunRequest.stored_in(manifest)
        plan = _plan(find_benchmark(folder, manifest), request, manifest.settings.get("model"))
    return RunBatches(plan, folder, manifest, allow_remote)


def _ask_a_judge(call: Call) -> Result:
    """A manifest names the command, so only those that ask a judge can be reached."""
    commands = {
        function.__name__: function
        for function in (score, realicu_score, realicu_agree, realicu_calibrate)
    }
    if call.command not in commands:
        raise InputError(f"'{call.command}' asks no judge.")
    function: Callable[..., Result] = commands[call.command]
    return function(*call.arguments, **call.keywords)


def _plan(benchmark: Path, request: RunRequest, model: object) -> "RunPlan":
    from icubench.registry import benchmark_of

    return benchmark_of(benchmark).plan(benchmark, request, has_model=model is not None)


def read_replies(log: StrPath, /, *, key: str | None = None) -> Iterator[dict[str, Any]]:
    """The calls in a log, each with the exact bodies that were `sent` and `received`.

    A damaged line is passed over. A body that damage to other lines has cost is None.

    Args:
        log: A run's folder, or a log of replies or exported requests, such as a judge's.
        key: Only the call that counts under this key, such as a prediction's `request_key`.
    """
    from icubench.core.manifest import find_manifest
    from icubench.runs.exchanges import ExchangeLog
    from icubench.runs.log import REPLIES

    path = as_path(log) / REPLIES if as_path(log).is_dir() else as_path(log)
    if not path.is_file():
        raise InputError(f"{path} does not exist. Give a run that asked a model, or a judge's log.")
    find_manifest(path.parent)  # refuses a newer format
    calls = ExchangeLog(path)
    return map(calls.unpacked, calls if key is None else filter(None, [calls.get(key)]))
