"""`icubench check`: a minute with a model service, on invented text."""

import asyncio
import shlex
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Annotated, Literal

from pydantic import BaseModel

from icubench.core.errors import InputError, StoppedError
from icubench.core.manifest import Access
from icubench.core.result import Result, Table
from icubench.models.client import Client, Limits
from icubench.models.exchange import Exchange, Reply, Request
from icubench.models.faults import FaultError
from icubench.models.interface import Outcome, Prompt, short_text
from icubench.models.pacing import Rate
from icubench.models.parsing import has_reasoning_tags, parse_reply
from icubench.models.policy import Policy, host_of, is_loopback
from icubench.models.prices import Price, find_price, listed_context
from icubench.models.providers import provider_for
from icubench.models.rewordings import IN_WORDS, Rewording
from icubench.models.spec import IN_PROCESS, ModelSpec
from icubench.runs.authorship import author_name
from icubench.runs.options import DEFAULT_OPTIONS, RunOptions, reply_settings
from icubench.runs.schedule import run_blocking

SECONDS = 50
_USUAL_BUDGET = 0.05  # US dollars, for the long prompts that find an unstated context
_TRIED_LINES = (40, 80, 160, 320, 640, 1280, 2560)  # a line is 20 to 30 tokens
_MOST_NAMES = 10
_SMALLEST_USEFUL_CONTEXT = 8192
_CONTEXT_SOURCES = {
    "server": "as the server tells",
    "price table": "as the price table lists it",
    "measured": "the longest prompt that was read whole; twice that was not",
    "at least": "at least: no longer prompt was tried",
}
_INSTRUCTIONS = (
    "You read notes on an invented patient. Reply with one JSON object and nothing else: "
    '{"reason": text, "fever": "yes" or "no"}'
)
_QUESTION = "The temperature is 39.6 °C. Does the patient have a fever?"


class CheckReply(BaseModel):
    reason: Annotated[str, short_text(80)]
    fever: Literal["yes", "no"]


@dataclass
class Findings:
    """The keys of `--json`."""

    model: str
    answered_by: str | None = None
    server: str | None = None
    outcome: str = Outcome.MISSING.value
    schemas: bool = False  # the server took the schema, and the reply fitted it
    reasoning: bool = False  # the reply came with reasoning
    context_tokens: int | None = None
    context_source: str = ""  # a key of `_CONTEXT_SOURCES`
    seconds: float | None = None
    tokens_per_second: float | None = None
    price: list[float] | None = None  # for a million input and a million output tokens
    cost: float | None = None
    remote_hosts: list[str] = field(default_factory=list)  # that prompts go to
    rewordings: list[str] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)


def check_service(spec: str, options: RunOptions) -> Result:
    if options.dry_run or options.ray or options.repeats != 1:
        raise InputError("A check is a few real calls. Drop --dry-run, --ray and --repeats.")
    model = options.model(spec)
    found = run_blocking(_Check(model, options).findings())
    found.flags = _flags(found, model, options)
    return Result(
        asdict(found), f"Flags: {shlex.join(found.flags)}", [_table(found)], _notes(found)
    )


class _Check:
    def __init__(self, model: ModelSpec, options: RunOptions) -> None:
        self._model, self._options = model, options
        self._price = find_price(model, options.price, needed=options.budget is not None)
        self._replies: list[Reply] = []
        self._ends_at = time.monotonic() + SECONDS
        policy, timeout = Policy(Access.SIMULATED), min(options.timeout, SECONDS)
        provider = provider_for(model, reply_settings(options), policy, timeout)
        limits = Limits(
            retries=min(options.retries, 2),
            requests=Rate(options.requests_per_minute),
            tokens=Rate(options.tokens_per_minute),
            on_busy=lambda: None,
            on_timeout=lambda _: None,
            on_test=self._replies.append,
        )
        self._client = Client(provider, limits, asyncio.Event())

    async def findings(self) -> Findings:
        hosts = () if self._model.provider in IN_PROCESS else map(host_of, self._model.servers)
        found = Findings(
            str(self._model), remote_hosts=[host for host in hosts if not is_loopback(host)]
        )
        try:
            self._client.provider.prepare()
            if not (first := await self._ask(_QUESTION)):
                raise StoppedError(
                    f"{self._model} gave no reply in {SECONDS} s. If it was being loaded, check "
                    "again. If it is so slow, give a small --max-tokens."
                )
            _note_reply(found, first)
            await self._find_context(found, first)
        except InputError as error:
            raise InputError(f"{error}{await self._other_models()}") from error
        finally:
            await self._client.provider.close()
        if self._price:
            found.price, found.cost = _per_million(self._price), self._cost()
        return found

    async def _other_models(self) -> str:
        """The names to choose from, if the server lists some, and not the one asked for."""
        model, names = self._model, []
        with suppress(InputError, FaultError):  # the first error is the one to report
            if model.provider not in IN_PROCESS:
                names = await self._client.provider.model_names(model.servers[0])
        if not names or model.name in names:
            return ""
        specs = (f"{model.provider}/{name}" for name in names[:_MOST_NAMES])
        return f" The server lists {', '.join(specs)}."

    async def _ask(self, question: str) -> Exchange | None:
        """None once the time is up."""
        request = Request(Prompt(_INSTRUCTIONS, question), CheckReply)
        try:
            async with asyncio.timeout(self._ends_at - time.monotonic()):
                exchange = await self._client.complete(request, "check")
        except TimeoutError:
            return None
        self._replies.append(exchange.reply)
        return exchange

    async def _find_context(self, found: Findings, first: Exchange) -> None:
        facts = await self._client.facts(first.server)
        found.server = facts.software or None
        if facts.passes_on_to:
            found.remote_hosts.append(host_of(facts.passes_on_to))
        is_hosted = self._client.provider.is_hosted(first.server)
        if facts.context:
            found.context_tokens, found.context_source = facts.context, "server"
        elif is_hosted and (listed := listed_context(self._model)):
            found.context_tokens, found.context_source = listed, "price table"
        else:
            await self._measure_context(found)

    async def _measure_context(self, found: Findings) -> None:
        """Double the prompt until it overflows, or the time or the money is spent."""
        budget = _USUAL_BUDGET if self._options.budget is None else self._options.budget
        for count in _TRIED_LINES:
            last = self._replies[-1]
            next_reply = replace(last, input_tokens=count * 30, cached_tokens=0)
            if self._price and self._cost() + self._price(next_reply) > budget:
                return
            lines = (
                f"Hour {hour}: pulse {70 + hour % 23}, resting, no pain." for hour in range(count)
            )
            if not (exchange := await self._ask("\n".join([f"Chart {count}.", *lines, _QUESTION]))):
                return
            if exchange.reply.outcome in (Outcome.OVERFLOW, Outcome.REJECTED):
                found.context_tokens = found.context_tokens or last.input_tokens
                found.context_source = "measured"
                return
            found.context_tokens, found.context_source = exchange.reply.input_tokens, "at least"

    def _cost(self) -> float:
        return sum(map(self._price, self._replies)) if self._price else 0.0


