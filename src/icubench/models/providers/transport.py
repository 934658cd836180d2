"""The one way out for every SDK: to one server, with no redirects and no unnamed proxy.

It is built on aiohttp, which takes far less CPU a call than the SDKs' own connection pool.
"""

import json
import re
import socket
from collections.abc import Mapping, Sequence
from functools import cached_property
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx2

from icubench.core.progress import note
from icubench.models.faults import FaultError, Kind, classify
from icubench.models.policy import Policy, host_of, is_loopback

_SECONDS_TO_CONNECT = 10
_SECONDS_IDLE = 4  # vLLM's and llama.cpp's servers close an idle connection after five
_NEVER_CONNECTED = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)
_SET_BY_AIOHTTP = ("accept-encoding", "content-length", "host", "connection")
_COMPLAINT = re.compile("err|detail$|message|msg|reason", re.IGNORECASE)
_CONTENTS = {"choices", "content", "candidates", "data"}
_CREDENTIAL = re.compile("authorization|key|token|organization|project")
_SECONDS_BETWEEN_SIGNS_OF_LIFE = 30
_SHORTEST_SECRET = 8
# A placeholder key such as "anything" is also a word, which must stay in a model's answer.
_SHORTEST_SECRET_IN_AN_ANSWER = 20


class Transport(httpx2.AsyncBaseTransport):
    """Anything but a successful reply is a `FaultError`, so no SDK gets to act on it."""

    def __init__(
        self,
        server: str,
        policy: Policy,
        timeout: float,
        keys: Sequence[str],
        only_key: str | None = None,
    ) -> None:
        """With `only_key`, no other credential leaves, whatever an SDK found in its variables."""
        policy.check(server)
        self._url, self._proxy = httpx2.URL(server), proxy_for(server, policy)
        self._timeout, self._keys, self._only_key = timeout, keys, only_key
        self._proven_paths: set[str] = set()

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if request.url.host != self._url.host:
            raise FaultError(Kind.FATAL, f"A request was addressed to {request.url.host} instead.")
        try:
            status, headers, content = await self.send(request)
        except (aiohttp.ClientError, TimeoutError) as error:
            raise FaultError(_kind(error), self._in_words(error)) from None
        text = content.decode(errors="replace")
        if status != 200 or not _is_an_answer(text):
            sent = request.content.decode(errors="replace")
            is_proven = request.url.path in self._proven_paths
            raise classify(status, headers, self._redacted(text), sent, is_proven=is_proven)
        self._proven_paths.add(request.url.path)
        text = self._redacted(text, _SHORTEST_SECRET_IN_AN_ANSWER)
        return httpx2.Response(200, headers={"content-type": "application/json"}, text=text)

    async def send(self, request: httpx2.Request) -> tuple[int, Mapping[str, str], bytes]:
        headers = {
            name: value for name, value in request.headers.items() if self._lets_out(name, value)
        }
        async with self._session.request(
            request.method,
            str(request.url),
            headers=headers,
            data=request.content,
            allow_redirects=False,
            proxy=self._proxy,
        ) as response:
            return response.status, response.headers, await response.read()

    async def aclose(self) -> None:
        if session := self.__dict__.get("_session"):
            await session.close()

    def _lets_out(self, header: str, value: str) -> bool:
        if self._only_key is not None and _CREDENTIAL.search(header):
            return value in (self._only_key, f"Bearer {self._only_key}")
        return header not in _SET_BY_AIOHTTP

    def _in_words(self, error: Exception) -> str:
        if isinstance(getattr(error, "os_error", None), ConnectionRefusedError):
            return "connection refused" + (" by the proxy" if self._proxy else "")
        if self._proxy:  # the error's text holds the proxy's address, and so perhaps a password
            return type(error).__name__
        return self._redacted(str(error)) or "no reply within --timeout"

    def _redacted(self, text: str, shortest: int = _SHORTEST_SECRET) -> str:
        """Servers echo keys, and what they say is shown and saved."""
        for key in self._keys:
            if len(key) >= shortest:
                text = text.replace(key, "[key]")
        return text

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        certificates = self._url.scheme == "http" or httpx2.create_ssl_context()
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=0,
                keepalive_timeout=_SECONDS_IDLE,
                ssl=certificates,
                socket_factory=_kept_alive,
            ),
            timeout=aiohttp.ClientTimeout(self._timeout, sock_connect=_SECONDS_TO_CONNECT),
            trust_env=False,
        )


def proxy_for(server: str, policy: Policy) -> str | None:
    """A proxy is one more host that gets the data, so it needs the same permission."""
    proxies, host = getproxies(), host_of(server)
    proxy = proxies.get(server.partition(":")[0].lower()) or proxies.get("all")
    if not proxy or is_loopback(host) or proxy_bypass(host):
        return None
    if not policy.names(proxy):
        note(
            f"Going to {host} directly, since the data is restricted. To go through your proxy, "
            "add its host to --allow-remote."
        )
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _kind(error: Exception) -> Kind:
    if isinstance(error, _NEVER_CONNECTED):
        return Kind.UNREACHABLE
    return Kind.TIMED_OUT if isinstance(error, TimeoutError) else Kind.BROKEN


def _kept_alive(address: aiohttp.AddrInfoType) -> socket.socket:
    """A firewall drops a connection that is silent while a model thinks, and the paid reply too."""
    connection = socket.socket(*address[:3])
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name in ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL"):  # each system has its own
        if option := getattr(socket, name, None):
            connection.setsockopt(socket.IPPROTO_TCP, option, _SECONDS_BETWEEN_SIGNS_OF_LIFE)
    return connection


def _is_an_answer(text: str) -> bool:
    """Some servers send their errors with the status 200."""
    try:
        said = json.loads(text)
    except (ValueError, RecursionError):
        if text.lstrip().startswith("{"):  # its words are a model's, and no complaint
            raise FaultError(Kind.BROKEN, "The reply is not a whole JSON object.") from None
        return False
    if not isinstance(said, dict) or said.get("error"):
        return False
    return bool(said.keys() & _CONTENTS) or not any(map(_COMPLAINT.match, said))
