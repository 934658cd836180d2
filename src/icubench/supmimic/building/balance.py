"""The warning for a BA that one answer, always given, does well on."""

from collections import Counter
from collections.abc import Iterable

from icubench.supmimic.dataset import Item

UNBALANCED = "BA is not balanced"


def balance_warnings(items: Iterable[Item]) -> list[str]:
    """The warning holds no count of patients, so a report that is to be shared can repeat it."""
    basic = [item for item in items if item.task == "BA"]
    yes = sum(item.label for item in basic)
    no = len(basic) - yes
    odd_ones = sum(count % 2 for count in Counter(item.diagnosis for item in basic).values())
    if abs(yes - no) <= odd_ones:
        return []
    return [
        f"{UNBALANCED}: always saying {'yes' if yes > no else 'no'} gets "
        f"{max(yes, no) / len(basic):.0%} of it right. So BA accuracy, ADR, SRS, degradation and "
        "the tests against BA partly measure a leaning to that answer. Read the recalls too."
    ]
