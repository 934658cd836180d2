"""The coordinator's routes: progress, agreement and export. No reviewer's link opens them."""

from collections import Counter

from fastapi import APIRouter, Depends, HTTPException

from icubench.core.errors import InputError
from icubench.core.result import Result
from icubench.report.blocks import cell_text
from icubench.report.cases import Json
from icubench.review.database import COORDINATOR
from icubench.review.opening import Review
from icubench.review.reviewing import Person
from icubench.review.study import Export


def _only_coordinator(person: Person) -> None:
    if person != COORDINATOR:
        raise HTTPException(403, "Only the coordinator may see this.")


def coordinating_routes(review: Review) -> APIRouter:
    router, study = APIRouter(dependencies=[Depends(_only_coordinator)]), review.study

    @router.get("/progress")
    def progress() -> Json:
        answers = review.finished().answers
        done = Counter(name for by_reviewer in answers.values() for name in by_reviewer)
        return {
            "team": [
                {"name": name, "secret": review.secrets[name], "done": done[name], "of": len(ids)}
                for name, ids in review.team.items()
            ],
            "finished_by": {item: list(by_reviewer) for item, by_reviewer in answers.items()},
            "export": {"trial": review.trial, **study.export_form(trial=review.trial)},
        }

    @router.get("/results")
    def results() -> Json:
        finished = review.finished()
        disputes = [{"id": n, **found._asdict()} for n, found in study.disputes(finished).items()]
        return {**_shown(study.results(finished)), "disputes": disputes}

    @router.post("/export")
    def export(choices: Export) -> Json:
        if review.trial and choices.clinicians:
            raise InputError("A trial's answers cannot be saved as clinicians' work.")
        return _shown(study.export(review.finished(), choices))

    return router


def _shown(result: Result) -> Json:
    tables = [
        {"title": t.title, "columns": t.columns, "rows": [[*map(cell_text, r)] for r in t.rows]}
        for t in result.tables
        if t.rows
    ]
    return {"data": result.data, "text": result.text, "tables": tables, "notes": result.notes}
