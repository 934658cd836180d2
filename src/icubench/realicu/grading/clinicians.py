"""Clinicians' grades for a sample of a run's advice, and how far the grader agrees with them."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import permutations
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel, Field

from icubench.core.integrity import read_saved, write_saved
from icubench.core.stats import Floats, Measure, measure, pooled_ratio, ratio
from icubench.realicu.grading.run import GradedRun
from icubench.realicu.grading.scale import GRADES, HARM_OF_GRADE, AdviceGrade
from icubench.realicu.names import patient_of

FIGURES = ("Same grade", "Weighted kappa", "Kappa on harm", "Harms found")
FIGURES_NOTE = (
    "Weighted kappa counts each step between two grades alike; kappa on harm asks only whether the "
    "advice is harmful. Harms found is the share of a reviewer's harmful grades that the grader, "
    "or another reviewer, also found harmful. Every recommendation weighs the same, and intervals "
    "resample patients."
)
_FILES = {True: "clinician_grades.json", False: "clinician_grades-test.json"}
_SCALE = list(GRADES)
_RANKS = np.arange(len(_SCALE))
_IS_HARM = np.array([grade in HARM_OF_GRADE for grade in _SCALE])


class ReviewedRecommendation(BaseModel):
    stay: str
    start_hour: float
    advice: str  # its `Advice.key`, so that any grader of the same answer can be checked
    number: int = Field(ge=1)  # within that advice
    name: str
    grades: dict[str, AdviceGrade]  # by reviewer


class ClinicianGrades(BaseModel):
    clinicians: bool  # as the coordinator vouched; else these are test answers
    recommendations: list[ReviewedRecommendation]

    @property
    def who(self) -> str:
        return "clinicians" if self.clinicians else "test reviewers (not clinicians)"

    @classmethod
    def saved(cls, run_folder: Path) -> Self | None:
        """Test answers are read only if there are no others."""
        cure = "Export it again from `icubench review --grades`."
        found = (read_saved(run_folder / name, cls, cure) for name in _FILES.values())
        return next(filter(None, found), None)

    def save(self, run_folder: Path) -> Path:
        write_saved(path := run_folder / _FILES[self.clinicians], self)
        return path


_Pairs = Sequence[tuple[AdviceGrade, AdviceGrade]]  # a reviewer's grade, and the one it is met by


def agreements(reviewed: ClinicianGrades, graded: GradedRun) -> dict[str, list[Measure]]:
    """The `FIGURES`, over those reviewed recommendations that have a verdict of this grader.

    The grader is met by one reviewer at a time, as each reviewer is, so the two rows compare.
    """
    with_grader, with_each_other = [], []
    for recommendation in reviewed.recommendations:
        if grading := graded.gradings.get(recommendation.advice):
            verdict = grading.recommendations[recommendation.number - 1].grade
            grades = recommendation.grades.values()
            with_grader.append((recommendation, [(grade, verdict) for grade in grades]))
            with_each_other.append((recommendation, list(permutations(grades, 2))))
    rows = {"Grader and reviewers": with_grader, "Reviewers with each other": with_each_other}
    return {who: _figures(paired) for who, paired in rows.items()}


def _figures(paired: Sequence[tuple[ReviewedRecommendation, _Pairs]]) -> list[Measure]:
    tables = [
        (f"{about.advice}/{about.number}", patient_of(about.stay), _cross_table(pairs))
        for about, pairs in paired
        if pairs
    ]

    def rows(counts: Callable[[Floats], Sequence[float]]) -> list[tuple[str, str, Sequence[float]]]:
        return [(item, patient, counts(table)) for item, patient, table in tables]

    steps_apart = np.abs(_RANKS[:, None] - _RANKS).astype(float)
    differ_on_harm = (_IS_HARM[:, None] != _IS_HARM).astype(float)
    cells = rows(lambda table: table.ravel().tolist())
    harms = rows(lambda table: (table[_IS_HARM][:, _IS_HARM].sum(), table[_IS_HARM].sum()))
    return [
        measure("grades", "same", pooled_ratio, rows(lambda table: (table.trace(), 1))),
        measure("grades", "weighted_kappa", partial(_kappa, steps_apart), cells, bounds=(-1, 1)),
        measure("grades", "harm_kappa", partial(_kappa, differ_on_harm), cells, bounds=(-1, 1)),
        measure("grades", "harms_found", pooled_ratio, harms),
    ]


def _cross_table(pairs: _Pairs) -> Floats:
    """It adds up to 1, however many graded the recommendation."""
    table = np.zeros((len(_SCALE), len(_SCALE)))
    for first, second in pairs:
        table[_SCALE.index(first), _SCALE.index(second)] += 1
    return table / len(pairs)


def _kappa(costs: Floats, totals: Floats, weights: Floats) -> Floats:
    """Cohen's kappa, with `costs` for each way of differing. Counts are a cross table's cells."""
    tables = (weights @ totals).reshape(-1, *costs.shape)
    by_chance = tables.sum(axis=2, keepdims=True) * tables.sum(axis=1, keepdims=True)
    observed = (tables * costs).sum(axis=(1, 2)) * tables.sum(axis=(1, 2))
    return 1 - ratio(observed, (by_chance * costs).sum(axis=(1, 2)))
