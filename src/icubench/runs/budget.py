"""Counting what a folder has cost, and stopping before it costs more than the user allowed."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from icubench.core.errors import StoppedError
from icubench.models.exchange import Reply, Request
from icubench.models.interface import Outcome
from icubench.models.prices import Price


class Budget:
    """Calls overlap only while the limit would hold even if each used all its output tokens.

    Nearer the limit they go one by one, for as long as a reply like the longest so far would fit.
    """

    def __init__(self, limit: float | None, price: Price | None, max_tokens: int) -> None:
        self._limit, self._price, self._max_tokens = limit, price, max_tokens
        self.paid = 0.0
        self._longest_reply = 0
        self._held: list[float] = []
        self._released = asyncio.Event()

    def pay(self, reply: Reply) -> None:
        self.paid += self._price(reply) if self._price else 0
        self._longest_reply = max(self._longest_reply, reply.output_tokens)

    @asynccontextmanager
    async def room_for(self, request: Request) -> AsyncIterator[None]:
        if self._limit is None:
            yield
            return
        most = self._cost(request, self._max_tokens)
        while self._held and self.paid + sum(self._held) + most > self._limit:
            self._released.clear()
            await self._released.wait()
        if self.paid + self._cost(request, self._longest_reply) > self._limit:
            raise StoppedError(
                f"The budget of ${self._limit:g} leaves no room for another call "
                f"(${self.paid:.4f} is spent). Raise --budget."
            )
        self._held.append(most)
        try:
            yield
        finally:
            self._held.remove(most)
            self._released.set()

    def _cost(self, request: Request, output_tokens: int) -> float:
        reply = Reply(
            Outcome.OK, input_tokens=request.estimated_tokens, output_tokens=output_tokens
        )
        return self._price(reply) if self._price else 0
