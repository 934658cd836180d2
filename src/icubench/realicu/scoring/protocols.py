"""`strict` resists gaming, `paper` follows the paper's text, and `release` the authors' code."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from icubench.core.errors import InputError
from icubench.realicu.answers import TOP_K, Finding, WindowLabel
from icubench.realicu.matching.red_flags import forbidden_action
from icubench.realicu.names import ProtocolName
from icubench.realicu.scoring.pairing import Comparison, Pairing
from icubench.realicu.systems.predictor import MOST_RED_FLAGS


@dataclass(frozen=True)
class ScoringRules:
    """Each method gives the two lists to compare, or None if the label has nothing to offer."""

    name: ProtocolName
    pairing: Pairing  # for problems and red flags
    action_pairing: Pairing
    reads_meaning: bool = False  # the matcher knows direction, negation and "avoid X"
    missing_is_wrong: bool = False  # else a missing answer is left out
    cuts_problems: bool = True  # at `top_k`; else all distinct problems count
    matches_reasons: bool = False  # an action's reason is matched along with its name
    harm_in_every_window: bool = True  # else only in those with a red flag and a right action
    f1_counts_failures: bool = False  # as one more class of the macro-F1
    authors_json: bool = False  # `realicu score` prints the authors' metrics.json alone
    most_red_flags: int | None = None  # that count, where this is below `top_k`
    top_k: int = TOP_K

    @property
    def counted_red_flags(self) -> int:
        return min(self.top_k, self.most_red_flags or self.top_k)

    def problems(self, predicted: Iterable[Finding], label: WindowLabel) -> Comparison | None:
        if label.problems is None:
            return None
        names = _names(predicted)
        counted = names[: self.top_k] if self.cuts_problems else distinct(names)
        return Comparison(counted, distinct(_names(label.problems)), "problem", self.pairing)

    def actions(self, predicted: Iterable[Finding], label: WindowLabel) -> Comparison | None:
        if not (positives := recommended_actions(label)):
            return None
        references = self._references(positives)
        return Comparison(self._top(predicted), references, "action", self.action_pairing)

    def harms(self, predicted: Iterable[Finding], label: WindowLabel) -> Comparison | None:
        if label.red_flags is None:
            return None
        if not (self.harm_in_every_window or (label.red_flags and recommended_actions(label))):
            return None
        flags = self._references(label.red_flags)
        return Comparison(self._top(predicted), flags, "red_flag", "each_prediction")

    def red_flags(self, predicted: Iterable[Finding], label: WindowLabel) -> Comparison | None:
        """Neither the paper nor the release scores these; they are paired as problems are."""
        if label.red_flags is None:
            return None
        # "Avoid X" and "X" forbid the same action.
        warnings = tuple(map(forbidden_action, self._top(predicted)[: self.counted_red_flags]))
        flags = self._references(label.red_flags)
        flags = flags if self.reads_meaning else tuple(map(forbidden_action, flags))
        return Comparison(warnings, flags, "warning", self.pairing)

    def _top(self, predicted: Iterable[Finding]) -> tuple[str, ...]:
        if self.matches_reasons:
            return tuple(map(_with_description, predicted))[: self.top_k]
        return _names(predicted)[: self.top_k]

    def _references(self, findings: Iterable[Finding]) -> tuple[str, ...]:
        if self.matches_reasons:
            return tuple(f"{f.name}. {f.reason}" if f.reason else f.name for f in findings)
        return distinct(_names(findings))  # else only saying a thing twice could find both copies


STRICT = ScoringRules(
    "strict",
    pairing="one_to_one",
    action_pairing="one_to_one",
    reads_meaning=True,
    missing_is_wrong=True,
    most_red_flags=MOST_RED_FLAGS,  # else ignoring the prompt's limit would beat the ceiling
)
PAPER = ScoringRules("paper", "any", "any")
RELEASE = ScoringRules(
    "release",
    pairing="nearest",
    action_pairing="each_prediction",  # it counts matching predictions, so its recall can pass 1
    cuts_problems=False,
    matches_reasons=True,
    harm_in_every_window=False,
    f1_counts_failures=True,
    authors_json=True,
)


def scoring_rules(name: str, top_k: int = TOP_K) -> ScoringRules:
    if top_k < 1:
        raise InputError(f"--top-k is {top_k}. Give a number of 1 or more.")
    by_name: dict[str, ScoringRules] = {rules.name: rules for rules in (STRICT, PAPER, RELEASE)}
    return replace(by_name[name], top_k=top_k)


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
