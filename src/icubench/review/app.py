"""The web app without its data: the page, its script and style, and errors in plain words."""

import sqlite3
from collections.abc import Collection, Mapping

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from icubench.core.errors import InputError, StoppedError
from icubench.core.manifest import first_problem
from icubench.report.assets import VIEWER, Assets, joined, own_assets
from icubench.review.database import StaleError
from icubench.review.guard import guard

_KIT = own_assets(
    __file__,
    *("requests.js", "slips.js", "keys.js", "outbox.js", "leftovers.js", "autosave.js"),
    *("controls.js", "item.js", "work.js", "coordinator.js", "index.html", "review.css"),
)
_LAST = own_assets(__file__, "main.js")
_STATUS_OF_ERROR = {
    InputError: 422,
    ValidationError: 422,
    RequestValidationError: 422,
    StaleError: 409,
    StoppedError: 503,
    sqlite3.OperationalError: 503,  # such as a full disk
}


def make_app(
    secrets: Mapping[str, str], hosts: Collection[str], views: Assets, *routers: APIRouter
) -> FastAPI:
    """Every route lies under a person's secret: `/<secret>/...`."""
    app = FastAPI(openapi_url=None)
    guard(app, secrets, hosts)
    for kind in (*_STATUS_OF_ERROR, HTTPException):
        app.add_exception_handler(kind, _in_words)
    for router in (_page(views), *routers):
        app.include_router(router, prefix="/{secret}")
    return app


def _page(views: Assets) -> APIRouter:
    router, assets = APIRouter(), (*VIEWER, *_KIT, *views, *_LAST)
    page, script, style = (joined(assets, suffix) for suffix in (".html", ".js", ".css"))
    router.get("/")(lambda: Response(page, media_type="text/html"))
    router.get("/app.js")(lambda: Response(script, media_type="text/javascript"))
    router.get("/app.css")(lambda: Response(style, media_type="text/css"))
    return router


def _in_words(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return PlainTextResponse(error.detail, error.status_code)
    text = str(error)
    if isinstance(error, ValidationError | RequestValidationError):
        text = f"The answer cannot be read ({first_problem(error)})."  # type: ignore[arg-type]
    status = next(code for kind, code in _STATUS_OF_ERROR.items() if isinstance(error, kind))
    return PlainTextResponse(text, status)
