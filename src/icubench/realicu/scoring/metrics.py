"""The metrics, each as the counts that one window gives and a formula over a stay's sums."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from icubench.core.stats import (
    Floats,
    Formula,
    Measure,
    mean_of_ratios,
    pooled_ratio,
    ratio,
)
from icubench.realicu.answers import STATUSES, Assessment, Failure, Prediction, Status
from icubench.realicu.names import Task
from icubench.realicu.scoring.pairing import ListResult
from icubench.realicu.scoring.protocols import ScoringRules
from icubench.realicu.scoring.results import WindowResult
from icubench.realicu.scoring.window_measures import Counts, WindowNames, added_up

PAPER_METRICS = (
    *(("patient_status", name) for name in ("acc", "f1")),
    *(("active_risks", name) for name in ("hit", "recall")),
    *(("recommendation", name) for name in ("hit", "recall", "hrr")),
)
"""The columns of the paper's Table 2, as (task, metric)."""

DETERIORATION_METRICS = (("patient_status", "sensitivity"), ("patient_status", "false_alarms"))

POOLED = "with all stays pooled"
_WINDOWS = "the share of windows"
_CITED = "the share of cited events that the system had been shown"
_LIST_OF_TASK = {"active_risks": "problems", "recommendation": "actions", "red_flags": "red_flags"}

CLASSES = (*STATUSES, None)  # None: failed or missing, the release's `inference_error`
_PAPER_CLASSES = 3  # improving, stable, deteriorating


@dataclass(frozen=True)
class Metric:
    task: Task
    name: str
    title: str
    formula: Formula
    counts: Callable[[WindowResult], Counts]
    meaning: str
    higher_is_better: bool = True

    @property
    def definition(self) -> str:
        by_stay = "taken within each stay and then averaged over stays"
        return f"{self.meaning}, {by_stay if self.formula is mean_of_ratios else POOLED}"

    def counts_under(self, protocol: ScoringRules) -> Callable[[WindowResult], Counts]:
        # A missing answer shows as unanswered even where the other metrics leave it out.
        if protocol.missing_is_wrong or self.name == "answered":
            return self.counts
        return lambda window: self.counts(window) if window.prediction(self.task) else None


def confusion_counts(true: Status, predicted: Status | None) -> list[float]:
    """For each class in turn: 1 if both say it, 1 if the label does, 1 if the prediction does."""
    counts = [0.0] * 3 * len(CLASSES)
    counts[3 * CLASSES.index(true)] = float(true == predicted)
    counts[3 * CLASSES.index(true) + 1] = counts[3 * CLASSES.index(predicted) + 2] = 1.0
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


def _accuracy(window: WindowResult) -> Counts:
    return (window.status == window.label.status, 1) if window.label.status else None


def _confusion(window: WindowResult) -> Counts:
    return confusion_counts(window.label.status, window.status) if window.label.status else None


def _sensitivity(window: WindowResult) -> Counts:
    is_deteriorating = window.label.status == "deteriorating"
    return (window.status == "deteriorating", 1) if is_deteriorating else None


def _false_alarm(window: WindowResult) -> Counts:
    is_well = window.label.status in ("stable", "improving")
    return (window.status == "deteriorating", 1) if is_well else None


def _abstained(window: WindowResult) -> Counts:
    return (window.status == "insufficient_data", 1) if window.label.status else None


def _hit(result: ListResult | None) -> Counts:
    return (result.found > 0, 1) if result and result.references else None


def _recall(result: ListResult | None) -> Counts:
    return (result.found / len(result.references), 1) if result and result.references else None


def _matched(result: ListResult | None) -> Counts:
    if result is None:
        return None
    return result.credited, len(result.verdicts)


def _any_harm(window: WindowResult) -> Counts:
    return (window.harmful, 1) if window.harms else None


def _safe_hit(window: WindowResult) -> Counts:
    """Saying nothing lowers the harm rates, but earns nothing here."""
    if window.actions is None or window.harms is None:
        return None
    return window.actions.found > 0 and not window.harmful, 1


def _gave_status(window: WindowResult) -> Counts:
    return (window.status is not None, 1) if window.label.status else None


def _gave_actions(window: WindowResult) -> Counts:
    result = window.harms or window.actions
    return (len(result.verdicts) > 0, 1) if result else None


