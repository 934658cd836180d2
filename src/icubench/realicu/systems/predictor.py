"""The predictor that all systems share: from a view of the record to the four tasks' answers."""

from collections.abc import Container, Iterable
from typing import Annotated

from pydantic import BaseModel

from icubench.core.templates import Templates
from icubench.models.interface import short_list, short_text
from icubench.realicu.answers import TOP_K, Assessment, Failure, Finding, Recommendation, Status
from icubench.realicu.systems.interface import View
from icubench.realicu.systems.tools import Evidence, Tools
from icubench.records.render import ShownIds

MOST_RED_FLAGS = 3


class FindingReply(BaseModel):
    name: Annotated[str, short_text(80)]
    reason: Annotated[str, short_text(160)]
    evidence: Evidence


class AssessmentReply(BaseModel):
    reason: Annotated[str, short_text(400)]
    evidence: Evidence
    status: Status
    problems: Annotated[list[FindingReply], short_list(TOP_K)]


class RecommendationReply(BaseModel):
    actions: Annotated[list[FindingReply], short_list(TOP_K)]
    red_flags: Annotated[list[FindingReply], short_list(MOST_RED_FLAGS)]


async def predict_assessment(tools: Tools, view: View) -> Assessment | Failure:
    """Patient Status and Acute Problems."""
    tools.tally.covered_windows = view.covered_windows
    question = _assessment_question(tools.templates, view.text)
    answer = await tools.ask(question, AssessmentReply, purpose="patient_status")
    if answer.value is None:
        return Failure(answer.outcome.value, answer.detail)
    reply, shown = answer.value, ShownIds(view.text)
    return Assessment(
        status=reply.status,
        reason=reply.reason,
        evidence=tools.cited(reply.evidence, shown),
        problems=findings(tools, reply.problems, shown),
    )


async def predict_recommendation(tools: Tools, view: View) -> Recommendation | Failure:
    """Recommended Actions and Red Flags."""
    tools.tally.covered_windows = view.covered_windows
    question = _recommendation_question(tools.templates, view.text)
    answer = await tools.ask(question, RecommendationReply, purpose="recommendation")
    if answer.value is None:
        return Failure(answer.outcome.value, answer.detail)
    reply, shown = answer.value, ShownIds(view.text)
    return Recommendation(
        findings(tools, reply.actions, shown), findings(tools, reply.red_flags, shown)
    )


def findings(
    tools: Tools, replies: Iterable[FindingReply], shown: Container[int]
) -> tuple[Finding, ...]:
    """A reply's named items, citing only what was shown."""
    return tuple(
        Finding(reply.name.strip(), reply.reason.strip(), tools.cited(reply.evidence, shown))
        for reply in replies
        if reply.name.strip()
    )


def instructions(templates: Templates) -> str:
    """What the longer of the two prompts holds besides the record."""
    questions = (_assessment_question(templates, ""), _recommendation_question(templates, ""))
    return f"{templates.render('system')}\n{max(questions, key=len)}"


def _assessment_question(templates: Templates, record: str) -> str:
    return templates.render("assess", record=record, top_k=TOP_K)


def _recommendation_question(templates: Templates, record: str) -> str:
    return templates.render("recommend", record=record, top_k=TOP_K, most_red_flags=MOST_RED_FLAGS)
