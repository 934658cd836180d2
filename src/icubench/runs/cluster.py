"""Spreading work over an existing Ray cluster.

Jobs run on the workers, and their model calls come back to this machine. So there is still one
log, one budget and one data policy, no key leaves this machine, and a dead worker loses no reply.
"""

import asyncio
import itertools
import logging
import os
import socket
import sys
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, TypeVar
from urllib.parse import urlsplit

from icubench.core.errors import InputError, StoppedError, missing_extra
from icubench.core.manifest import Access
from icubench.core.progress import note, progress
from icubench.models.policy import Policy, host_of, is_loopback
from icubench.runs.asking import JobModel
from icubench.runs.job import Job, Records
from icubench.runs.relay import Call, Worker
from icubench.runs.schedule import first_error, for_each

T = TypeVar("T")
R = TypeVar("R")

_MOST_WORKERS_LOST = 4  # by one piece of work, which may be what kills them
_SECONDS_TO_CONNECT = 5


@dataclass
class _Place:
    """One processor of one node. Its actor starts when work first needs it."""

    node: str
    actor: Any = None
    load: int = 0


class Cluster:
    """Only the nodes that were there at the start, and passed the data policy, are ever used."""

    def __init__(self, policy: Policy, most_workers: int | None) -> None:
        nodes = _live_nodes()
        for node in nodes:
            policy.check(node["NodeManagerAddress"])
        turns = sorted(
            (turn, node["NodeID"])
            for node in nodes
            for turn in range(int(node["Resources"].get("CPU", 0)))
        )
        self._places = [_Place(node) for _, node in turns[:most_workers]]
        self._tickets = itertools.count()
        self.size = max(1, len(self._places))

    async def run(self, job: Job, model: JobModel) -> Records:
        async def follow(actor: Any) -> Records:
            async def answer(call: Call) -> None:
                result = await getattr(model, call.method)(**call.arguments)
                await actor.deliver.remote(ticket, call.number, result)

            model.accounts.clear()  # of an attempt that was lost
            await actor.start.remote(ticket := next(self._tickets), job, model.repeat)
            async with asyncio.TaskGroup() as calls:
                while isinstance(message := await actor.next.remote(ticket), Call):
                    calls.create_task(answer(message))
            return dict(message)

        return await self.on_a_worker(follow)

    async def on_a_worker(self, do: Callable[[Any], Awaitable[R]]) -> R:
        from ray.exceptions import RayError, RayTaskError

        for _ in range(_MOST_WORKERS_LOST):
            place = self._least_busy()
            actor = place.actor
            place.load += 1
            try:
                return await do(actor)
            except Exception as errors:
                error = first_error(errors)
                if isinstance(error, RayTaskError):
                    raise _as_raised_here(error.cause) from error
                if not isinstance(error, RayError):
                    raise
                if place.actor is actor:
                    note("A Ray worker was lost. Its work starts again on the saved replies.")
                    place.actor = None
            finally:
                place.load -= 1
        raise StoppedError(f"Ray workers keep failing: {error}")

    def _least_busy(self) -> _Place:
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        if any(place.actor is None for place in self._places):
            alive = {node["NodeID"] for node in _live_nodes()}
            self._places = [place for place in self._places if place.node in alive]
        if not self._places:
            raise StoppedError("The Ray cluster has no live node with a processor. Add one.")
        place = min(self._places, key=lambda place: place.load)
        if place.actor is None:
            here = NodeAffinitySchedulingStrategy(place.node, soft=False)
            # It claims no processor, or it would wait for ever behind a model server's claims.
            actor: Any = ray.remote(Worker)
            place.actor = actor.options(num_cpus=0, scheduling_strategy=here).remote()
        return place


def check_address(address: str, policy: Policy) -> None:
    """All that can be known without connecting."""
    policy.check(address)
    if not _port(address):
        raise InputError(f"--ray is '{address}'. Write the cluster's address as HOST:PORT.")
    if not find_spec("ray"):
        raise missing_extra("ray", "--ray")


@contextmanager
def joined(address: str, policy: Policy, most_workers: int | None = None) -> Iterator[Cluster]:
    check_address(address, policy)
    _knock(address)
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if is_loopback(host_of(address)):
        # Otherwise Ray swaps a loopback address for the one that routes to a public DNS server.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    import ray

    if ray.is_initialized():
        raise InputError("This process has already joined a Ray cluster. Call ray.shutdown().")
    with redirect_stdout(sys.stderr):  # Ray prints there when a node dies
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, RuntimeError, ValueError) as error:
            raise StoppedError(f"Cannot join the Ray cluster at {address}: {error}") from error
        try:
            yield Cluster(policy, most_workers)
        finally:
            ray.shutdown()


def spread(
    function: Callable[[T], R],
    items: Sequence[T],
    *,
    address: str,
    access: Access,
    allow_remote: str | None = None,
) -> list[R]:
    """`map` on a cluster. Bind shared data to `function`: it goes to each node only once."""
    results: dict[int, R] = {}

    async def apply(number: int) -> None:
        item = items[number]
        results[number] = await cluster.on_a_worker(lambda actor: actor.apply.remote(shared, item))
        advance(1)

    with (
        joined(address, Policy(access, allow_remote)) as cluster,
        progress(f"Working on {address}", len(items)) as advance,
    ):
        import ray

        shared = ray.put(function)
        for_each(range(len(items)), apply, cluster.size, session=None)
    return [results[number] for number in range(len(items))]


def _live_nodes() -> list[Any]:
    import ray

    return [node for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]


def _port(address: str) -> int:
    try:
        return urlsplit(address if "://" in address else f"//{address}").port or 0
    except ValueError:
        return 0


def _knock(address: str) -> None:
    """Ray itself tries a dead address for many minutes."""
    try:
        socket.create_connection((host_of(address), _port(address)), _SECONDS_TO_CONNECT).close()
    except OSError as error:
        raise StoppedError(f"Cannot reach Ray at {address} ({error}). Check --ray.") from error


def _as_raised_here(error: BaseException) -> BaseException:
    if isinstance(error, InputError | StoppedError):
        return error
    return StoppedError(
        f"A Ray worker failed ({type(error).__name__}: {error}). "
        "Check that every node has this version of icubench, and any module of your own."
    )