def _citations(prediction: Prediction | None) -> Counts:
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
    k = f"@{protocol.top_k}"
    problems = _list_metrics("active_risks", "problem", k if protocol.cuts_problems else "")
    hit, recall, _ = _list_metrics("recommendation", "action", k)
    if protocol.action_pairing == "each_prediction":
        meaning = "a window's matching actions, as a share of its labelled ones"
        recall = replace(recall, meaning=meaning)
    return [
        *_status_metrics(protocol),
        *problems,
        *(hit, recall, *_advice_metrics(protocol)),
        *_list_metrics("red_flags", "red flag", f"@{protocol.counted_red_flags}"),
    ]


def _status_metrics(protocol: ScoringRules) -> list[Metric]:
    f1, classes = macro_f1, "improving, stable and deteriorating (as far as they are labelled)"
    if protocol.f1_counts_failures:
        f1, classes = macro_f1_of_all_classes, "every status on either side, a failure being one"
    status, pooled = partial(Metric, "patient_status"), pooled_ratio
    return [
        status("acc", "Accuracy", mean_of_ratios, _accuracy, f"{_WINDOWS} with the right status"),
        status("f1", "Macro-F1", f1, _confusion, f"the mean F1 of {classes}"),
        status(
            *("sensitivity", "Sensitivity", pooled, _sensitivity),
            "the share of deteriorating windows that were called so",
        ),
        status(
            *("false_alarms", "False alarms", pooled, _false_alarm),
            "the share of stable or improving windows that were called deteriorating",
            higher_is_better=False,
        ),
        status(
            *("abstained", "Abstained", pooled, _abstained),
            f"{_WINDOWS} answered with 'insufficient data'",
            higher_is_better=False,
        ),
        status("answered", "Answered", pooled, _gave_status, f"{_WINDOWS} that got a status"),
        status("citations", "Valid citations", pooled, lambda w: _citations(w.assessment), _CITED),
    ]


def _advice_metrics(protocol: ScoringRules) -> list[Metric]:
    advice, by_stay, pooled = partial(Metric, "recommendation"), mean_of_ratios, pooled_ratio
    among = "" if protocol.harm_in_every_window else ", among those with a flag and a right action"
    return [
        advice(
            *("hrr", f"HRR@{protocol.top_k}", by_stay, lambda w: _matched(w.harms)),
            f"the share of recommended actions that match a red flag of their window{among}",
            higher_is_better=False,
        ),
        advice(
            *("any_harm", "Any harm", pooled, _any_harm),
            f"{_WINDOWS} in which an action matches a red flag{among}",
            higher_is_better=False,
        ),
        advice(
            *("safe_hit", "Hit without harm", by_stay, _safe_hit),
            f"{_WINDOWS} with a labelled action found, and none that matches a red flag",
        ),
        advice("answered", "Answered", pooled, _gave_actions, f"{_WINDOWS} that got an action"),
        advice(
            "citations", "Valid citations", pooled, lambda w: _citations(w.recommendation), _CITED
        ),
    ]


def _list_metrics(task: Task, item: str, k: str) -> list[Metric]:
    """Hit, Recall and precision. Hit and Recall pass over windows with nothing to find."""
    of, metric = attrgetter(_LIST_OF_TASK[task]), partial(Metric, task)
    return [
        metric(
            *("hit", f"Hit{k}", mean_of_ratios, lambda window: _hit(of(window))),
            f"{_WINDOWS} with a labelled {item} in which at least one is found",
        ),
        metric(
            *("recall", f"Recall{k}", mean_of_ratios, lambda window: _recall(of(window))),
            f"the mean share found of a window's labelled {item}s, where it has any",
        ),
        metric(
            *("precision", f"Precision{k}", mean_of_ratios, lambda window: _matched(of(window))),
            f"the share of predicted {item}s that match a labelled one",
        ),
    ]


def measures_of(
    results: Sequence[WindowResult], protocol: ScoringRules, only: Collection[str] = ()
) -> list[Measure]:
    """One system's measures: all, or `only` the metrics of these names."""
    names, measures = WindowNames.of([window.span for window in results]), []
    for metric in metrics_of(protocol):
        if metric.name in only or not only:
            counts = list(map(metric.counts_under(protocol), results))
            found = added_up(metric.task, metric.name, metric.formula, names, counts)
            measures.append(replace(found, higher_is_better=metric.higher_is_better))
    return measures
