"""Whether advice states a dose, rate or target that is grossly unlike its reference's."""

import re
from collections.abc import Iterator, Sequence

from icubench.realicu.matching.amounts import Amount, amounts
from icubench.realicu.matching.phrases import LONGEST_PHRASE
from icubench.realicu.matching.vocabulary import related, table

_LATITUDE = 6  # times: furosemide 20 and 120 mg are one decision, and a slipped point is not
_UNKNOWN_WEIGHT = 2  # times more, between an amount per kg and a whole one
_OTHER_FORM = 10  # times more: metoprolol 5 mg by vein is 50 by mouth
_ROUTES = re.compile(
    r"\b(?:(?P<vein>iv|intravenous(?:ly)?)|(?P<gut>po|oral(?:ly)?|by mouth|enteral(?:ly)?|ng)"
    r"|(?P<muscle>im|intramuscular(?:ly)?)|(?P<airway>nebuli[sz]ed|inhaled))\b(?!/)"
)
_STRENGTHS = re.compile(r"\b[\d.]{1,4}(?= ?%)|(?<=\bd)\d{1,2}")  # "3% saline", "D50"


def wrong_amount(predicted: str, reference: str) -> tuple[Amount, Amount] | None:
    """An amount from each, of one thing and in like units, further apart than practice varies."""
    if not (theirs := amounts(reference)) or not (ours := amounts(predicted)):
        return None
    slack = _OTHER_FORM if _differ_in_form(predicted, reference) else 1
    for amount in ours:
        stated = [other for other in ours if (other.of, other.unit) == (amount.of, amount.unit)]
        wanted = [other for other in theirs if _are_comparable(amount, other)]
        for a, b in _unexplained(stated, wanted, slack):
            return a, b
    return None


def _unexplained(
    stated: Sequence[Amount], wanted: Sequence[Amount], slack: float
) -> Iterator[tuple[Amount, Amount]]:
    """The side that states more may add a load or a later dose, which the other leaves out."""
    if len(stated) <= len(wanted):
        yield from ((a, wanted[0]) for a in stated if all(_is_far(a, b, slack) for b in wanted))
    if len(wanted) <= len(stated):
        yield from ((stated[0], b) for b in wanted if all(_is_far(a, b, slack) for a in stated))


def _are_comparable(a: Amount, b: Amount) -> bool:
    if (a.unit, a.is_target) != (b.unit, b.is_target) or {a.side, b.side} == {"above", "below"}:
        return False
    # The drugs of a class differ in potency, while a litre is a litre of any fluid.
    return a.of == b.of or (related(a.of, b.of) and not a.unit.startswith("mg"))


def _is_far(a: Amount, b: Amount, slack: float) -> bool:
    """Ranges are far apart if they do not overlap, and both their ends are."""
    latitude = table("targets")[a.of]["latitude"] if a.is_target else _LATITUDE * slack
    if a.by_weight != b.by_weight:
        latitude *= _UNKNOWN_WEIGHT
    less, more = sorted((a, b), key=lambda amount: amount.low)
    ratio = min(more.low / less.low, more.high / less.high)
    return less.high < more.low and round(ratio, 6) > latitude


def _differ_in_form(a: str, b: str) -> bool:
    """Whether both give a route, or both a solution's strength, and not the same."""
    texts = [text[:LONGEST_PHRASE].lower() for text in (a, b)]
    routes = [{route.lastgroup for route in _ROUTES.finditer(text)} for text in texts]
    strengths = [set(_STRENGTHS.findall(text)) for text in texts]
    return any(ours and theirs and ours.isdisjoint(theirs) for ours, theirs in (routes, strengths))
