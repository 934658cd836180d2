"""Skill on RealICU: each window is scored again with the answers that its donors got."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from icubench.core.coded import Places
from icubench.core.skill import as_skill
from icubench.core.stats import Floats, Measure, mean_of_ratios, weighted_mean_of_ratios
from icubench.realicu.answers import STATUSES, Assessment, Failure, Prediction
from icubench.realicu.dataset.prediction_files import QUESTIONS, span_of
from icubench.realicu.matching.interface import Matcher
from icubench.realicu.names import Task
from icubench.realicu.scoring.donors import Donors, Loans
from icubench.realicu.scoring.metrics import CLASSES, Metric, confusion_counts, metrics_of
from icubench.realicu.scoring.pairing import count_found
from icubench.realicu.scoring.protocols import ScoringRules
from icubench.realicu.scoring.results import QUESTION_OF_TASK, Repeat, WindowResult, comparison_of
from icubench.realicu.scoring.trivial import unpaid
from icubench.realicu.scoring.window_measures import WindowNames

SKILL_METRICS = ("acc", "f1", "hit", "recall")

_CONFUSIONS = np.array([[confusion_counts(true, said) for said in CLASSES] for true in STATUSES])


class _Swaps(NamedTuple):
    """A row for each loan: a status is its place in `CLASSES`, and a list is a number of items."""

    loans: Loans
    labelled: Places
    real: Places  # what the taker's own answer said, or found
    swapped: Places  # and the lent one


def skill_measures(
    repeats: Iterable[Repeat], donors: Donors, protocol: ScoringRules, matcher: Matcher | None
) -> list[Measure]:
    """One system's skill. Answers are swapped within a repeat."""
    metrics = [metric for metric in metrics_of(protocol) if metric.name in SKILL_METRICS]
    free = matcher and unpaid(matcher)
    by_repeat = [dict(_swaps(repeat, donors, metrics, protocol, free)) for repeat in repeats]
    return [_skill(m, [swaps[m] for swaps in by_repeat], donors.names) for m in metrics]


def _swaps(
    repeat: Repeat,
    donors: Donors,
    metrics: Sequence[Metric],
    protocol: ScoringRules,
    matcher: Matcher | None,
) -> Iterator[tuple[Metric, _Swaps]]:
    result_of = {window.span: window for window in repeat.results}
    windows = [result_of.get(span) for span in donors.spans]
    for question in QUESTIONS:
        made = {span_of(p): p for p in repeat.predictions if p.task == question}
        answers = {span: p for span, p in made.items() if not isinstance(p.answer, Failure)}
        said = [answers.get(span) for span in donors.spans]
        scored = frozenset(s for s in donors.takers if protocol.missing_is_wrong or s in made)
        found: dict[tuple[Task, bool], _Swaps] = {}  # Hit and Recall share theirs
        for metric in (metric for metric in metrics if QUESTION_OF_TASK[metric.task] == question):
            task, by_stay = metric.task, metric.formula is mean_of_ratios
            if (task, by_stay) not in found:
                loans = donors.loans(scored, frozenset(answers), by_stay=by_stay)
                found[task, by_stay] = (
                    _statuses(loans, windows, said)
                    if task == "patient_status"
                    else _lists(task, loans, windows, said, protocol, matcher)
                )
            yield metric, found[task, by_stay]


def _statuses(
    loans: Loans, windows: Sequence[WindowResult | None], answers: Sequence[Prediction | None]
) -> _Swaps:
    labelled = np.array([CLASSES.index(w.label.status if w else None) for w in windows], np.intp)
    statuses = (
        p.answer.status if p and isinstance(p.answer, Assessment) else None for p in answers
    )
    said = np.array(list(map(CLASSES.index, statuses)), np.intp)
    loans = _taken_by(loans, np.flatnonzero(labelled != CLASSES.index(None)))
    return _Swaps(loans, labelled[loans.takers], said[loans.takers], said[loans.donors])


def _lists(
    task: Task,
    loans: Loans,
    windows: Sequence[WindowResult | None],
    answers: Sequence[Prediction | None],
    protocol: ScoringRules,
    matcher: Matcher | None,
) -> _Swaps:
    labelled = {place: w for place, w in enumerate(windows) if w and w.labelled(task)}
    if not labelled or matcher is None:
        return _Swaps(_taken_by(loans, []), *np.empty((3, 0), np.intp))
    first = next(iter(labelled.values())).label  # an answer reads alike against any label
    results = (window.list_for(task) if window else None for window in windows)
    lists = [
        result.lists if result else comparison_of(task, first, answer, protocol)
        for result, answer in zip(results, answers, strict=True)
    ]
    loans, places = _taken_by(loans, list(labelled)), np.array(list(labelled))
    # The window's own answer is matched here too, since a judge's verdicts are not for skill.
    found = count_found(lists, np.r_[places, loans.donors], np.r_[places, loans.takers], matcher)
    real, swapped = found[places.searchsorted(loans.takers)], found[len(places) :]
    references = np.array([len(compared.references) for compared in lists])
    return _Swaps(loans, references[loans.takers], real, swapped)


def _taken_by(loans: Loans, takers: Sequence[int] | Places) -> Loans:
    is_kept = np.isin(loans.takers, takers)
    return Loans._make(column[is_kept] for column in loans)


def _skill(metric: Metric, by_repeat: Sequence[_Swaps], names: WindowNames) -> Measure:
    """A row for each window and lent answer: the window's counts, then those with that answer."""
    takers = np.concatenate([swaps.loans.takers for swaps in by_repeat])
    donors = np.concatenate([swaps.loans.donors for swaps in by_repeat])
    counts = [
        np.hstack([_counts(metric, loans, labelled, given) for given in (real, swapped)])
        for loans, labelled, real, swapped in by_repeat
    ]
    formula = weighted_mean_of_ratios if metric.formula is mean_of_ratios else metric.formula
    both = names.measure(metric.task, metric.name, formula, takers, np.vstack(counts))
    return as_skill(replace(both, donors=names.patients.rows(donors)))


def _counts(metric: Metric, loans: Loans, labelled: Places, given: Places) -> Floats:
    """The metric's counts for each row, as far as the row weighs."""
    weights = loans.shares * loans.weights
    if metric.name == "f1":
        return np.asarray(_CONFUSIONS[labelled, given] * weights[:, np.newaxis])
    if metric.name == "recall":
        values = given / labelled
    else:
        values = np.where(given > 0 if metric.name == "hit" else given == labelled, 1.0, 0.0)
    return np.column_stack([values * weights, weights, loans.shares])
