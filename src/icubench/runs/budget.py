"""Counting what a folder has cost, and stopping before it costs more than the user allowed."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from icubench.core.errors import StoppedError
from icubench.models.exchange import Reply, Request
from icubench.models.interface import Outcome
from icubench.models.prices import Price


class Budget:
    """Calls overlap only while the limit would hold even if each used all its output tokens.

    Nearer the limit they go one by one, for as long as a reply like the longest so far would fit.
    """

    def __init__(
        self, limit: float | None, price: Price | None, max_tokens: int, writes_cache: bool
    ) -> None:
        self._limit, self._price, self._max_tokens = limit, price, max_tokens
        self._writes_cache = writes_cache
        self.paid = 0.0
        self.paid_elsewhere = 0.0  # by another model under the same limit
        self._written_off = 0.0
        self._longest_reply = 0
        self._held: list[float] = []
        self._released = asyncio.Event()

    def pay(self, reply: Reply) -> None:
        self.paid += self._price(reply) if self._price else 0
        self._longest_reply = max(self._longest_reply, reply.output_tokens)
        self._writes_cache |= reply.cache_write_tokens > 0

    def write_off(self, prompt_tokens: int) -> None:
        """A reply that came too late may be billed in full. Stops the run if no retry fits."""
        self._written_off += self._cost(prompt_tokens, self._max_tokens)
        self._require_room(self._cost(prompt_tokens, self._max_tokens))

    @asynccontextmanager
    async def room_for(self, request: Request) -> AsyncIterator[None]:
        if self._limit is None:
            yield
            return
        prompt_tokens = request.estimated_tokens
        most = self._cost(prompt_tokens, self._max_tokens)
        while self._held and not self._fits(sum(self._held) + most):
            self._released.clear()
            await self._released.wait()
        self._require_room(self._cost(prompt_tokens, self._longest_reply))
        self._held.append(most)
        try:
            yield
        finally:
            self._held.remove(most)
            self._released.set()

    def reserve(self, prompt_tokens: int, *, anyway: bool = False) -> bool:
        """Take room for the worst case of a request that cannot be called back, if it fits."""
        most = self._cost(prompt_tokens, self._max_tokens)
        if is_reserved := anyway or self._fits(most):
            self._written_off += most
        return is_reserved

    def _fits(self, cost: float) -> bool:
        return self._limit is None or self._spent + self._written_off + cost <= self._limit

    @property
    def _spent(self) -> float:
        return self.paid + self.paid_elsewhere

    def _require_room(self, cost: float) -> None:
        if not self._fits(cost):
            lost = f", and up to ${self._written_off:.4f} on replies that missed --timeout"
            raise StoppedError(
                f"The budget of ${self._limit:g} leaves no room for another call "
                f"(${self._spent:.4f} is spent{lost if self._written_off else ''}). Raise --budget."
            )

    def _cost(self, input_tokens: int, output_tokens: int) -> float:
        """At worst, all of a prompt is written to the provider's cache."""
        reply = Reply(Outcome.OK, input_tokens=input_tokens, output_tokens=output_tokens)
        if self._writes_cache:
            reply = replace(reply, cache_write_tokens=input_tokens)
        return self._price(reply) if self._price else 0
