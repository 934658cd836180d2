"""Seeing one request through: pacing, replicas, retries, and rewording for fussy servers."""

import asyncio
import contextlib
import itertools
import random
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from icubench.core.errors import InputError, StoppedError
from icubench.core.progress import note
from icubench.models.cut_prompts import CutDetector
from icubench.models.exchange import Exchange, Json, Reply, Request
from icubench.models.faults import COUNTED, FaultError, Kind
from icubench.models.interface import Outcome, Prompt, estimate_tokens
from icubench.models.pacing import Rate, Replicas
from icubench.models.providers.base import Provider, understood
from icubench.models.rewordings import Rewordings, next_rewording
from icubench.models.spec import IN_PROCESS

T = TypeVar("T")

FIRST_WAIT = 0.5
_LONGEST_BACKOFF = 20
_LONGEST_ASKED_WAIT = 900
_SECONDS_BETWEEN_NOTES = 5
_REJECTIONS_ON_TRUST = 5  # after a good reply; any more in a row, and the server is tried
_PASSING = (Kind.BUSY, Kind.BROKEN, Kind.TIMED_OUT, Kind.UNREACHABLE)
_REWORDABLE = (Kind.INVALID, Kind.BROKEN)  # llama.cpp sends a template's complaint as 500
_TRIAL = Prompt("Reply in JSON.", "This is a test of the connection. Keep your reply short.")


@dataclass(frozen=True)
class Limits:
    retries: int
    requests: Rate
    tokens: Rate
    on_busy: Callable[[], None]
    on_timeout: Callable[[int], None]  # given the prompt's tokens; it may stop the run


class Client:
    """`complete` ends in a reply or a counted failure, or in a `StoppedError` if none can."""

    def __init__(self, provider: Provider, limits: Limits, stopping: asyncio.Event) -> None:
        self.provider, self._limits, self._stopping = provider, limits, stopping
        self._rewordings: Rewordings = frozenset()
        self._replicas = Replicas(provider.spec.servers)
        self._cuts = CutDetector() if provider.may_cut_prompts else None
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
                exchange = await self._exchange(request, body, name, self._limits.retries)
            except FaultError as fault:
                if fault.kind in _REWORDABLE and (
                    rewording := next_rewording(fault.body, rewordings)
                ):
                    rewordings |= {rewording}
                    continue
                outcome = await self._outcome_of(fault, request, rewordings, name)
                reply = self.failed(request.prompt, outcome, fault)
                return Exchange(reply, body, fault.body, self._replicas.choose(name))
            self._rewordings |= (
                rewordings  # only now, since a complaint can mention a word by chance
            )
            return self.checked(replace(exchange, rewordings=tuple(sorted(rewordings))))

    async def send(self, body: Json, read: Callable[[object], T]) -> T:
        """A request that must succeed, such as one for embeddings."""
        try:
            return (await self._retried(body, read, "", 0, self._limits.retries))[0]
        except FaultError as fault:
            raise self._stopped(fault) from None

    async def _exchange(self, request: Request, body: Json, name: str, retries: int) -> Exchange:
        booked = request.estimated_tokens
        reply, received, server = await self._retried(
            body, self.provider.read, name, booked, retries
        )
        self._limits.tokens.correct((reply.input_tokens or booked) + reply.output_tokens - booked)
        self._rejections_on_trust = _REJECTIONS_ON_TRUST
        return Exchange(reply, body, received, server)

    async def _retried(
        self, body: Json, read: Callable[[object], T], name: str, tokens: int, retries: int
    ) -> tuple[T, object, str]:
        self.provider.prepare()
        faults = itertools.count(1)
        while True:
            await self._wait(max(self._limits.requests.book(1), self._limits.tokens.book(tokens)))
            server = self._replicas.choose(name)
            try:
                received = await self._post(server, body)
                self._reached = self._served = True
                self._replicas.answered(server)
                return understood(read, received), received, server
            except FaultError as fault:
                self._reached |= fault.kind is not Kind.UNREACHABLE
                if fault.kind is Kind.TIMED_OUT and tokens:
                    self._limits.on_timeout(tokens)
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
                await self._exchange(trial, self.provider.body(trial, rewordings), name, retries=1)
                return Outcome.REJECTED
        raise self._stopped(fault) from None

    def failed(self, prompt: Prompt, outcome: Outcome, fault: FaultError) -> Reply:
        """An error reports no usage, but one that says the output ran out has used all of it."""
        if outcome is not Outcome.TRUNCATED:
            return Reply(outcome, detail=str(fault))
        read, most = estimate_tokens(prompt.system + prompt.user), self.provider.settings.max_tokens
        return Reply(outcome, detail=str(fault), input_tokens=read, output_tokens=most)

    def checked(self, exchange: Exchange) -> Exchange:
        """The exchange after a look at the token counts that the server reported."""
        prompt, reply = exchange.prompt, exchange.reply
        characters = len(prompt.system) + len(prompt.user)
        if self._cuts and self._cuts.was_cut(characters, reply.input_tokens):
            detail = (
                f"The server read {reply.input_tokens:,} tokens of a prompt of {characters:,} "
                "characters, so it cut the prompt. Serve the model with a larger context."
            )
            reply = replace(reply, outcome=Outcome.OVERFLOW, detail=detail)
        elif not (reply.input_tokens and reply.output_tokens):
            # A budget must not run for ever on a server that reports no usage.
            reply = replace(
                reply,
                input_tokens=reply.input_tokens or estimate_tokens(prompt.system + prompt.user),
                output_tokens=reply.output_tokens or estimate_tokens(reply.reasoning + reply.text),
            )
        return replace(exchange, reply=reply)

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
        return StoppedError(f"{spec}{place} gives no reply. {fault}")
