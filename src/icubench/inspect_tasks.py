"""Both benchmarks as Inspect AI tasks. See docs/extending.md.

Inspect only asks the model. The prompts come from icubench's own jobs, and the replies go back
through those jobs and through `icubench score`, so there is no second scorer to drift apart.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from icubench import api
from icubench.core.errors import InputError, missing_extra
from icubench.core.files import digest
from icubench.models.cut_prompts import CutDetector
from icubench.models.encoders import load_encoder
from icubench.models.exchange import Reply, Request
from icubench.models.interface import Answer, Model, Outcome, Prompt, ReplyT, Vectors
from icubench.models.parsing import parse_reply
from icubench.models.policy import Policy
from icubench.models.rewordings import worded
from icubench.models.schemas import reply_schema
from icubench.registry import benchmark_of
from icubench.runs.asking import MOST_TRIES, asked_again
from icubench.runs.execute import execute
from icubench.runs.job import Job, Records, RunPlan
from icubench.runs.options import DEFAULT_OPTIONS
from icubench.runs.request import RunRequest

try:
    from inspect_ai import Task, task
    from inspect_ai.dataset import Sample
    from inspect_ai.model import (
        ChatMessage,
        ChatMessageSystem,
        ChatMessageUser,
        ContentReasoning,
        ContentText,
        GenerateConfig,
        ModelOutput,
        ModelUsage,
        ResponseSchema,
        get_model,
    )
    from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, metric, scorer
    from inspect_ai.solver import Generate, Solver, TaskState, solver
    from inspect_ai.util import JSONSchema
except ModuleNotFoundError as absent:
    raise missing_extra("inspect", "icubench.inspect_tasks") from absent

# No prompt of these systems depends on an earlier reply, so every prompt can be a sample.
_WITHOUT_MEMORY = ("bedside", "local", "full", "full-truncated", "rag")
_ENDINGS = {
    "max_tokens": Outcome.TRUNCATED,
    "model_length": Outcome.OVERFLOW,
    "content_filter": Outcome.FILTERED,
}


@task
def realicu(
    benchmark: str,
    system: str = "local",
    *,
    windows: str | None = None,
    until: float | None = None,
    limit: int | None = None,
    retriever: str | None = None,
    labels: str | None = None,
    protocol: str = "strict",
    matcher: str | None = None,
    threshold: float | None = None,
    allow_remote: str | None = None,
) -> Task:
    """The arguments are those of `icubench run` and `icubench score`."""
    if system not in _WITHOUT_MEMORY:
        raise InputError(
            f"Inspect runs the systems that keep no memory: {', '.join(_WITHOUT_MEMORY)}. "
            f"Run {system} with `icubench run`."
        )
    request = RunRequest(
        systems=(system,), windows=windows, until=until, limit=limit, retriever=retriever
    )
    scoring = {"labels": labels, "protocol": protocol, "matcher": matcher, "threshold": threshold}
    return _as_task(_plan(benchmark, request), scoring, allow_remote)


@task
def supmimic(benchmark: str, *, limit: int | None = None, allow_remote: str | None = None) -> Task:
    """The arguments are those of `icubench run`."""
    return _as_task(_plan(benchmark, RunRequest(limit=limit)), {}, allow_remote)


def _plan(benchmark: str, request: RunRequest) -> RunPlan:
    folder = Path(benchmark).expanduser().resolve()
    return benchmark_of(folder).plan(folder, request, has_model=True)


@dataclass
class _Replay:
    """A model that notes each question, and answers those that it has a reply to."""

    replies: Mapping[str, Reply]
    retriever: str | None
    asked: dict[str, Request] = field(default_factory=dict)

    async def ask(self, prompt: Prompt, reply: type[ReplyT], *, purpose: str) -> Answer[ReplyT]:
        key = f"{purpose}-{digest([prompt.system, prompt.user])[:20]}"
        self.asked[key] = Request(prompt, reply)
        return parse_reply(self.replies.get(key, Reply(Outcome.MISSING)), reply)

    async def embed(self, texts: Sequence[str]) -> Vectors:
        assert self.retriever
        return load_encoder(self.retriever, "retriever").encode(texts)


@dataclass(frozen=True)
class _Replayed:
    system: str
    name: str
    job: Job
    replay: _Replay

    async def run(self, model: Model, repeat: int) -> Records:
        return await self.job.run(self.replay, repeat)


def _as_task(plan: RunPlan, scoring: Mapping[str, Any], allow_remote: str | None) -> Task:
    try:
        Policy(plan.access, allow_remote).check_unseen("inspect")
    except InputError as error:
        raise InputError(f"{error} In Inspect, write it as -T allow_remote=inspect.") from None
    # Scoring silence finds the questions, and a wrong label set or matcher before any is paid for.
    silence = _Replay({}, plan.retriever)
    _scores(plan, silence, scoring)
    questions = silence.asked
    return Task(
        dataset=[Sample(_messages(request.prompt), id=key) for key, request in questions.items()],
        solver=_asking(questions),
        scorer=_scoring(
            len(questions), lambda replies: _scores(plan, _Replay(replies, plan.retriever), scoring)
        ),
        config=GenerateConfig(
            max_tokens=DEFAULT_OPTIONS.max_tokens, temperature=DEFAULT_OPTIONS.temperature
        ),
        metadata={"access": plan.access.value, "notices": list(plan.access.notices)},
    )


def _scores(plan: RunPlan, replay: _Replay, scoring: Mapping[str, Any]) -> dict[str, float]:
    """Each score as `system/task/metric`, its skill under `/skill`, and `/low` and `/high`."""
    replayed = replace(
        plan,
        needs_model=False,
        jobs=lambda: (_Replayed(job.system, job.name, job, replay) for job in plan.jobs()),
    )
    with TemporaryDirectory() as scratch:
        execute(replayed, Path(scratch, "run"), None, DEFAULT_OPTIONS)
        found = api.score(Path(scratch, "run"), **scoring).data
    return {
        f"{score['system']}/{score['task']}/{score['metric']}{kind}{suffix}": score[part]
        for key, kind in (("scores", ""), ("skill", "/skill"))
        for score in found[key]
        for part, suffix in (("value", ""), ("low", "/low"), ("high", "/high"))
        if score[part] is not None
    }


def _messages(prompt: Prompt) -> list[ChatMessage]:
    return [ChatMessageSystem(content=prompt.system), ChatMessageUser(content=prompt.user)]


def _asking(questions: Mapping[str, Request]) -> Solver:
    cuts: defaultdict[str, CutDetector] = defaultdict(CutDetector)  # by model

    @solver
    def ask_for_json() -> Solver:
        async def solve(state: TaskState, generate: Generate) -> TaskState:
            if state.epoch > 1:
                raise InputError("Epochs cannot be pooled here. Use `icubench run --repeats`.")
            request = questions[str(state.sample_id)]
            schema = JSONSchema.model_validate(reply_schema(request.reply_type, limits=False))
            wanted = ResponseSchema(
                name=request.reply_type.__name__, json_schema=schema, strict=True
            )
            prompt, config = request.prompt, GenerateConfig(response_schema=wanted)
            for number in range(1, MOST_TRIES + 1):
                sent = worded(replace(request, prompt=prompt), frozenset())
                state.messages = _messages(sent)
                state.output = await get_model().generate(state.messages, config=config)
                state.messages.append(state.output.message)
                reply = await cuts[str(state.model)].checked(
                    sent, _reply(state.output), None, partial(_count_tokens, config)
                )
                answer = parse_reply(reply, request.reply_type)
                if answer.outcome is not Outcome.UNPARSABLE:
                    break
                prompt = asked_again(request.prompt, number + 1, answer.detail)
            state.metadata["outcome"] = answer.outcome.value
            state.metadata["answer"] = reply.text or reply.reasoning
            return state

        return solve

    return ask_for_json()


def _reply(output: ModelOutput) -> Reply:
    parts = output.message.content if isinstance(output.message.content, list) else []
    is_refusal = any(isinstance(part, ContentText) and part.refusal for part in parts)
    usage = output.usage or ModelUsage()
    cached = (usage.input_tokens_cache_read or 0) + (usage.input_tokens_cache_write or 0)
    return Reply(
        _ENDINGS.get(output.stop_reason, Outcome.REFUSED if is_refusal else Outcome.OK),
        output.completion,
        "".join(part.reasoning for part in parts if isinstance(part, ContentReasoning)),
        input_tokens=usage.input_tokens + cached,
    )


async def _count_tokens(config: GenerateConfig, prompt: Prompt) -> int:
    brief = config.merge(GenerateConfig(max_tokens=1))
    return _reply(await get_model().generate(_messages(prompt), config=brief)).input_tokens


def _scored_reply(score: Score) -> Reply:
    return Reply(Outcome(score.explanation or ""), score.answer or "")


def _scoring(count: int, scores_of: Callable[[dict[str, Reply]], dict[str, float]]) -> Scorer:
    """A sample scores 1 if its reply was read. The benchmark's metrics need all of the samples."""

    @metric
    def benchmark_scores() -> Metric:
        def compute(scores: list[SampleScore]) -> dict[str, float]:
            replies = {str(sample.sample_id): _scored_reply(sample.score) for sample in scores}
            if len(replies) < count:  # still running, or cut by Inspect's own --limit
                return {"samples_not_run": count - len(replies)}
            failed = sum(reply.outcome is not Outcome.OK for reply in replies.values())
            return {"failed_replies": failed, **scores_of(replies)}

        return compute

    @scorer(metrics=[benchmark_scores()])
    def icubench() -> Scorer:
        async def score(state: TaskState, target: Target) -> Score:
            outcome = state.metadata.get("outcome", Outcome.MISSING.value)
            read = int(outcome == Outcome.OK)
            return Score(value=read, answer=state.metadata.get("answer"), explanation=outcome)

        return score

    return icubench()
