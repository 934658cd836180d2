"""The checks that every request passes before any route sees it."""

import hmac
from collections.abc import Awaitable, Callable, Collection, Mapping

from fastapi import FastAPI, Request, Response
from fastapi.responses import PlainTextResponse

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
    ),
    "Referrer-Policy": "same-origin",  # the address is the secret
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}


def guard(app: FastAPI, secrets: Mapping[str, str], hosts: Collection[str]) -> None:
    """Admit requests whose path starts with a secret, and put its owner in `state.person`."""

    def refusal(request: Request) -> str | None:
        host = request.headers.get("host", "").lower()
        # Any port will do, since a tunnel may change it.
        name = host.rpartition(":")[0] if host.rpartition(":")[2].isdecimal() else host
        if name.strip("[]") not in hosts:
            return "This review is not served under that name. Use the link that you were given."
        if request.headers.get("origin") not in (None, f"{request.scope['scheme']}://{host}"):
            return "Another website may not use this review."
        given = request.scope["path"].lstrip("/").partition("/")[0].encode()
        for person, secret in secrets.items():
            if hmac.compare_digest(given, secret.encode()):
                request.state.person = person
                return None
        return "This review needs your personal link, whole. Ask the coordinator for it."

    @app.middleware("http")
    async def check(request: Request, route: Callable[[Request], Awaitable[Response]]) -> Response:
        why = refusal(request)
        response = PlainTextResponse(why, 403) if why else await route(request)
        response.headers.update(_HEADERS)
        return response