def _note_reply(found: Findings, exchange: Exchange) -> None:
    reply = exchange.reply
    outcome = parse_reply(reply, CheckReply).outcome
    found.answered_by, found.outcome = author_name(reply) or None, outcome.value
    found.rewordings = list(exchange.rewordings)
    found.schemas = outcome is Outcome.OK and Rewording.NO_SCHEMA not in exchange.rewordings
    found.reasoning = reply.reasoning_tokens > 0 or has_reasoning_tags(reply.text)
    if reply.seconds:
        found.seconds = reply.seconds
        found.tokens_per_second = round(reply.output_tokens / reply.seconds, 1)


def _per_million(price: Price) -> list[float]:
    """From a thousand tokens, since a prompt of a million may be billed at a higher rate."""
    thousands = Reply(Outcome.OK, input_tokens=1000), Reply(Outcome.OK, output_tokens=1000)
    return [round(price(thousand) * 1000, 6) for thousand in thousands]


def _flags(found: Findings, model: ModelSpec, options: RunOptions) -> list[str]:
    given = {
        "--model": str(model),
        "--base-url": options.base_url,
        "--api-key-env": options.api_key_env,
        "--reasoning": options.reasoning,
        "--extra-body": options.extra_body,
        "--price": options.price,
    }
    max_tokens = options.max_tokens
    if found.reasoning or found.outcome == Outcome.TRUNCATED:
        max_tokens = max(max_tokens, 16_384)
    if found.context_tokens and found.context_source != "at least":
        given["--context-tokens"] = str(found.context_tokens)
        max_tokens = min(max_tokens, found.context_tokens // 4)  # it takes room from the prompt
    if max_tokens != DEFAULT_OPTIONS.max_tokens:
        given["--max-tokens"] = str(max_tokens)
    if found.server in ("Ollama", "llama.cpp") and not found.remote_hosts:
        given["--concurrency"] = "1"  # by default they queue the rest, which then time out
    return [word for flag, value in given.items() if value for word in (flag, value)]


def _table(found: Findings) -> Table:
    context, speed = "unknown", "unknown"
    if found.context_tokens:
        context = f"{found.context_tokens:,} tokens ({_CONTEXT_SOURCES[found.context_source]})"
    if found.seconds:
        speed = (
            f"{found.seconds:.1f} s for a short reply, {found.tokens_per_second} tokens a second"
        )
    price = "unknown; give --price IN,OUT to use --budget"
    if found.price:
        price = (
            f"${found.price[0]:g} in and ${found.price[1]:g} out for a million tokens; "
            f"this check cost ${found.cost:.4f}"
        )
    rows = [
        ("Answered by", found.answered_by or "not told"),
        ("Server", found.server or "not told"),
        ("A short question", found.outcome),
        ("Schemas", "work" if found.schemas else "do not work"),
        ("Reasoning", "yes" if found.reasoning else "none seen"),
        ("Usable context", context),
        ("Speed", speed),
        ("Price", price),
    ]
    return Table(found.model, ["what", "found"], rows)


def _notes(found: Findings) -> list[str]:
    notes = [f"The server refused a setting: {IN_WORDS[name]}." for name in found.rewordings]
    if found.outcome != Outcome.OK:
        notes.append("The short question got no usable answer, so a run would get few.")
    if (
        found.context_source != "at least"
        and 0 < (found.context_tokens or 0) < _SMALLEST_USEFUL_CONTEXT
    ):
        notes.append(
            f"Many prompts need {_SMALLEST_USEFUL_CONTEXT:,} tokens or more, and would count as "
            "overflows. Serve the model with a larger context."
        )
    if hosts := ",".join(found.remote_hosts):
        notes.append(
            f"Prompts leave this machine. Restricted data needs --allow-remote {hosts}, and an "
            "agreement that covers it."
        )
    return notes
