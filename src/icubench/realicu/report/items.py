"""What RealICU exports of each window, beyond the counts of the scores that are ratios."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from icubench.core.stats import LessFloor, Measure, pooled_ratio
from icubench.realicu.answers import STATUSES
from icubench.realicu.scoring import Scores
from icubench.realicu.scoring.metrics import CLASSES
from icubench.report.entrants import Entrant
from icubench.report.items import item_tables


def window_tables(entrants: Sequence[Entrant[Scores]]) -> dict[str, pa.Table]:
    """With the statuses themselves, and each one's F1 in `skill`, since macro-F1 is no ratio."""
    by_status = {e.name: [*_f1s(e.measure(("patient_status", "f1"), skill=True))] for e in entrants}
    answers = [
        {"system": entrant.name, "item": window.span.name, "cluster": window.span.stay}
        | {"repeat": window.repeat, "label": window.label.status, "status": window.status}
        for entrant in entrants
        for window in entrant.scores.results[entrant.system]
    ]
    return {**item_tables(entrants, by_status), "answers": pa.Table.from_pylist(answers)}


def _f1s(skill: Measure) -> Iterator[Measure]:
    """A status's F1 is twice its agreements, over how often the label and the answer say it."""
    if not skill.items:
        return
    by_class = skill.counts.reshape(len(skill.items), 2, len(CLASSES), 3)  # real, then swapped
    for place, status in enumerate((*STATUSES, "failed")):
        both, labelled, predicted = np.moveaxis(by_class[:, :, place], -1, 0)
        counts = np.stack([2 * both, labelled + predicted], axis=-1).reshape(-1, 4)
        yield replace(skill, metric=f"f1_{status}", formula=LessFloor(pooled_ratio), counts=counts)
