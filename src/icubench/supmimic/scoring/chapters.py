"""Section 4.6 and Figure 4: accuracy by ICD chapter. Each diagnosis is one observation."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc, stdtr  # scipy.stats takes ten times as long to import

from icubench.core.stats import holm
from icubench.supmimic.dataset import TASKS, Diagnosis, Task
from icubench.supmimic.scoring.metrics import ItemResult

_NO_SPREAD = 1e-12


class ChapterScore(NamedTuple):
    chapter: str
    task: Task
    diagnoses: int
    accuracy: float
    p: float | None  # paired t-test against BA; None for BA and where it is undefined
    p_holm: float | None = None  # corrected for all of this system's chapter tests


class Anova(NamedTuple):
    """Does accuracy on this task differ between chapters?"""

    task: Task
    f: float | None
    p: float | None


def chapter_scores(
    results: Sequence[ItemResult], diagnoses: Mapping[str, Diagnosis]
) -> tuple[list[ChapterScore], list[Anova]]:
    marks: defaultdict[tuple[str, Task], list[bool]] = defaultdict(list)
    for result in results:
        marks[result.item.diagnosis, result.item.task].append(result.correct)
    cells: defaultdict[tuple[str, Task], dict[str, float]] = defaultdict(dict)
    for (diagnosis, task), marked in marks.items():
        cells[diagnoses[diagnosis].chapter, task][diagnosis] = fmean(marked)

    scores = []
    for (chapter, task), accuracies in cells.items():
        basic = cells.get((chapter, "BA"), {})
        gaps = [accuracies[name] - basic[name] for name in accuracies if name in basic]
        mean = fmean(accuracies.values())
        scores.append(ChapterScore(chapter, task, len(accuracies), mean, _paired_t(gaps)))
    scores.sort(key=lambda score: (score.chapter, TASKS.index(score.task)))
    adjusted = iter(holm([score.p for score in scores if score.p is not None]))
    scores = [s if s.p is None else s._replace(p_holm=next(adjusted)) for s in scores]

    return scores, [
        _anova(task, [list(cell.values()) for key, cell in cells.items() if key[1] == task])
        for task in TASKS
    ]


def _paired_t(gaps: Sequence[float]) -> float | None:
    if len(gaps) < 2 or (spread := np.std(gaps, ddof=1)) < _NO_SPREAD:
        return None
    return float(2 * stdtr(len(gaps) - 1, -abs(fmean(gaps)) * np.sqrt(len(gaps)) / spread))


def _anova(task: Task, groups: Sequence[Sequence[float]]) -> Anova:
    everything = [value for group in groups for value in group]
    within = sum(len(group) * float(np.var(group)) for group in groups)
    if len(groups) < 2 or within < _NO_SPREAD:
        return Anova(task, None, None)
    between = sum(len(group) * (fmean(group) - fmean(everything)) ** 2 for group in groups)
    freedom = len(groups) - 1, len(everything) - len(groups)
    f = (between / freedom[0]) / (within / freedom[1])
    return Anova(task, f, float(fdtrc(*freedom, f)))
