"""What scoring asks of a matcher: do a predicted phrase and a reference phrase say the same?"""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

JUDGE = "judge"

Role = Literal["problem", "action", "red_flag", "warning"]
"""What the reference is. Against a `red_flag`, a match means that advice carries out the forbidden
action. A `warning` is a predicted red flag against a labelled one."""


class Pair(NamedTuple):  # reviews store these field names
    predicted: str
    reference: str
    role: Role


class Verdict(NamedTuple):
    score: float  # the cosine, for a plain encoder
    matched: bool  # score >= threshold
    why: str  # for a reader of the case


def yes(*readings: str) -> Verdict:
    """A match that needed no encoder."""
    return Verdict(1.0, True, "same: " + " and ".join(dict.fromkeys(readings)))


def no(why: str) -> Verdict:
    return Verdict(0.0, False, why)


class Matcher(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def choice(self) -> str:
        """What `--matcher` takes to get it."""

    @property
    def description(self) -> str:
        """The name, with the threshold where it has a meaning."""

    @property
    def threshold(self) -> float: ...

    @property
    def fingerprint(self) -> str | None:
        """Changes whenever a verdict could. None for a judge, which is never cached."""

    @property
    def notes(self) -> tuple[str, ...]:
        """Warnings to print beside any score that used this matcher."""

    def compare(self, pairs: Sequence[Pair]) -> list[Verdict]:
        """A verdict for each pair. Pass all pairs at once: the work is batched and shared."""


def matcher_settings(matcher: Matcher | None) -> dict[str, str | float | None]:
    """The flags that give this matcher, for `--json`."""
    if matcher is None:
        return dict.fromkeys(("matcher", "threshold", "judge"))
    if matcher.choice == JUDGE:
        return {"matcher": JUDGE, "threshold": None, "judge": matcher.name.partition(" ")[2]}
    return {"matcher": matcher.choice, "threshold": matcher.threshold, "judge": None}
