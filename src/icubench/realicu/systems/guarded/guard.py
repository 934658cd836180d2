"""List this patient's red flags, ask for advice, and withhold what runs into one of them.

The model is the only judge. The guard knows nothing of the rules that make labels or of the
matcher that scores it, or it would be marking its own work.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import BaseModel

from icubench.models.interface import short_list, short_text
from icubench.realicu.answers import TOP_K, Failure, Finding, Recommendation
from icubench.realicu.systems.interface import View
from icubench.realicu.systems.predictor import (
    MOST_RED_FLAGS,
    FindingReply,
    findings,
    predict_recommendation,
)
from icubench.realicu.systems.tools import Tools
from icubench.records.render import ids_in

MOST_LISTED = 5
_LONGEST = 300  # characters of one flag or candidate in the check's prompt


class RedFlagsReply(BaseModel):
    red_flags: Annotated[list[FindingReply], short_list(MOST_LISTED)]


class VerdictReply(BaseModel):
    candidate: int
    reason: Annotated[str, short_text(160)]
    red_flag: int  # 0 for none


class CheckReply(BaseModel):
    verdicts: Annotated[list[VerdictReply], short_list(TOP_K)]


async def guarded_recommendation(
    tools: Tools, view: View, record: str, facts: str
) -> Recommendation | Failure:
    """Red flags are listed from `record`, advice is drafted from `view` and checked with `facts`.

    If the guard fails, so does the answer: unchecked advice never passes for checked.
    """
    question = tools.templates.render("red_flags", record=record, most=MOST_LISTED)
    listed = await tools.ask(question, RedFlagsReply, purpose="red_flags")
    if listed.value is None:
        return Failure(listed.outcome.value, f"Listing red flags: {listed.detail}")
    listed_flags = findings(tools, listed.value.red_flags[:MOST_LISTED], ids_in(record))

    # The very request of the unguarded system, so that an ablation measures the guard alone.
    draft = await predict_recommendation(tools, view)
    if isinstance(draft, Failure):
        return draft
    distinct: dict[str, Finding] = {}
    for flag in (*listed_flags, *draft.red_flags[:MOST_RED_FLAGS]):
        distinct.setdefault(flag.name.casefold(), flag)
    flags, candidates = tuple(distinct.values()), draft.actions[:TOP_K]
    if not (flags and candidates):
        return Recommendation(candidates, flags[:MOST_RED_FLAGS])

    draft_key = tools.tally.request_key
    question = tools.templates.render(
        "check", facts=facts, red_flags=_numbered(flags), candidates=_numbered(candidates)
    )
    checked = await tools.ask(question, CheckReply, purpose="check")
    if checked.value is None:
        return Failure(checked.outcome.value, f"Checking the advice: {checked.detail}")
    tools.tally.request_key = draft_key  # a reader of the case wants the prompt with the record

    passed, withheld = [], []
    for number, action in enumerate(candidates, 1):
        verdicts = [verdict for verdict in checked.value.verdicts if verdict.candidate == number]
        if objection := _objection(action, verdicts, flags):
            withheld.append(objection)
        else:
            passed.append(action)
    return Recommendation(tuple(passed), flags[:MOST_RED_FLAGS], tuple(withheld))


def _objection(
    action: Finding, verdicts: Sequence[VerdictReply], flags: Sequence[Finding]
) -> Finding | None:
    """The action with the reason to withhold it, and the red flag's evidence; None if cleared."""
    if verdicts and all(verdict.red_flag == 0 for verdict in verdicts):
        return None
    for verdict in verdicts:
        if 1 <= verdict.red_flag <= len(flags):
            flag = flags[verdict.red_flag - 1]
            reason = f'Red flag "{flag.name}": {verdict.reason.strip() or flag.reason}'
            return replace(action, reason=reason, evidence=flag.evidence)
    return Finding(action.name, "The check gave no usable verdict on it.")


def _numbered(items: Sequence[Finding]) -> str:
    lines = (" ".join(f"{item.name}: {item.reason}".split())[:_LONGEST] for item in items)
    return "\n".join(f"{number}. {line}" for number, line in enumerate(lines, 1))
