"""What the providers behind HTTP share: their keys, and a guarded connection to each server."""

import json
import os
from abc import abstractmethod
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from icubench.core.errors import InputError
from icubench.models.exchange import Json
from icubench.models.faults import FaultError
from icubench.models.policy import host_of
from icubench.models.providers.base import Provider, require_extra

if TYPE_CHECKING:
    import httpx2

Post = Callable[[Json], Awaitable[str]]
NO_KEY = "no-key-was-given"  # given to an SDK in place of none, lest it go looking for one


class HttpProvider(Provider):
    key_variables: tuple[str, ...]
    hosted_at: str  # the end of the host names that always want a key
    extra_module: str | None = None  # the SDK, if the extra named after the provider brings it

    @abstractmethod
    def connect(self, server: str, http: "httpx2.AsyncClient") -> Post:
        """Set up the provider's SDK on `http`, with its own retries off."""

    def key(self, server: str) -> str:
        if key := next(filter(None, self._keys), None):
            if not (key.isascii() and key.isprintable()):
                raise InputError(f"{self.key_variables[0]} holds odd characters. Copy it again.")
            return key
        if host_of(server).endswith(self.hosted_at):
            raise InputError(f"{self.spec} needs a key. Set {' or '.join(self.key_variables)}.")
        return NO_KEY

    def check(self) -> None:
        if self.extra_module:
            require_extra(self.spec, self.extra_module)
        if self.needs_key:
            for server in self.spec.servers:
                self.key(server)

    @property
    def needs_key(self) -> bool:
        return True

    def prepare(self) -> None:
        _ = self._posts

    async def post(self, server: str, body: Json) -> Any:
        try:
            return json.loads(await self._posts[server](body))
        except Exception as error:
            if isinstance(error.__cause__, FaultError):  # an SDK wrapped the transport's
                raise error.__cause__ from None
            raise

    async def close(self) -> None:
        for http in self.__dict__.get("_connections", {}).values():
            await http.aclose()

    @cached_property
    def _connections(self) -> dict[str, "httpx2.AsyncClient"]:
        import httpx2

        from icubench.models.providers.transport import Transport

        return {
            server: httpx2.AsyncClient(
                transport=Transport(server, self.policy, self.timeout, self._keys),
                trust_env=False,
            )
            for server in self.spec.servers
        }

    @cached_property
    def _posts(self) -> dict[str, Post]:
        self.check()
        return {server: self.connect(server, http) for server, http in self._connections.items()}

    @cached_property
    def _keys(self) -> list[str]:
        return [os.environ.get(name, "").strip() for name in self.key_variables]
