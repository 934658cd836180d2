"""Seeing one request through: pacing, replicas, retries, and rewording for fussy servers."""

import asyncio
import contextlib
import itertools
import random
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Generic, TypeVar

from icubench.core.errors import InputError, StoppedError
from icubench.core.progress import note
from icubench.models.cut_prompts import CutDetector
from icubench.models.exchange import Exchange, Json, Reply, Request
from icubench.models.faults import COUNTED, FaultError, Kind
from icubench.models.interface import Outcome, Prompt, estimate_tokens
from icubench.models.pacing import Rate, Replicas
from icubench.models.providers.base import Provider, understood
from icubench.models.rewordings import Rewordings, next_rewording
from icubench.models.servers import ServerFacts
from icubench.models.spec import IN_PROCESS

T = TypeVar("T")

FIRST_WAIT = 0.5
_LONGEST_BACKOFF = 20
_LONGEST_ASKED_WAIT = 900
_SECONDS_BETWEEN_NOTES = 5
_REJECTIONS_ON_TRUST = 5  # after a good reply; any more in a row, and the server is tried
_PASSING = (Kind.BUSY, Kind.BROKEN, Kind.TIMED_OUT, Kind.UNREACHABLE)
_REWORDABLE = (Kind.INVALID, Kind.BROKEN)  # llama.cpp sends a template's complaint as 500
_OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens")
_TRIAL = Prompt("Reply in JSON.", "This is a test of the connection. Keep your reply short.")


@dataclass(frozen=True)
class Limits:
    retries: int
    requests: Rate
    tokens: Rate
    on_busy: Callable[[], None]
    on_timeout: Callable[[int], None]  # given the prompt's tokens; it may stop the run
    on_test: Callable[[Reply], None]  # given the reply to a test of our own, which is paid for too


@dataclass(frozen=True)
class _Served(Generic[T]):
    value: T
    received: object
    server: str
    facts: ServerFacts
    seconds: float


