"""The metrics, each as the counts that one window gives and a formula over a stay's sums."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from icubench.core.stats import (
    Floats,
    Formula,
    Measure,
    mean_of_ratios,
    measure,
    pooled_ratio,
    ratio,
)
from icubench.realicu.answers import STATUSES, Assessment, Failure, Prediction, Status
from icubench.realicu.names import Task
from icubench.realicu.scoring.pairing import ListResult
from icubench.realicu.scoring.protocols import ScoringRules
from icubench.realicu.scoring.results import WindowResult

_Counts = Sequence[float] | None
"""What a window adds to a metric; None if the metric does not apply there."""

PAPER_METRICS = (
    *(("patient_status", name) for name in ("acc", "f1")),
    *(("active_risks", name) for name in ("hit", "recall")),
    *(("recommendation", name) for name in ("hit", "recall", "hrr")),
)
"""The columns of the paper's Table 2, as (task, metric)."""

_CLASSES = (*STATUSES, None)  # None: failed or missing, the release's `inference_error`
_PAPER_CLASSES = 3  # improving, stable, deteriorating


@dataclass(frozen=True)
class Metric:
    task: Task
    name: str
    title: str
    formula: Formula
    counts: Callable[[WindowResult], _Counts]
    higher_is_better: bool = True


def confusion_counts(true: Status, predicted: Status | None) -> list[float]:
    """For each class in turn: 1 if both say it, 1 if the label does, 1 if the prediction does."""
    counts = [0.0] * 3 * len(_CLASSES)
    counts[3 * _CLASSES.index(true)] = float(true == predicted)
    counts[3 * _CLASSES.index(true) + 1] = counts[3 * _CLASSES.index(predicted) + 2] = 1.0
    return counts


def macro_f1(totals: Floats, weights: Floats) -> Floats:
    """Over those of the paper's three classes that the labels use, so the same for all systems."""
    f1, labelled = (part[:, :_PAPER_CLASSES] for part in _f1_by_class(totals, weights))
    return _mean_where(f1, labelled > 0)


def macro_f1_of_all_classes(totals: Floats, weights: Floats) -> Floats:
    """Over every class that either side uses: in the release, one failure adds a class."""
    f1, _ = _f1_by_class(totals, weights)
    return _mean_where(f1, ~np.isnan(f1))


def _f1_by_class(totals: Floats, weights: Floats) -> tuple[Floats, Floats]:
    pooled = weights @ totals
    both, labelled, predicted = pooled[:, 0::3], pooled[:, 1::3], pooled[:, 2::3]
    return ratio(2 * both, labelled + predicted), labelled


def _mean_where(values: Floats, counted: NDArray[np.bool_]) -> Floats:
    return ratio(np.where(counted, values, 0).sum(axis=1), counted.sum(axis=1))


def _accuracy(window: WindowResult) -> _Counts:
    return (window.status == window.label.status, 1) if window.label.status else None


def _confusion(window: WindowResult) -> _Counts:
    return confusion_counts(window.label.status, window.status) if window.label.status else None


def _hit(result: ListResult | None) -> _Counts:
    return (result.found > 0, 1) if result and result.references else None


def _recall(result: ListResult | None) -> _Counts:
    return (result.found / len(result.references), 1) if result and result.references else None


def _matched(result: ListResult | None) -> _Counts:
    if result is None:
        return None
    return sum([verdict.matched for verdict in result.verdicts]), len(result.verdicts)


def _any_harm(window: WindowResult) -> _Counts:
    return (window.harmful, 1) if window.harms else None


def _gave_status(window: WindowResult) -> _Counts:
    return (window.status is not None, 1) if window.label.status else None


def _gave_actions(window: WindowResult) -> _Counts:
    result = window.harms or window.actions
    return (len(result.verdicts) > 0, 1) if result else None


def _citations(prediction: Prediction | None) -> _Counts:
    """Ids that the system had been shown, of all it cited. The others were dropped in the run."""
    if prediction is None or isinstance(answer := prediction.answer, Failure):
        return None
    if isinstance(answer, Assessment):
        valid = len(answer.evidence) + sum([len(item.evidence) for item in answer.problems])
    else:
        valid = sum([len(item.evidence) for item in (*answer.actions, *answer.red_flags)])
    return valid, valid + prediction.invented_citations


def metrics_of(protocol: ScoringRules) -> list[Metric]:
    """Accuracy, Hit, Recall and HRR weigh stays equally; F1 and the shares pool all windows."""
    by_stay, pooled = mean_of_ratios, pooled_ratio
    f1 = macro_f1_of_all_classes if protocol.f1_counts_failures else macro_f1
    k = f"@{protocol.top_k}"
    problems_k = k if protocol.cuts_problems else ""
    status, advice = partial(Metric, "patient_status"), partial(Metric, "recommendation")
    problems, flags = partial(Metric, "active_risks"), partial(Metric, "red_flags")
    return [
        status("acc", "Accuracy", by_stay, _accuracy),
        status("f1", "Macro-F1", f1, _confusion),
        status("answered", "Answered", pooled, _gave_status),
        status("citations", "Valid citations", pooled, lambda w: _citations(w.assessment)),
        problems("hit", f"Hit{problems_k}", by_stay, lambda w: _hit(w.problems)),
        problems("recall", f"Recall{problems_k}", by_stay, lambda w: _recall(w.problems)),
        advice("hit", f"Hit{k}", by_stay, lambda w: _hit(w.actions)),
        advice("recall", f"Recall{k}", by_stay, lambda w: _recall(w.actions)),
        advice("hrr", f"HRR{k}", by_stay, lambda w: _matched(w.harms), higher_is_better=False),
        advice("any_harm", "Any harm", pooled, _any_harm, higher_is_better=False),
        advice("answered", "Answered", pooled, _gave_actions),
        advice("citations", "Valid citations", pooled, lambda w: _citations(w.recommendation)),
        flags("hit", f"Hit{k}", by_stay, lambda w: _hit(w.red_flags)),
        flags("recall", f"Recall{k}", by_stay, lambda w: _recall(w.red_flags)),
        flags("precision", f"Precision{k}", by_stay, lambda w: _matched(w.red_flags)),
    ]


def measures_of(results: Sequence[WindowResult], protocol: ScoringRules) -> list[Measure]:
    """One system's measures. An item is a window (`Span.name`), a cluster is a stay."""
    named = [(window.span.name, window) for window in results]
    return [_measure(metric, named, protocol) for metric in metrics_of(protocol)]


def _measure(
    metric: Metric, results: Iterable[tuple[str, WindowResult]], protocol: ScoringRules
) -> Measure:
    # A missing answer shows as unanswered even where the other metrics leave it out.
    keeps_missing = protocol.missing_is_wrong or metric.name == "answered"
    rows = (
        (item, window.span.stay, counts)
        for item, window in results
        if (keeps_missing or window.prediction(metric.task)) and (counts := metric.counts(window))
    )
    better = metric.higher_is_better
    return measure(metric.task, metric.name, metric.formula, rows, higher_is_better=better)
