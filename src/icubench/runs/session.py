"""Finding the reply to a request: in the folder's log, in the shared cache, or from the model."""

import asyncio
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path

from icubench.core.calls import holding
from icubench.core.errors import InputError, StoppedError
from icubench.core.files import digest
from icubench.core.progress import note
from icubench.models.client import Client, Limits
from icubench.models.exchange import Exchange, Reply, Request
from icubench.models.interface import Outcome, Vectors
from icubench.models.pacing import Rate, Slots
from icubench.models.policy import Policy
from icubench.models.prices import find_price
from icubench.models.providers import provider_for
from icubench.models.rewordings import Rewording
from icubench.models.spec import ModelSpec
from icubench.runs.authorship import Authorship, author_name
from icubench.runs.budget import Budget
from icubench.runs.embeddings import Embeddings, endpoint_of
from icubench.runs.exchanges import ExchangeLog, as_exchange, as_record
from icubench.runs.keys import model_key, request_key, shared_key
from icubench.runs.log import Cache
from icubench.runs.options import RunOptions, reply_settings
from icubench.runs.summary import Accounts, RunSummary

StandIn = Callable[[str, Request], Reply]
"""Given a request's key, answers in the model's place. With one, no prompt is sent."""

_SITTING = ContextVar("sitting", default="")


def in_one_sitting() -> AbstractContextManager[None]:
    """Runs inside it share their replies, as the systems of one run do, and no later run does."""
    return holding(_SITTING, secrets.token_hex())


