"""Carrying out a `RunPlan`. To start or to resume, jobs run on the replies that there are."""

from collections.abc import Callable, Mapping
from contextlib import closing, nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from icubench.core.errors import InputError
from icubench.core.manifest import Plan, read_manifest
from icubench.core.progress import note, progress
from icubench.models.encoders import WORDS, load_encoder
from icubench.models.policy import Policy
from icubench.models.prices import find_price
from icubench.models.providers import provider_for
from icubench.models.spec import ModelSpec, weights_folder
from icubench.runs.asking import JobModel
from icubench.runs.beginning import begin, check_folder, own_code_of, record_settings, writing
from icubench.runs.cluster import Cluster, check_address, joined
from icubench.runs.embeddings import endpoint_of, retriever_name
from icubench.runs.estimate import Estimate
from icubench.runs.folder import (
    PROMPT_VERSION,
    begun,
    benchmark_details,
    has_finished_before,
    mark_finished,
)
from icubench.runs.job import Job, Records, RunPlan
from icubench.runs.log import REPLIES
from icubench.runs.mending import files_to_mend
from icubench.runs.options import RunOptions, reply_settings
from icubench.runs.output import Output
from icubench.runs.repeating import already_done, damaged_log, is_a_replay, no_new_question
from icubench.runs.same_code import OwnCode
from icubench.runs.schedule import for_each
from icubench.runs.session import Session, StandIn, summarise
from icubench.runs.summary import Accounts, RunSummary

_JOBS_A_SLOT = 2  # so that a request is ready whenever a slot comes free


def execute(
    plan: RunPlan,
    out: Path,
    spec: str | None,
    options: RunOptions,
    details: Mapping[str, Any] | None = None,
) -> RunSummary:
    """Only a dry run returns unfinished; any other stop is a `StoppedError`."""
    options = _with_saved_price(options, out)
    model = _checked_model(plan, spec, options)
    policy = Policy(plan.access, options.allow_remote)
    details = _details(plan, model, options) | dict(details or {})
    with writing(out):
        own_code = _own_code(plan, out, model, options)
        code, done = own_code.check(), already_done(out, options)
        begin(
            out,
            _folder_plan(plan, model, options),
            details | benchmark_details(plan.benchmark, out),
            retrying=options.retry_failed and not options.dry_run,
        )
        if done:
            own_code.save(code if options.same_code else None)
            return done
        with own_code.running(code):
            return _carry_out(plan, out, model, options, policy)


def _carry_out(
    plan: RunPlan, out: Path, model: ModelSpec | None, options: RunOptions, policy: Policy
) -> RunSummary:
    stand_in: StandIn | None = Estimate() if options.dry_run else None
    if not stand_in and is_a_replay(out, options):
        stand_in, options = no_new_question(out), replace(options, no_cache=True)
    elif not stand_in and has_finished_before(out) and (damaged := damaged_log(out)):
        note(f"{damaged} is damaged too, so the replies it has lost are asked again.")
    log = out / REPLIES
    session = Session(model, options, policy, log, plan.retriever, stand_in) if model else None
    if isinstance(stand_in, Estimate):
        summary = stand_in.summary(run_jobs(plan, options, session), session)
        return replace(summary, notes=(*summary.notes, *plan.access.notices))
    ray = options.ray
    with joined(ray, policy, options.concurrency) if ray else nullcontext() as cluster:
        return finish(plan, out, options, session, cluster)


def check(plan: RunPlan, out: Path, spec: str | None, options: RunOptions) -> None:
    """Raise any mistake of `execute` that shows without starting the run or asking a server."""
    model = _checked_model(plan, spec, _with_saved_price(options, out))
    check_folder(out, _folder_plan(plan, model, options))
    _own_code(plan, out, model, options).check()
    is_finished = already_done(out, options) or is_a_replay(out, options)
    if model is None or options.dry_run or is_finished:
        return
    policy = Policy(plan.access, options.allow_remote)
    served = _models(plan, model)
    for used in served:
        provider_for(used, reply_settings(options), policy, options.timeout).check()
    if plan.retriever and served == [model]:
        load_encoder(plan.retriever, "--retriever")


