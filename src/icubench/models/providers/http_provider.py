"""What the providers behind HTTP share: their keys, and a guarded connection to each server."""

import asyncio
import json
import os
import re
from abc import abstractmethod
from collections.abc import Awaitable, Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from icubench.core.errors import InputError
from icubench.core.manifest import Access
from icubench.models.exchange import Json
from icubench.models.faults import FaultError, Kind
from icubench.models.policy import host_of, is_loopback
from icubench.models.providers.base import Provider, require_extra
from icubench.models.servers import ServerFacts, facts_once_loaded, server_facts
from icubench.models.spec import usual_address

if TYPE_CHECKING:
    import httpx2

Post = Callable[[Json], Awaitable[str]]
NO_KEY = "no-key-was-given"  # given to an SDK in place of none, lest it go looking for one
_SECONDS_TO_TELL = 10


class HttpProvider(Provider):
    key_variables: tuple[str, ...]
    own_domains: tuple[str, ...]  # of the provider's own service, which always wants a key
    extra_module: str | None = None  # the SDK, if the extra named after the provider brings it

    @abstractmethod
    def connect(self, server: str, http: "httpx2.AsyncClient") -> Post:
        """Set up the provider's SDK on `http`, with its own retries off."""

    def is_hosted(self, server: str) -> bool:
        return f".{host_of(server)}".endswith(tuple(f".{domain}" for domain in self.own_domains))

    def gets_own_key(self, server: str) -> bool:
        """A provider's key goes to it, to the address in its variable, and to loopback."""
        usual = (usual_address(self.spec.provider) or "").split(",")
        is_usual = _origin(server) in map(_origin, usual)
        is_trusted = self.is_hosted(server) or is_usual or is_loopback(host_of(server))
        return is_trusted and not self.spec.key_variable

    def key(self, server: str) -> str:
        variables = self.key_variables if self.gets_own_key(server) else ()
        if named := self.spec.key_variable:
            if not os.environ.get(named, "").strip():  # not echoed, as it may be the key itself
                raise InputError(
                    "The variable that --api-key-env names is not set. Put the key in an "
                    "environment variable, and give that variable's name."
                )
            variables = (named,)
        for variable in variables:
            if key := os.environ.get(variable, "").strip():
                if not (key.isascii() and key.isprintable()):
                    raise InputError(f"{variable} holds odd characters. Copy it again.")
                return key
        if self.is_hosted(server):
            raise InputError(
                f"{self.spec} at {host_of(server)} needs a key. Set "
                f"{' or '.join(self.key_variables)}, or give --base-url for a server of your own."
            )
        return NO_KEY

    def key_advice(self) -> str:
        if self.spec.key_variable or all(map(self.gets_own_key, self.spec.servers)):
            return ""
        return (
            f"{self.key_variables[0]} is not sent to this host. Put its key in a variable, and "
            "name that with --api-key-env."
        )

    def known_weights(self) -> str:
        """A provider never changes a model whose name ends in a date. An alias moves on."""
        is_dated = re.search(r"[-@]20\d\d-?\d\d-?\d\d$", self.spec.name)
        is_hosted = all(map(self.is_hosted, self.spec.servers))
        return f"{self.spec}" if is_dated and is_hosted else ""

    async def facts(self, server: str, earlier: ServerFacts | None = None) -> ServerFacts:
        if self.is_hosted(server):
            return ServerFacts()
        ask = partial(self._ask_about_itself, server)
        if earlier:
            return await facts_once_loaded(ask, self.spec.name, earlier)
        self.policy.check_model(self.spec)
        is_restricted = self.policy.access is Access.RESTRICTED
        facts = await server_facts(ask, self.spec.name, must_stay_here=is_restricted)
        if facts.passes_on_to:
            self.policy.check_passed_on(self.spec, facts.passes_on_to)
        return facts

    async def model_names(self, server: str) -> list[str]:
        if self.is_hosted(server):
            return []
        rows = (await self._ask_about_itself(server, "/v1/models", None)).get("data")
        listed = rows if isinstance(rows, list) else []
        return [str(row["id"]) for row in listed if isinstance(row, dict) and "id" in row]

    async def _ask_about_itself(self, server: str, path: str, body: Json | None) -> Json:
        asking = self._connections[server].request(
            "POST" if body else "GET",
            server.removesuffix("/v1") + path,
            json=body,
            headers={"authorization": f"Bearer {self.key(server)}"},
        )
        try:
            return dict((await asyncio.wait_for(asking, _SECONDS_TO_TELL)).json())
        except TimeoutError:
            if body:  # unanswered, it could hide a model that runs elsewhere
                raise FaultError(Kind.TIMED_OUT, f"No answer to {path}.") from None
        except FaultError as fault:
            if fault.kind is Kind.UNREACHABLE or (body and fault.kind is Kind.BUSY):
                raise
        return {}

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
                transport=Transport(
                    server,
                    self.policy,
                    self.timeout,
                    self._keys,
                    only_key=None if self.gets_own_key(server) else self.key(server),
                ),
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
        variables = filter(None, (*self.key_variables, self.spec.key_variable))
        return [os.environ.get(name, "").strip() for name in variables]


def _origin(address: str) -> list[str]:
    return address.strip().lower().split("/")[:3]
