"""Agreement per task. In each overlap the second set is the reference for precision and recall."""

from collections.abc import Iterable, Sequence

from icubench.core.stats import Floats, Formula, Measure, measure, pooled_ratio, ratio
from icubench.realicu.agreement.overlap import LIST_TASKS, Overlap
from icubench.realicu.dataset.label_files import Span
from icubench.realicu.scoring.metrics import confusion_counts, macro_f1_of_all_classes


def agreement_measures(overlaps: Sequence[Overlap]) -> list[Measure]:
    """Pooled over the overlaps. F1 is twice the pairs over the items of both sets."""
    statuses = [
        (span, confusion_counts(theirs.status, ours.status))
        for overlap in overlaps
        for span, (ours, theirs) in overlap.windows.items()
        if ours.status and theirs.status
    ]
    found = [
        _by_window("patient_status", "f1", macro_f1_of_all_classes, statuses),
        _by_window("patient_status", "acc", _observed_agreement, statuses),
        _by_window("patient_status", "kappa", _cohens_kappa, statuses),
    ]
    for task in LIST_TASKS:
        sizes = [
            (span, len(shared.partners), len(shared.first), len(shared.second))
            for overlap in overlaps
            for (span, listed_task), shared in overlap.lists.items()
            if listed_task == task
        ]
        found += [
            _by_window(task, "f1", pooled_ratio, [(s, (2 * m, a + b)) for s, m, a, b in sizes]),
            _by_window(task, "precision", pooled_ratio, [(s, (m, a)) for s, m, a, _ in sizes]),
            _by_window(task, "recall", pooled_ratio, [(s, (m, b)) for s, m, _, b in sizes]),
        ]
    return found


def _by_window(
    task: str, metric: str, formula: Formula, rows: Iterable[tuple[Span, Sequence[float]]]
) -> Measure:
    """A window that several pairs share is still one item."""
    return measure(task, metric, formula, ((span.name, span.stay, row) for span, row in rows))


def _observed_agreement(totals: Floats, weights: Floats) -> Floats:
    pooled = weights @ totals
    return ratio(pooled[:, 0::3].sum(axis=1), pooled[:, 1::3].sum(axis=1))


def _cohens_kappa(totals: Floats, weights: Floats) -> Floats:
    pooled = weights @ totals
    theirs, ours = pooled[:, 1::3], pooled[:, 2::3]
    by_chance = ratio((theirs * ours).sum(axis=1), theirs.sum(axis=1) ** 2)
    return ratio(_observed_agreement(totals, weights) - by_chance, 1 - by_chance)
