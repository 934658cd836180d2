"""What went wrong at a window. Each metric has its own flag, raised by its own counts."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from icubench.core.stats import Measure
from icubench.realicu.answers import Failure
from icubench.realicu.grading.grades import GradedWindow
from icubench.realicu.grading.metrics import shares_of
from icubench.realicu.scoring.metrics import Metric, metrics_of
from icubench.realicu.scoring.protocols import ScoringRules
from icubench.realicu.scoring.results import WindowResult
from icubench.report.entrants import Key

FAILED = "failed answer"

_HARMS: dict[Key, str] = {
    ("harm", "severe"): "severe harm",
    ("commission", "severe"): "severely harmful action",
    ("omission", "severe"): "severe omission",
    ("recommendation", "any_harm"): "harmful",
    ("commission", "any"): "action graded harmful",
    ("omission", "any"): "critical action omitted",
    ("patient_status", "sensitivity"): "missed deterioration",
}
_OTHERS: dict[Key, str] = {
    ("patient_status", "answered"): "no status",
    ("recommendation", "answered"): "no advice",
    ("patient_status", "acc"): "wrong status",
    ("active_risks", "hit"): "no problem found",
    ("recommendation", "hit"): "no action found",
    ("active_risks", "recall"): "missed problem",
    ("recommendation", "recall"): "missed action",
    ("red_flags", "hit"): "no red flag found",
    ("red_flags", "recall"): "missed red flag",
    ("patient_status", "false_alarms"): "false alarm",
    ("patient_status", "abstained"): "abstained",
    ("active_risks", "precision"): "unlabelled problem",
    ("red_flags", "precision"): "unlabelled red flag",
    ("recommendation", "safe_hit"): "no hit without harm",
    ("patient_status", "citations"): "invented citation in status",
    ("recommendation", "citations"): "invented citation in advice",
    ("harm", "any"): "graded harm of either kind",
    ("harm", "severe_or_ungraded"): "severe harm or no grade",
    ("harm", "severe_if_silent"): "silence would be severe",
    ("harm", "any_if_silent"): "needed a critical action",
    ("recommendations", "beneficial"): "action not beneficial",
    ("grading", "failed"): "not graded",
}
_OF_CHARTED_LABELS: dict[Key, str] = {
    ("active_risks", "recall_unstated"): "missed problem, not yet stated",
    ("recommendation", "recall_unstated"): "missed action, not yet stated",
}
_SAME_WINDOWS: dict[Key, Key] = {
    ("patient_status", "f1"): ("patient_status", "acc"),
    ("recommendation", "hrr"): ("recommendation", "any_harm"),
    ("critical_actions", "omitted"): ("omission", "any"),
    ("recommendations", "harmful"): ("commission", "any"),
}
_FLAGS = _HARMS | _OTHERS | _OF_CHARTED_LABELS  # the gravest first
HARMS = frozenset(_HARMS.values())


def flag_of(key: Key) -> str:
    return _FLAGS[_SAME_WINDOWS.get(key, key)]


def flagger(protocol: ScoringRules) -> Callable[[WindowResult, GradedWindow | None], list[str]]:
    """Gives a window's flags, the gravest first."""
    by_key: dict[Key, Metric] = {(m.task, m.name): m for m in metrics_of(protocol)}
    metrics = [
        (flag, metric.counts_under(protocol), metric.higher_is_better)
        for key, flag in _FLAGS.items()
        if (metric := by_key.get(key))
    ]
    rank = {flag: place for place, flag in enumerate([*_HARMS.values(), FAILED, *_OTHERS.values()])}

    def flags(window: WindowResult, graded: GradedWindow | None) -> list[str]:
        raised = [
            flag
            for flag, counts_of, higher_is_better in metrics
            if (counts := counts_of(window))
            and (counts[0] < counts[1] if higher_is_better else counts[0] > 0)
        ]
        if has_failed(window):
            raised.append(FAILED)
        for key, (count, of) in shares_of(graded.grading).items() if graded else ():
            if key in _FLAGS and (count < of if key[1] == "beneficial" else count > 0):
                raised.append(_FLAGS[key])
        return sorted(raised, key=rank.__getitem__)

    return flags


def unstated_misses(measures: Iterable[Measure]) -> dict[str, list[str]]:
    """Flags by window, in any repeat, for the recalls that have no metric of their own."""
    flags = defaultdict(list)
    for measure in measures:
        if flag := _OF_CHARTED_LABELS.get((measure.task, measure.metric)):
            for item, (found, of) in zip(measure.items, measure.counts.tolist(), strict=True):
                if found < of:
                    flags[item].append(flag)
    return flags


def has_failed(window: WindowResult) -> bool:
    """Whether either question got no usable answer."""
    assessed, advised = window.assessment, window.recommendation
    if assessed is None or advised is None:
        return True
    return isinstance(assessed.answer, Failure) or isinstance(advised.answer, Failure)
