"""Deciding when a request may go, and to which replica."""

import asyncio
import hashlib
import time
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from icubench.core.progress import note
from icubench.models.faults import FaultError, Kind

_SECONDS_OUT_OF_USE = 120
_FAULTS_OF_THE_DEAD = 5


class Slots:
    """Limits the requests in flight: to fewer when a server is busy, then slowly to more."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._limit = float(most)
        self._taken = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    @asynccontextmanager
    async def taken(self) -> AsyncIterator[None]:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        self._admit()
        try:
            await turn
            yield
        finally:
            if not turn.cancelled():
                self._taken -= 1
                self._admit()

    def slow_down(self) -> None:
        self._limit = max(1.0, self._limit * 0.7)

    def speed_up(self) -> None:
        self._limit = min(self._most, self._limit + 1 / self._limit)

    def _admit(self) -> None:
        while self._waiting and self._taken < int(self._limit):
            if not (turn := self._waiting.popleft()).cancelled():
                self._taken += 1
                turn.set_result(None)


class Rate:
    """Spreads an amount evenly over each minute, since providers also limit bursts."""

    def __init__(self, per_minute: float | None) -> None:
        self._seconds_each = 60 / per_minute if per_minute else 0.0
        self._free_at = 0.0
        self.is_limited = bool(per_minute)

    def book(self, amount: float) -> float:
        """Book `amount`, and return the seconds to wait before using it."""
        now = time.monotonic()
        start = max(now, self._free_at)
        self._free_at = start + amount * self._seconds_each
        return start - now

    def correct(self, amount: float) -> None:
        """Book the difference between what was used and what was booked."""
        self._free_at += amount * self._seconds_each


class Replicas:
    """A stay keeps to one server. When a server is dropped, only its own stays move."""

    def __init__(self, servers: Sequence[str]) -> None:
        self._back_at = dict.fromkeys(servers, 0.0)
        self._faults_in_a_row = dict.fromkeys(servers, 0)

    def __len__(self) -> int:
        return len(self._back_at)

    @property
    def live(self) -> list[str]:
        now = time.monotonic()
        return [server for server, back_at in self._back_at.items() if back_at <= now]

    def choose(self, name: str) -> str:
        return max(
            self.live, key=lambda server: hashlib.sha256(f"{server} {name}".encode()).digest()
        )

    def answered(self, server: str) -> None:
        self._faults_in_a_row[server] = 0

    def failed(self, server: str, fault: FaultError) -> bool:
        """Whether the server is out of use after this fault. The last one never is."""
        self._faults_in_a_row[server] += 1
        dead = (
            fault.kind is Kind.UNREACHABLE or self._faults_in_a_row[server] >= _FAULTS_OF_THE_DEAD
        )
        if dead and server in self.live and len(self.live) > 1:
            note(f"{server} is out of use for now, and other replicas take its work: {fault}")
            self._back_at[server] = time.monotonic() + _SECONDS_OUT_OF_USE
        return server not in self.live
