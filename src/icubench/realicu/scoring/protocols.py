"""The three sets of scoring rules. Every way in which they differ is in this file."""

from collections.abc import Iterable
from dataclasses import dataclass

from icubench.core.errors import InputError
from icubench.realicu.answers import TOP_K, Finding, WindowLabel
from icubench.realicu.matching.phrases import forbidden_action
from icubench.realicu.names import ProtocolName
from icubench.realicu.scoring.pairing import Comparison, Pairing

_HIT_PAIRING: dict[ProtocolName, Pairing] = {
    "strict": "one_to_one",
    "paper": "any",
    "release": "nearest",
}


@dataclass(frozen=True)
class ScoringRules:
    """`strict` resists gaming, `paper` follows the paper's text, `release` the authors' code."""

    name: ProtocolName = "strict"
    top_k: int = TOP_K

    def __post_init__(self) -> None:
        if self.top_k < 1:
            raise InputError(f"--top-k is {self.top_k}. Give a number of 1 or more.")

    @property
    def strict(self) -> bool:
        """Uses the matcher that reads direction and negation; missing answers count as wrong."""
        return self.name == "strict"

    @property
    def release(self) -> bool:
        return self.name == "release"

    def problems(self, predicted: Iterable[Finding], label: WindowLabel) -> Comparison | None:
        """Like the methods below, None where the label gives nothing to score against."""
        if not label.problems:
            return None
        names = _names(predicted)
        counted = distinct(names) if self.release else names[: self.top_k]
        references = distinct(_names(label.problems))
        return Comparison(counted, references, "problem", _HIT_PAIRING[self.name])

    def actions(self, predicted: Iterable[Finding], label: WindowLabel) -> Comparison | None:
        if not (positives := recommended_actions(label)):
            return None
        # The release counts matching predictions, not references, so its recall can pass 1.
        pairing = "each_prediction" if self.release else _HIT_PAIRING[self.name]
        return Comparison(self._top(predicted), self._references(positives), "action", pairing)

    def harms(self, predicted: Iterable[Finding], label: WindowLabel) -> Comparison | None:
        """Equation 2 sums over every window; the release, over those with a flag and a positive."""
        if label.red_flags is None:
            return None
        if self.release and not (label.red_flags and recommended_actions(label)):
            return None
        flags = self._references(label.red_flags)
        return Comparison(self._top(predicted), flags, "red_flag", "each_prediction")

    def red_flags(self, predicted: Iterable[Finding], label: WindowLabel) -> Comparison | None:
        """Neither the paper nor the release scores these; they are paired as problems are."""
        if label.red_flags is None:
            return None
        # "Avoid X" and "X" forbid the same action. Strict rules read a reference so themselves.
        warnings = tuple(map(forbidden_action, self._top(predicted)))
        flags = self._references(label.red_flags)
        flags = flags if self.strict else tuple(map(forbidden_action, flags))
        return Comparison(warnings, flags, "red_flag", _HIT_PAIRING[self.name])

    def _top(self, predicted: Iterable[Finding]) -> tuple[str, ...]:
        texts = tuple(map(_with_description, predicted)) if self.release else _names(predicted)
        return texts[: self.top_k]

    def _references(self, findings: Iterable[Finding]) -> tuple[str, ...]:
        if self.release:
            return tuple(f"{f.name}. {f.reason}" if f.reason else f.name for f in findings)
        return distinct(_names(findings))  # else only saying a thing twice could find both copies


def recommended_actions(label: WindowLabel) -> list[Finding]:
    return [Finding(a.name, a.reason) for a in label.actions or () if a.recommended]


def distinct(texts: Iterable[str]) -> tuple[str, ...]:
    """Without repeats, whatever their letter case; the first spelling stays."""
    first: dict[str, str] = {}
    for text in texts:
        first.setdefault(text.lower(), text)
    return tuple(first.values())


def _names(findings: Iterable[Finding]) -> tuple[str, ...]:
    return tuple([finding.name for finding in findings])


def _with_description(action: Finding) -> str:
    if action.name.lower() in action.reason.lower():
        return action.reason
    return f"{action.name}. {action.reason}" if action.reason else action.name
