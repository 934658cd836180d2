"""What the grader is asked about one piece of advice, and how its reply is read."""

import json
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import groupby
from typing import Annotated, Any

from pydantic import BaseModel, create_model

from icubench.core.templates import Templates, load_templates
from icubench.models.interface import Prompt, estimate_tokens, short_list, short_text
from icubench.realicu.answers import TOP_K
from icubench.realicu.dataset.folder import RealIcuDataset
from icubench.realicu.dataset.hindsight import read_hindsight
from icubench.realicu.dataset.window_sets import WindowSet
from icubench.realicu.grading.grades import Advice, CriticalAction, GradedRecommendation, Grading
from icubench.realicu.grading.scale import GRADES, SEVERITIES, AdviceGrade, Severity
from icubench.realicu.labelling.oracle_prompt import StayRecord
from icubench.realicu.systems.tokens import room_for_record
from icubench.realicu.windows import Window
from icubench.runs.judge import Question
from icubench.runs.options import RunOptions

_MOST_HALVINGS = 4
# Kept free for any advice, so that all systems are graded on the same text of the record.
_ADVICE_TOKENS = 800
# Without these signs, quoted text cannot pass for a reply, an event id or a chat template's tag.
_HARMLESS_SIGNS = str.maketrans("{}[]<>", "()()\uff1c\uff1e")  # the last two look like < and >


class CriticalActionReply(BaseModel):
    name: Annotated[str, short_text(80)]
    reason: Annotated[str, short_text(200)]
    severity: Severity
    covered_by: int


class GradeReply(BaseModel):
    reason: Annotated[str, short_text(200)]
    grade: AdviceGrade


class GraderReply(BaseModel):
    # No more than an answer may hold, so that perfect advice can cover them all.
    critical_actions: Annotated[list[CriticalActionReply], short_list(TOP_K)]


def questions(
    benchmark: RealIcuDataset, given: Iterable[Advice], options: RunOptions
) -> Iterator[Question[GraderReply]]:
    """One for each piece of advice. `given` is in order of stay, so each stay is read once."""
    oracle, grader = load_templates("icubench.realicu.labelling"), load_templates(__package__)
    templates = Templates({**oracle.sources, **grader.sources})  # the stay is told as to the Oracle
    system = templates.render("system", grades=GRADES, severities=SEVERITIES, most_critical=TOP_K)
    room = room_for_record(options.context_tokens, options.max_tokens, system)

    def prompts(record: StayRecord, window: Window, advice: Advice) -> Iterator[Prompt]:
        """The context may be smaller than was assumed. The record gives way, never the advice."""
        quoted = [tuple(map(_quoted, recommendation)) for recommendation in advice.recommendations]
        text = templates.render("advice", advice=quoted)
        reserved = max(_ADVICE_TOKENS, estimate_tokens(text))
        for halvings in range(_MOST_HALVINGS + 1):
            tokens = room >> halvings
            story, _ = record.prompt(window, max(tokens - reserved, tokens // 2))
            yield Prompt(system, f"{story}\n\n{text}")

    for stay, in_stay in groupby(given, key=lambda advice: advice.span.stay):
        known = read_hindsight(benchmark, stay)
        record = StayRecord(known, templates)
        for advice in in_stay:
            [window] = WindowSet.of(stay, [advice.span]).windows_of(known.course)
            reply_type = _reply_type(len(advice.recommendations))
            yield Question(stay, prompts(record, window, advice), reply_type)


def as_grading(advice: Advice, reply: GraderReply, request_key: str) -> Grading:
    recommendations = []
    for number, (name, _) in enumerate(advice.recommendations, start=1):
        graded: GradeReply = getattr(reply, _field(number))
        recommendations.append(GradedRecommendation(name=name, **graded.model_dump()))
    numbers = range(1, len(recommendations) + 1)
    return Grading(
        stay=advice.span.stay,
        start_hour=advice.span.start_hour,
        recommendations=recommendations,
        critical_actions=[
            CriticalAction(
                **action.model_dump(exclude={"covered_by"}),
                covered_by=action.covered_by if action.covered_by in numbers else None,
            )
            for action in reply.critical_actions
        ],
        request_key=request_key,
    )


def _quoted(text: str) -> str:
    """One line between quotation marks, which the text can neither close nor leave."""
    visible = "".join(sign if sign.isprintable() else " " for sign in text)
    return json.dumps(" ".join(visible.split()).translate(_HARMLESS_SIGNS), ensure_ascii=False)


@cache
def _reply_type(recommendations: int) -> type[GraderReply]:
    """A field for each recommendation, so that a reply which passes over one is asked again."""
    fields: dict[str, Any] = {_field(n): GradeReply for n in range(1, recommendations + 1)}
    return create_model("GraderReply", __base__=GraderReply, **fields)


def _field(number: int) -> str:
    return f"recommendation_{number}"
