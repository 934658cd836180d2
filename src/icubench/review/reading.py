"""The routes for reading a run. Cases are made when asked for, so there is no size limit."""

from functools import cache
from typing import Any

from fastapi import APIRouter, HTTPException
from fastapi.responses import JSONResponse

from icubench.report.cases import Cases, Json
from icubench.report.entrants import Scored


def reading_routes(scored: Scored[Any], cases: Cases) -> APIRouter:
    router, run = APIRouter(), scored.run
    index = cache(cases.index)

    @router.get("/work")
    def work() -> Json:
        return {
            "role": "reader",
            "title": f"Cases of {run.folder.resolve().name}",
            "notices": run.manifest.access.notices,
            "notes": scored.scores.notes,
        }

    @router.get("/cases")
    def chunk(name: str) -> JSONResponse:
        if name == "index":
            return JSONResponse({"view": cases.view, "cases": index()})
        kind, _, subject = name.partition("/")
        if kind not in cases.chunks or subject not in cases.subjects:
            raise HTTPException(404, "There is no such case.")
        return JSONResponse(cases.chunks[kind](subject))

    return router
