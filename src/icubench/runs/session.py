"""Finding the reply to a request: in the folder's log, in the shared cache, or from the model."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from icubench.core.errors import InputError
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
from icubench.runs.budget import Budget
from icubench.runs.embeddings import Embeddings, endpoint_of
from icubench.runs.keys import model_key, request_key, shared_key
from icubench.runs.log import Cache, Log, as_exchange, as_record, paid_replies
from icubench.runs.options import RunOptions, reply_settings
from icubench.runs.summary import Accounts, RunSummary

StandIn = Callable[[str, Request], Reply]
"""Given a request's key, answers in the model's place. With one, no prompt is sent."""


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
        self.calls = self.reused = 0
        self.failure: Exception | None = None  # what first stopped a call, whoever caught it
        self.rewordings: set[str] = set()
        self._has_replayed = False
        self._stopping = asyncio.Event()
        self._in_flight: dict[str, asyncio.Task[Exchange]] = {}
        self._model_key = model_key(spec, reply_settings(options))
        self.client = self._client(spec)
        self._slots = Slots(1 if self.client.provider.one_at_a_time else options.concurrency)

        self.log = Log(log)
        self._cache = Cache("replies", enabled=not (options.no_cache or spec.may_change))
        self.budget = Budget(options.budget, self.price, options.max_tokens)
        for reply in paid_replies(self.log):
            self.budget.pay(reply)

        self._embeddings = None
        if retriever:
            endpoint = endpoint_of(retriever, spec)
            shared = Cache("embeddings", enabled=not options.no_cache)
            client = self._client(endpoint) if endpoint else None
            self._embeddings = Embeddings(retriever, client, log.parent, shared)
            if not options.dry_run:  # now, so that a missing encoder shows before anything is paid
                self._embeddings.prepare()

    def key(self, request: Request, repeat: int) -> str:
        return request_key(self._model_key, request, repeat)

    async def reply(self, key: str, request: Request, name: str, *, anew: bool) -> Reply:
        """With `anew`, only a reply that this command fetched will do."""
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
        if self._embeddings is None:
            raise InputError("This work needs an embedding model. Name one with --retriever.")
        with self._stopping_on_error():
            return await self._embeddings.embed(texts, offline=self.options.dry_run)

    def cautions(self) -> Iterator[str]:
        """A name does not show that the model behind it has changed, so the user is told."""
        if self.reused:
            yield (
                f"Earlier runs of {self.spec} at this address gave {self.reused:,} of the replies. "
                "If it now serves other weights under that name, start a new run with --no-cache."
            )
        if self.spec.may_change and self._has_replayed:
            yield (
                f"Replies that {self.spec} gave earlier were read from {self.log.path}. "
                "If you have changed it since, use a new folder."
            )

    async def close(self) -> None:
        """No new call starts. Those on the wire are saved, unless this wait is cancelled too."""
        self._stopping.set()
        try:
            if count := self.client.on_the_wire:
                note(f"Stopping. Saving the replies on their way ({count}); Ctrl-C drops them.")
            await asyncio.gather(*self._in_flight.values(), return_exceptions=True)
        finally:
            await self.client.provider.close()
            if self._embeddings and self._embeddings.client:
                await self._embeddings.client.provider.close()

    def _client(self, spec: ModelSpec) -> Client:
        options = self.options
        rates = Rate(options.requests_per_minute), Rate(options.tokens_per_minute)
        provider = provider_for(spec, reply_settings(options), self._policy, options.timeout)
        limits = Limits(options.retries, *rates, self._on_busy, self._on_timeout)
        return Client(provider, limits, self._stopping)

    def _on_busy(self) -> None:
        self._slots.slow_down()

    def _on_timeout(self, prompt_tokens: int) -> None:
        self._slots.slow_down()  # a server that takes one request at a time keeps the rest waiting
        self.budget.write_off(prompt_tokens)

    def _kept(self, key: str, request: Request, *, anew: bool) -> Exchange | None:
        if exchange := as_exchange(self.log.get(key)):
            self._has_replayed |= not self.log.is_new(key)
            return exchange if not anew or (self.log.is_new(key) and not exchange.reused) else None
        if anew or key in self._in_flight or not (shared := self._from_cache(key, request)):
            return None
        self.reused += 1
        if not self.options.dry_run:
            self.log.add(key, as_record(shared))
        return shared

    def _from_cache(self, key: str, request: Request) -> Exchange | None:
        """The cache holds no prompts, so what was sent is worded again."""
        if not (record := self._cache.get(shared_key(key, self.spec.servers))):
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
        record = as_record(exchange)
        try:
            self.log.add(key, record)
        finally:  # the cache may be on a disk that still has room
            if exchange.reply.outcome is Outcome.OK:  # another run may fare better than a failure
                self._cache.add(shared_key(key, self.spec.servers), {**record, "sent": None})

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
        notes=tuple(session.cautions()),
    )
