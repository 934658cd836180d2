"""Agreement per task. In each overlap the second set is the reference for precision and recall."""

from collections.abc import Sequence
from dataclasses import replace

from icubench.core.stats import Floats, Measure, pooled_ratio, ratio
from icubench.realicu.agreement.overlap import SCORED_LISTS, Overlap
from icubench.realicu.scoring.metrics import confusion_counts, macro_f1_of_all_classes
from icubench.realicu.scoring.window_measures import window_measure


def agreement_measures(overlaps: Sequence[Overlap]) -> list[Measure]:
    """Pooled over the overlaps. F1 is twice the pairs over the items of both sets."""
    statuses = [
        (span, confusion_counts(theirs.status, ours.status))
        for overlap in overlaps
        for span, (ours, theirs) in overlap.windows.items()
        if ours.status and theirs.status
    ]
    found = [
        window_measure("patient_status", "f1", macro_f1_of_all_classes, statuses),
        window_measure("patient_status", "acc", _observed_agreement, statuses),
        replace(window_measure("patient_status", "kappa", _cohens_kappa, statuses), bounds=(-1, 1)),
    ]
    for listed in SCORED_LISTS:
        task = listed.task
        sizes = [
            (span, *overlap.sizes(span, listed))
            for overlap in overlaps
            for span in overlap.windows
            if (span, listed) in overlap.lists
        ]
        found += [
            window_measure(task, "f1", pooled_ratio, [(s, (2 * m, a + b)) for s, m, a, b in sizes]),
            window_measure(task, "precision", pooled_ratio, [(s, (m, a)) for s, m, a, _ in sizes]),
            window_measure(task, "recall", pooled_ratio, [(s, (m, b)) for s, m, _, b in sizes]),
        ]
    return found


def _observed_agreement(totals: Floats, weights: Floats) -> Floats:
    pooled = weights @ totals
    return ratio(pooled[:, 0::3].sum(axis=1), pooled[:, 1::3].sum(axis=1))


def _cohens_kappa(totals: Floats, weights: Floats) -> Floats:
    pooled = weights @ totals
    theirs, ours = pooled[:, 1::3], pooled[:, 2::3]
    by_chance = ratio((theirs * ours).sum(axis=1), theirs.sum(axis=1) ** 2)
    return ratio(_observed_agreement(totals, weights) - by_chance, 1 - by_chance)
