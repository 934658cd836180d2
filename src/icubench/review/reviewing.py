"""The routes for answering. Who is asking comes from the link alone, never from the request."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from icubench.core.errors import InputError
from icubench.core.files import digest
from icubench.report.cases import Json
from icubench.review.database import COORDINATOR, Answer, Item
from icubench.review.opening import Review

_TRIAL_NOTICE = "Trial: these answers are saved as test answers, never as clinicians' work."


async def _person(request: Request) -> str:
    return str(request.state.person)


Person = Annotated[str, Depends(_person)]


class Save(BaseModel):
    after: int  # the version that the page was showing; 0 for none
    done: bool
    body: Json


def reviewing_routes(review: Review) -> APIRouter:
    router, study, database = APIRouter(), review.study, review.database
    trial_notices = [_TRIAL_NOTICE] if review.trial else []

    def items_of(person: str) -> list[int]:
        return list(database.items if person == COORDINATOR else review.team[person])

    def assigned_item(number: int, person: Person) -> Item:
        if number not in items_of(person):
            raise HTTPException(403, "This item is not on your list.")
        return database.items[number]

    @router.get("/work")
    def work(person: Person) -> Json:
        answers = {answer.item: answer for answer in database.answers_of(person)}
        return {
            "role": "coordinator" if person == COORDINATOR else "reviewer",
            "person": person,
            # The browser files unsent work under this, so that a renewed link finds it.
            "owner": digest([database.settings["id"], person])[:16],
            "title": study.title,
            "notices": [*trial_notices, *study.access.notices],
            "items": [_listed(database.items[n], answers.get(n)) for n in items_of(person)],
        }

    @router.get("/items/{number}")
    def question(item: Annotated[Item, Depends(assigned_item)], person: Person) -> Json:
        answer = database.answer(person, item.id)
        shown = {**_listed(item, answer), "answer": answer and answer._asdict()}
        if person == COORDINATOR:
            finished = review.finished()
            others = finished.answers.get(item.id, {})
            return {**shown, **study.unblinded(item, finished), "others": others}
        earlier = [other.body for other in database.answers_of(person) if other.item != item.id]
        return {**shown, **study.question(item, earlier)}

    @router.get("/items/{number}/record")
    def record(item: Annotated[Item, Depends(assigned_item)]) -> JSONResponse:
        return JSONResponse(study.record(item))

    @router.get("/items/{number}/answer")
    def latest(item: Annotated[Item, Depends(assigned_item)], person: Person) -> Json:
        answer = database.answer(person, item.id)
        return answer._asdict() if answer else {"version": 0}

    @router.get("/items/{number}/history")
    def history(item: Annotated[Item, Depends(assigned_item)], person: Person) -> list[Json]:
        return [answer._asdict() for answer in database.history(person, item.id)]

    @router.put("/items/{number}")
    def save(item: Annotated[Item, Depends(assigned_item)], person: Person, new: Save) -> Json:
        if person == COORDINATOR and not study.unblinded(item, review.finished()).get("rules"):
            raise InputError("There is nothing to decide here until two reviewers have finished.")
        body = study.checked(item, new.body, done=new.done)
        version = database.save(person, item.id, after=new.after, body=body, done=new.done)
        return {"version": version}

    return router


def _listed(item: Item, answer: Answer | None) -> Json:
    state = "new" if answer is None else "done" if answer.done else "begun"
    return {
        "id": item.id,
        "view": item.view,
        "subject": item.subject,
        "title": item.title,
        "state": state,
        "saved_at": answer and answer.saved_at,
    }
