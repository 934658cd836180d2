"""`icubench run`."""

from dataclasses import replace
from typing import Unpack

from icubench.api._arguments import Assignments, Names, StrPath, as_names, as_path, command
from icubench.api._choice import RunRequest, as_settings
from icubench.core.errors import InputError
from icubench.core.progress import note
from icubench.core.result import Result
from icubench.runs.options import ModelOptions, run_options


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
    **model_options: Unpack[ModelOptions],
) -> Result:
    """Run systems on a benchmark. Repeat the command to resume.

    Args:
        benchmark: A RealICU or SUP-MIMIC benchmark folder.
        out: The run's folder.
        system: Systems to run, with commas between them. RealICU: local (the default), full,
            full-truncated, rag, icu-evo, icu-evo-no-PART, icu-evo-guarded, agentfold, a-mem,
            evo-memory or package.module:Class; without a model majority, random and rules (the
            default then). SUP-MIMIC: model (the default), yes, no, coin or forest.
        model: openai/NAME, azure/DEPLOYMENT, anthropic/NAME, google/NAME, hf/NAME or
            python/package.module:object. Baselines need none.
        windows: RealICU: predict at the windows of this set, in place of every fourth.
        stays: Only these stays.
        until: RealICU: only windows that end by this hour of the stay.
        retriever: RealICU: the embedding model of the systems that retrieve.
        limit: Most windows or items to predict.
        prompts: A folder of templates that replace the shipped ones of the same name.
        set: RealICU: a setting of the systems, as NAME=VALUE; docs/realicu.md lists them. Repeat
            the flag, or use commas.
        seed: Seed for whatever is drawn at random.
    """
    from icubench.runs.execute import execute

    options = run_options(model_options)
    if options.base_url and not model:
        raise InputError("--base-url needs a model. Name the one it serves: --model openai/NAME.")
    choice = RunRequest(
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
    )
    work = choice.work(as_path(benchmark), has_model=model is not None)
    if model and not work.needs_model:
        note(f"No system of this run ({', '.join(work.systems)}) uses --model.")
    summary = execute(work, as_path(out), model, options, choice.details)
    result = summary.as_result()
    text = f"{result.text}\nNext: icubench score {out}" if summary.finished else result.text
    return replace(result, data={"run": str(out), **result.data}, text=text)