def finish(
    plan: RunPlan,
    out: Path,
    options: RunOptions,
    session: Session | None,
    cluster: Cluster | None = None,
) -> RunSummary:
    must_not_change = is_a_replay(out, options)
    with closing(Output(out)) as output:
        summary = run_jobs(plan, options, session, output.add, cluster)
        notes = (*summary.notes, *plan.access.notices)
        summary = replace(summary, files=output.write(), notes=notes)
        if must_not_change:
            output.publish(files_to_mend(out, read_manifest(out, "run"), output.written, summary))
        else:
            record_settings(out, plan.settings)
            output.publish(output.written)
    mark_finished(out, summary)
    return summary


def run_jobs(
    plan: RunPlan,
    options: RunOptions,
    session: Session | None,
    keep: Callable[[int, int, Records], None] | None = None,
    cluster: Cluster | None = None,
) -> RunSummary:
    accounts = Accounts()
    by_call = bool(session and plan.call_count)
    total = (plan.call_count if by_call and plan.call_count else plan.job_count) * options.repeats

    async def run(numbered: tuple[int, int, Job]) -> None:
        repeat, number, job = numbered
        model = JobModel(session, job.system, job.name, repeat, advance if by_call else None)
        records = await (cluster.run(job, model) if cluster else job.run(model, repeat))
        for usage in model.accounts.values():
            accounts.add(usage)
        if keep:
            keep(number, repeat, records)
        advance(0 if by_call else 1)

    jobs = (
        (repeat, number, job)
        for repeat in range(1, options.repeats + 1)
        for number, job in enumerate(plan.jobs())
    )
    width = max(
        options.concurrency * _JOBS_A_SLOT if session else 1, cluster.size if cluster else 1
    )
    doing = "Estimating" if options.dry_run else "Running"
    if session and session.stand_in and not options.dry_run:
        doing = "Replaying"
    with progress(f"{doing} {', '.join(plan.systems)}", total) as advance:
        for_each(jobs, run, width, session)
    return summarise(accounts, session)


def _checked_model(plan: RunPlan, spec: str | None, options: RunOptions) -> ModelSpec | None:
    """The model that the plan needs, once the budget and every destination have been checked."""
    if plan.needs_model and not spec:
        raise InputError(
            f"Running {', '.join(plan.systems)} needs a model. Name one with --model, as in "
            "--model openai/NAME --base-url http://127.0.0.1:8000/v1."
        )
    model = options.model(spec) if spec and plan.needs_model else None
    if model and (options.price is not None or options.budget is not None):
        find_price(model, options.price, needed=True)
    policy, used = Policy(plan.access, options.allow_remote), _models(plan, model) if model else []
    if not options.dry_run:
        for served in used:
            policy.check_model(served)
        if options.ray:
            check_address(options.ray, policy)
    return model


def _own_code(plan: RunPlan, out: Path, model: ModelSpec | None, options: RunOptions) -> OwnCode:
    """A dry run loads a `python/` model only if there are replies to compare it with."""
    names: list[str | Path] = [*plan.own_code]
    if model and (not options.dry_run or (out / REPLIES).exists()):
        names += model.own_code
    if model and plan.retriever not in (None, WORDS):
        names += weights_folder(str(plan.retriever))
    return own_code_of(out, names, is_vouched_for=options.same_code)


def _models(plan: RunPlan, model: ModelSpec) -> list[ModelSpec]:
    """The model, and the embeddings endpoint if there is one."""
    endpoint = endpoint_of(plan.retriever, model) if plan.retriever else None
    return [model, endpoint] if endpoint else [model]


def _with_saved_price(options: RunOptions, out: Path) -> RunOptions:
    """A command repeated without --price must not wipe out what the run has cost."""
    earlier = begun(out) if options.price is None else None
    return replace(options, price=earlier.details["price"]) if earlier else options


def _folder_plan(plan: RunPlan, model: ModelSpec | None, options: RunOptions) -> Plan:
    settings: dict[str, Any] = {"systems": sorted(plan.systems), "repeats": options.repeats}
    if model:
        retriever = plan.retriever and retriever_name(plan.retriever)
        settings |= {"model": str(model), "retriever": retriever, **asdict(reply_settings(options))}
    return Plan(
        kind="run",
        access=plan.access,
        input_fingerprint=plan.input_fingerprint,
        settings={**settings, "prompt_version": PROMPT_VERSION, **plan.settings},
        seed=plan.seed,
    )


def _details(plan: RunPlan, model: ModelSpec | None, options: RunOptions) -> dict[str, Any]:
    return {
        "systems": plan.systems,
        "work": list(plan.settings),
        "servers": model.servers if model else (),
        "price": options.price,
        "budget": options.budget,
        "no_cache": options.no_cache,
    }