class Client:
    """`complete` ends in a reply or a counted failure, or in a `StoppedError` if none can."""

    def __init__(self, provider: Provider, limits: Limits, stopping: asyncio.Event) -> None:
        self.provider, self._limits, self._stopping = provider, limits, stopping
        self._rewordings: Rewordings = frozenset()
        self._replicas = Replicas(provider.spec.servers)
        self._cuts = {server: CutDetector() for server in provider.spec.servers}
        self._facts: dict[str, ServerFacts] = {}
        self._asking_for_facts = asyncio.Lock()
        self.on_the_wire = 0
        self._reached = self._served = False
        self._rejections_on_trust = 0
        self._next_note = 0.0

    async def complete(self, request: Request, name: str) -> Exchange:
        """Requests under one `name` go to one replica."""
        rewordings = self._rewordings
        while True:  # each turn adds a rewording, and there are few
            body = self.provider.body(request, rewordings)
            try:
                served = await self._serve(request, body, name, self._limits.retries)
            except FaultError as fault:
                if fault.kind in _REWORDABLE and (
                    rewording := next_rewording(fault.complaint, rewordings)
                ):
                    rewordings |= {rewording}
                    continue
                outcome = await self._outcome_of(fault, request, rewordings, name)
                reply = self.failed(request.prompt, outcome, fault)
                return Exchange(
                    replace(reply, at=now()), body, fault.body, self._replicas.choose(name)
                )
            # Only now, since a complaint can mention a word by chance.
            self._rewordings |= rewordings
            reply = await self._checked(served, request, rewordings)
            return Exchange(reply, body, served.received, served.server, tuple(sorted(rewordings)))

    async def send(self, body: Json, read: Callable[[object], T], *, may_refuse: bool) -> T | None:
        """A request such as one for embeddings. With `may_refuse`, None if its input is refused."""
        try:
            return (await self._retried(body, read, self._limits.retries)).value
        except FaultError as fault:
            if may_refuse and fault.kind in (Kind.OVERFLOW, Kind.INVALID):
                return None
            raise self._stopped(fault) from None

    async def facts(self, server: str) -> ServerFacts:
        """Asked before the first prompt, which they may forbid."""
        async with self._asking_for_facts:
            if server not in self._facts:
                self._facts[server] = await self.provider.facts(server)
            return self._facts[server]

    async def known_weights(self) -> str:
        """What shows that another run had the same weights; nothing, if nothing does."""
        self.provider.prepare()
        try:
            digests = {(await self.facts(server)).digest for server in self.provider.spec.servers}
        except FaultError:  # the request that follows will say so, or try again
            return ""
        return self.provider.known_weights() or (digests.pop() if len(digests) == 1 else "")

    async def _checked(
        self, served: _Served[Reply], request: Request, rewordings: Rewordings
    ) -> Reply:
        """The reply with its author, after a look at the token counts that the server reported."""
        server, reply = served.server, served.value
        facts = await self.provider.facts(server, served.facts)
        if server in self._facts:
            self._facts[server] = facts

        async def count_tokens(prompt: Prompt) -> int:
            test = self.provider.body(replace(request, prompt=prompt), rewordings)
            test |= {limit: 1 for limit in _OUTPUT_LIMITS if limit in test}
            try:
                answered = understood(self.provider.read, await self._post(server, test))
            except FaultError:
                return 0
            self._limits.on_test(answered)
            return answered.input_tokens

        if facts.context or self.provider.may_cut_prompts(server):
            reply = await self._cuts[server].checked(
                request.prompt, reply, facts.context, count_tokens
            )
        reply = replace(
            reply,
            weights=facts.digest or facts.weights_file,
            seconds=round(served.seconds, 3),
            at=now(),
        )
        return counted(reply, request.prompt)

    async def _serve(self, request: Request, body: Json, name: str, retries: int) -> _Served[Reply]:
        booked = request.estimated_tokens if self._limits.tokens.is_limited else 0
        served = await self._retried(body, self.provider.read, retries, name, request, booked)
        used = (served.value.input_tokens or booked) + served.value.output_tokens
        self._limits.tokens.correct(used - booked)
        self._rejections_on_trust = _REJECTIONS_ON_TRUST
        return served

    async def _retried(
        self,
        body: Json,
        read: Callable[[object], T],
        retries: int,
        name: str = "",
        request: Request | None = None,
        tokens: int = 0,
    ) -> _Served[T]:
        self.provider.prepare()
        faults = itertools.count(1)
        while True:
            await self._wait(max(self._limits.requests.book(1), self._limits.tokens.book(tokens)))
            server = self._replicas.choose(name)
            try:
                facts = await self.facts(server)
                started = time.monotonic()
                received = await self._post(server, body)
                seconds = time.monotonic() - started
                self._reached = self._served = True
                self._replicas.answered(server)
                return _Served(understood(read, received), received, server, facts, seconds)
            except FaultError as fault:
                self._reached |= fault.kind is not Kind.UNREACHABLE
                if fault.kind in (Kind.UNREACHABLE, Kind.BROKEN):
                    self._facts.pop(server, None)  # it may return with other weights
                if fault.kind is Kind.TIMED_OUT and request:
                    self._limits.on_timeout(request.estimated_tokens)
                await self._recover(fault, server, next(faults), retries)

    async def _post(self, server: str, body: Json) -> object:
        self.on_the_wire += 1
        try:
            return await self.provider.post(server, body)
        finally:
            self.on_the_wire -= 1

    async def _recover(self, fault: FaultError, server: str, count: int, retries: int) -> None:
        """Return when the request should go again; raise the fault if it should not."""
        if fault.kind not in _PASSING:
            raise fault
        if fault.kind is Kind.BUSY:
            self._limits.on_busy()
        elif self._replicas.failed(server, fault) and count <= retries + len(self._replicas):
            return
        # An address at which nothing has ever answered is more likely wrong than briefly down.
        retries = retries if self._reached else min(retries, 2)
        if count > retries:
            raise fault
        if fault.wait is not None and fault.wait > _LONGEST_ASKED_WAIT:
            raise FaultError(
                Kind.FATAL, f"{fault} It asks for a wait of {fault.wait / 60:.0f} min."
            )
        backoff = min(FIRST_WAIT * 2 ** min(count - 1, 16), _LONGEST_BACKOFF)
        wait = max(fault.wait or 0, backoff * random.uniform(0.5, 1))  # jitter shapes no result
        if wait >= _SECONDS_BETWEEN_NOTES or time.monotonic() >= self._next_note:
            self._next_note = time.monotonic() + _SECONDS_BETWEEN_NOTES
            note(f"Waiting {wait:.1f} s before retry {count} of {retries}: {str(fault)[:120]}")
        await self._wait(wait)

    async def _wait(self, seconds: float) -> None:
        if seconds > 0:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), seconds)
        if self._stopping.is_set():
            raise StoppedError("The run is stopping.")

    async def _outcome_of(
        self, fault: FaultError, request: Request, rewordings: Rewordings, name: str
    ) -> Outcome:
        """Blame the request only if the server can serve another; otherwise stop the run."""
        if fault.kind in COUNTED:
            return COUNTED[fault.kind]
        if fault.kind is Kind.INVALID and self._rejections_on_trust:
            self._rejections_on_trust -= 1
            return Outcome.REJECTED
        if fault.kind in (*_REWORDABLE, Kind.TIMED_OUT):
            trial = Request(_TRIAL, request.reply_type)
            with contextlib.suppress(FaultError):
                await self._serve(trial, self.provider.body(trial, rewordings), name, retries=1)
                return Outcome.REJECTED
        raise self._stopped(fault) from None

    def failed(self, prompt: Prompt, outcome: Outcome, fault: FaultError) -> Reply:
        """An error reports no usage, but one that says the output ran out has used all of it."""
        if outcome is not Outcome.TRUNCATED:
            return Reply(outcome, detail=str(fault))
        read, most = estimate_tokens(prompt.system + prompt.user), self.provider.settings.max_tokens
        return Reply(outcome, detail=str(fault), input_tokens=read, output_tokens=most)

    def _stopped(self, fault: FaultError) -> StoppedError | InputError:
        spec = self.provider.spec
        if fault.kind is Kind.UNREACHABLE:
            return StoppedError(
                f"Cannot reach {' or '.join(spec.servers)} ({fault}). "
                "Start the server, or correct --base-url."
            )
        place = "" if spec.provider in IN_PROCESS else f" at {', '.join(spec.servers)}"
        if fault.kind is Kind.NOT_FOUND and not self._served:  # repeating would never help
            return InputError(f"There is no {spec}{place}. {fault}")
        advice = self.provider.key_advice() if fault.kind is Kind.KEY_REFUSED else ""
        return StoppedError(f"{spec}{place} gives no reply. {fault} {advice}".strip())


def counted(reply: Reply, prompt: Prompt) -> Reply:
    """With an estimate for each count that the server left out, lest a budget run for ever."""
    return replace(
        reply,
        input_tokens=reply.input_tokens or estimate_tokens(prompt.system + prompt.user),
        output_tokens=reply.output_tokens or estimate_tokens(reply.reasoning + reply.text),
        reasoning_tokens=reply.reasoning_tokens or estimate_tokens(reply.reasoning),
    )


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
