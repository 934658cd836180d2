"""The part of a run that lives on a Ray worker: jobs, and a model that passes their calls home."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

from icubench.models.interface import Answer, Prompt, ReplyT, Vectors
from icubench.runs.job import Job, Records


@dataclass(frozen=True)
class Call:
    """A call of a `Model` method, for the machine that started the run to make."""

    number: int
    method: str
    arguments: dict[str, Any]


class Relay:
    def __init__(self, job: Job, repeat: int) -> None:
        self.calls: asyncio.Queue[Call | None] = asyncio.Queue()
        self.results: list[asyncio.Future[Any]] = []
        self.job = asyncio.create_task(job.run(self, repeat))
        self.job.add_done_callback(lambda _: self.calls.put_nowait(None))

    async def ask(self, prompt: Prompt, reply: type[ReplyT], *, purpose: str) -> Answer[ReplyT]:
        answer = await self._call("ask", prompt=prompt, reply=reply, purpose=purpose)
        return cast(Answer[ReplyT], answer)

    async def embed(self, texts: Sequence[str]) -> Vectors:
        return cast(Vectors, await self._call("embed", texts=list(texts)))

    def _call(self, method: str, **arguments: Any) -> asyncio.Future[Any]:
        self.calls.put_nowait(Call(len(self.results), method, arguments))
        self.results.append(asyncio.get_running_loop().create_future())
        return self.results[-1]


class Worker:
    """A Ray actor. It holds nothing that cannot be made again from the run's log."""

    def __init__(self) -> None:
        self._relays: dict[int, Relay] = {}

    async def start(self, ticket: int, job: Job, repeat: int) -> None:
        self._relays[ticket] = Relay(job, repeat)

    async def next(self, ticket: int) -> Call | Records:
        return await self._relays[ticket].calls.get() or self._relays.pop(ticket).job.result()

    async def deliver(self, ticket: int, number: int, result: object) -> None:
        relay = self._relays.get(ticket)
        if relay and not relay.results[number].cancelled():
            relay.results[number].set_result(result)

    async def apply(self, function: Callable[[Any], object], item: object) -> object:
        return function(item)