class Session:
    """One command's use of one model. Equal requests are paid for once, even while in flight."""

    def __init__(
        self,
        spec: ModelSpec,
        options: RunOptions,
        policy: Policy,
        log: Path,
        retriever: str | None = None,
        stand_in: StandIn | None = None,
    ) -> None:
        self.spec, self.options, self._policy, self.stand_in = spec, options, policy, stand_in
        self.price = find_price(spec, options.price, needed=options.budget is not None)
        self.calls = 0
        self.failure: Exception | None = None  # what first stopped a call, whoever caught it
        self.rewordings: set[str] = set()
        self._stopping = asyncio.Event()
        self._in_flight: dict[str, asyncio.Task[Exchange]] = {}
        self._model_key = model_key(spec, reply_settings(options))
        self.client = self._client(spec)
        provider = self.client.provider
        self._slots = Slots(1 if provider.one_at_a_time else options.concurrency)

        self._cache = Cache("replies", enabled=not options.no_cache)
        # Runs share replies only under this. None until the server has been asked for it.
        self._weights = provider.known_weights() if stand_in or options.no_cache else None
        self._place = str(log.absolute())
        self.log, self.authorship = ExchangeLog(log), Authorship()
        self.budget = Budget(options.budget, self.price, options.max_tokens, provider.writes_cache)
        self._read_log()

        self.embeddings = None
        if retriever:
            endpoint = endpoint_of(retriever, spec)
            shared = Cache("embeddings", enabled=not options.no_cache)
            client = self._client(endpoint) if endpoint else None
            self.embeddings = Embeddings(retriever, client, log.parent, shared)
            if not options.dry_run:  # now, so that a missing encoder shows before anything is paid
                self.embeddings.prepare()

    def key(self, request: Request, repeat: int) -> str:
        return request_key(self._model_key, request, repeat)

    async def reply(self, key: str, request: Request, name: str, *, anew: bool) -> Reply:
        """With `anew`, only a reply that this command fetched will do."""
        with self._stopping_on_error():
            exchange = self._kept(key, request, anew=anew)
            if exchange is None and self._weights is None:
                self._weights = await self.client.known_weights() or _SITTING.get()
                exchange = self._kept(key, request, anew=anew)
        if exchange is None:
            if self.stand_in:
                with self._stopping_on_error():
                    return self.stand_in(key, request)
            if key not in self._in_flight:
                self._in_flight[key] = asyncio.create_task(self._fetch(key, request, name))
            # Shielded, since the call is paid for even if this job is cancelled.
            exchange = await asyncio.shield(self._in_flight[key])
        self.rewordings.update(exchange.rewordings)
        return exchange.reply

    async def embed(self, texts: Sequence[str]) -> Vectors:
        if self.embeddings is None:
            raise InputError("This work needs an embedding model. Name one with --retriever.")
        with self._stopping_on_error():
            return await self.embeddings.embed(texts, offline=self.options.dry_run)

    def admit(self, key: str, exchange: Exchange) -> None:
        """Log a reply. One from another model than the folder's is set aside, and stops the run."""
        if self.authorship.admits(exchange.reply):
            self.authorship.add(exchange.reply)
            self.log.add(key, as_record(exchange))
            return
        if not exchange.reused:
            self.set_aside(digest([key, "set aside"]), exchange)
        raise StoppedError(
            f"The model has changed: {author_name(self.authorship)} gave the replies in "
            f"{self.log.path.parent}, and now {author_name(exchange.reply)} answers. Its replies "
            "are not used. Serve the first again, or give another folder."
        )

    def set_aside(self, key: str, exchange: Exchange) -> None:
        """Log a reply as paid for, under a key that no request has."""
        self.log.add(key, as_record(replace(exchange, set_aside=True)))

    async def close(self) -> None:
        """No new call starts. Those on the wire are saved, unless this wait is cancelled too."""
        self._stopping.set()
        try:
            if count := self.client.on_the_wire:
                note(f"Stopping. Saving the replies on their way ({count}); Ctrl-C drops them.")
            await asyncio.gather(*self._in_flight.values(), return_exceptions=True)
        finally:
            await self.client.provider.close()
            if self.embeddings and self.embeddings.client:
                await self.embeddings.client.provider.close()

    def _read_log(self) -> None:
        for exchange in filter(None, map(as_exchange, self.log)):
            if not exchange.reused:
                self.budget.pay(exchange.reply)
            if not exchange.set_aside:
                self.authorship.add(exchange.reply)

    def _client(self, spec: ModelSpec) -> Client:
        options = self.options
        rates = Rate(options.requests_per_minute), Rate(options.tokens_per_minute)
        provider = provider_for(spec, reply_settings(options), self._policy, options.timeout)
        limits = Limits(options.retries, *rates, self._on_busy, self._on_timeout, self._on_test)
        return Client(provider, limits, self._stopping)

    def _on_busy(self) -> None:
        self._slots.slow_down()

    def _on_timeout(self, prompt_tokens: int) -> None:
        self._slots.slow_down()  # a server that takes one request at a time keeps the rest waiting
        self.budget.write_off(prompt_tokens)

    def _on_test(self, reply: Reply) -> None:
        self.budget.pay(reply)

    def _kept(self, key: str, request: Request, *, anew: bool) -> Exchange | None:
        if exchange := as_exchange(self.log.get(key)):
            return exchange if not anew or (self.log.is_new(key) and not exchange.reused) else None
        if anew or key in self._in_flight or not (shared := self._from_cache(key, request)):
            return None
        if not self.options.dry_run:
            self.admit(key, shared)
        return shared

    def _from_cache(self, key: str, request: Request) -> Exchange | None:
        """The cache holds no prompts, so what was sent is worded again."""
        shared = self._cache.get(self._shared_key(key)) if self._weights else None
        if not (record := shared or self._cache.get(self._rescue_key(key))):
            return None
        try:
            sent = self.client.provider.body(
                request, frozenset(map(Rewording, record["rewordings"]))
            )
            return as_exchange({**record, "sent": sent, "reused": True})
        except (KeyError, TypeError, ValueError):  # damaged, or from a later version
            return None

    async def _fetch(self, key: str, request: Request, name: str) -> Exchange:
        async with self._slots.taken():
            with self._stopping_on_error():  # before the slot passes to the next request
                async with self.budget.room_for(request):
                    exchange = await self.client.complete(request, name)
                    self.budget.pay(exchange.reply)
                self._save(key, exchange)
            self._slots.speed_up()
        await self.log.on_disk()
        del self._in_flight[key]
        return exchange

    def _save(self, key: str, exchange: Exchange) -> None:
        self.calls += 1
        reply, record = exchange.reply, {**as_record(exchange), "sent": None}
        try:
            self.admit(key, exchange)
        except OSError:  # the cache may be on a disk that still has room
            self._cache.add(self._rescue_key(key), record)
            raise
        # Another run may fare better than a failure.
        is_shared = self._weights in (reply.weights, _SITTING.get()) or not reply.weights
        if self._weights and is_shared and reply.outcome is Outcome.OK:
            self._cache.add(self._shared_key(key), record)

    def _rescue_key(self, key: str) -> str:
        """For a reply that the log had no room for. Only this folder looks for it."""
        return shared_key(key, (self._place,))

    def _shared_key(self, key: str) -> str:
        return shared_key(key, (*self.spec.servers, f"weights {self._weights}"))

    @contextmanager
    def _stopping_on_error(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not self._stopping.is_set():  # later errors only follow from the first
                self.failure = error
            self._stopping.set()
            raise


def summarise(accounts: Accounts, session: Session | None) -> RunSummary:
    usage = tuple(accounts[account] for account in sorted(accounts))
    tokens = {
        "input": sum(account.input_tokens for account in usage),
        "output": sum(account.output_tokens for account in usage),
    }
    if session is None:
        return RunSummary(finished=True, calls=0, cached=0, tokens=tokens, cost=0.0)
    return RunSummary(
        finished=True,
        calls=session.calls,
        cached=max(0, sum(account.calls for account in usage) - session.calls),
        tokens=tokens,
        cost=round(session.budget.paid, 9) if session.price else None,
        usage=usage,
        rewordings=tuple(sorted(session.rewordings)),
        answered_by=session.client.provider.author() or author_name(session.authorship) or None,
        first_reply_at=session.authorship.first_at or None,
        last_reply_at=session.authorship.last_at or None,
    )
