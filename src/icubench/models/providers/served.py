"""What the providers behind HTTP share: keys, a guarded connection, and the reading of errors."""

import json
import os
from abc import abstractmethod
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from icubench.core.errors import InputError, missing_extra
from icubench.models.exchange import Json
from icubench.models.faults import FaultError, Kind, classify
from icubench.models.policy import Policy, host_of, is_loopback
from icubench.models.providers.base import Provider

if TYPE_CHECKING:
    import httpx2

Post = Callable[[Json], Awaitable[str]]
NO_KEY = "no-key-was-given"  # given to an SDK in place of none, lest it go looking for one
_SHORTEST_SECRET = 8
_SECONDS_TO_CONNECT = 10


class Served(Provider):
    key_variables: tuple[str, ...]
    hosted_at: str  # the end of the host names that always want a key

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

    def prepare(self) -> None:
        try:
            _ = self._posts
        except ImportError as error:
            raise missing_extra(self.spec.provider, str(self.spec)) from error

    async def post(self, server: str, body: Json) -> Any:
        try:
            text = self._redacted(await self._posts[server](body))
            received = json.loads(text)
        except Exception as error:
            if fault := self._fault_behind(error):
                raise fault from None
            raise
        if isinstance(received, dict) and (problem := received.get("error")):  # gateways send 200
            code = problem.get("code") if isinstance(problem, dict) else None
            raise classify(code if isinstance(code, int) else 500, {}, text)
        return received

    async def close(self) -> None:
        for http in self.__dict__.get("_connections", {}).values():
            await http.aclose()

    @cached_property
    def _connections(self) -> dict[str, "httpx2.AsyncClient"]:
        return {server: guarded(server, self.policy, self.timeout) for server in self.spec.servers}

    @cached_property
    def _posts(self) -> dict[str, Post]:
        return {server: self.connect(server, http) for server, http in self._connections.items()}

    @cached_property
    def _keys(self) -> list[str]:
        return [os.environ.get(name, "").strip() for name in self.key_variables]

    def _redacted(self, text: str) -> str:
        """Servers echo keys in their errors, and those are shown and saved."""
        for key in self._keys:
            if len(key) >= _SHORTEST_SECRET:
                text = text.replace(key, "[key]")
        return text

    def _fault_behind(self, error: BaseException | None) -> FaultError | None:
        """Each SDK has its own errors, but all wrap the same HTTP library's."""
        import httpx2

        while error is not None:
            if isinstance(error, FaultError):
                return error
            if isinstance(response := getattr(error, "response", None), httpx2.Response):
                text = self._redacted(response.text)
                return classify(response.status_code, response.headers, text)
            if isinstance(error, httpx2.RequestError | json.JSONDecodeError):
                absent = httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError
                kind = Kind.UNREACHABLE if isinstance(error, absent) else Kind.BROKEN
                said = self._redacted(str(error)) or "no answer in time"
                return FaultError(kind, f"{type(error).__name__}: {said}")
            error = error.__cause__
        return None


def guarded(server: str, policy: Policy, timeout: float) -> "httpx2.AsyncClient":
    """A connection to `server` that no redirect, proxy variable or SDK default can lead astray."""
    import httpx2

    policy.check(server)
    host = httpx2.URL(server).host

    async def keep_to_server(request: httpx2.Request) -> None:
        if request.url.host != host:
            raise FaultError(Kind.FATAL, f"A request was addressed to {request.url.host} instead.")

    return httpx2.AsyncClient(
        trust_env=False,
        proxy=proxy_for(server, policy),
        verify=httpx2.create_ssl_context(),  # still honours SSL_CERT_FILE
        follow_redirects=False,
        event_hooks={"request": [keep_to_server]},
        timeout=httpx2.Timeout(timeout, connect=_SECONDS_TO_CONNECT),
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
    )


def proxy_for(server: str, policy: Policy) -> str | None:
    """A proxy is one more host that gets the data, so it needs the same permission."""
    from urllib.request import getproxies, proxy_bypass

    proxies, host = getproxies(), host_of(server)
    proxy = proxies.get(server.partition(":")[0].lower()) or proxies.get("all")
    if not proxy or is_loopback(host) or proxy_bypass(host):
        return None
    if not policy.names(proxy):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
