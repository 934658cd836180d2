"""Listening on an address, and serving from a thread so that the caller can go on."""

import errno
import socket
import ssl
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from icubench.core.errors import InputError
from icubench.core.progress import note

USUAL_PORT = 8765
_LOOPBACK = frozenset({"127.0.0.1", "localhost", "::1"})
_EVERY_ADDRESS = ("", "0", "0.0.0.0", "::")


@dataclass(frozen=True)
class Address:
    host: str
    port: int | None  # None for the default port or, if that is taken, any free port
    certificate: Path | None
    key: Path | None

    def __post_init__(self) -> None:
        if self.host in _EVERY_ADDRESS:
            raise InputError(
                f"--host '{self.host}' cannot go into a link. Give the name or address by which "
                "reviewers reach this machine."
            )
        if not 0 <= (self.port or 0) < 2**16:
            raise InputError(f"--port is {self.port}. Give a number from 0 to 65535.")
        if self.certificate:
            try:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.load_cert_chain(self.certificate, self.key, password="")
            except OSError as error:
                raise InputError(
                    f"Cannot use the certificate {self.certificate}: {error.strerror}. "
                    "Give --tls-certificate and --tls-key as unencrypted PEM files that belong "
                    "together."
                ) from error
        elif self.key:
            raise InputError("--tls-key has no use without --tls-certificate. Give both.")
        elif self.host not in _LOOPBACK:
            raise InputError(
                f"Serving patient data on {self.host} needs TLS. Give --tls-certificate and "
                "--tls-key, or leave out --host and let reviewers in through an SSH tunnel "
                "(docs/review.md)."
            )

    @property
    def names(self) -> frozenset[str]:
        """What a request may give as its host."""
        return _LOOPBACK if self.host in _LOOPBACK else frozenset({self.host.lower()})


class Server:
    def __init__(
        self, app: FastAPI, address: Address, on_stop: Callable[[], None] = lambda: None
    ) -> None:
        self._on_stop = on_stop
        listener = _listen(address.host, address.port)
        host = f"[{address.host}]" if ":" in address.host else address.host
        scheme = "https" if address.certificate else "http"
        self.url = f"{scheme}://{host}:{listener.getsockname()[1]}"
        config = uvicorn.Config(
            app,
            ssl_certfile=address.certificate,
            ssl_keyfile=address.key,
            log_config=None,
            access_log=False,  # it would list the secrets
            proxy_headers=False,
            ws="none",
            timeout_graceful_shutdown=2,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()

    def wait(self) -> None:
        while self._thread.is_alive():
            self._thread.join(0.5)  # on Windows, Ctrl+C cannot interrupt an endless join

    def stop(self) -> None:
        self._server.should_exit = True
        self._thread.join()
        self._on_stop()


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    wanted = USUAL_PORT if port is None else port
    try:
        listener = socket.create_server((host, wanted), family=family)
    except OSError as error:
        if port is not None or error.errno != errno.EADDRINUSE:
            raise InputError(
                f"Cannot serve on {host}, port {wanted}: {error.strerror}. "
                "Give another --port or --host."
            ) from error
        note(f"Port {wanted} is taken, so these links use another. To choose one, give --port.")
        return _listen(host, 0)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
