"""Skill: a score less its floor, which is the score of the same answers given to other patients.

A system that ignores the patient answers the others just as well, so its skill is 0 whatever it
says. Each benchmark decides who the other patients are.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from math import ceil, sqrt

from icubench.core.stats import LessFloor, Measure, standard_error

WORTHWHILE_DIFFERENCE = 0.05
_ERRORS_TO_SHOW_IT = 1.96 + 0.84  # a two-sided test at 5%, with a power of 80%


def as_skill(both: Measure) -> Measure:
    """Each row of `both` holds the counts of the real answer, then those of the swapped one."""
    return replace(both, formula=LessFloor(both.formula), bounds=(-1, 1))


def floor_of(skill: Measure) -> Measure:
    """The score of the swapped answers."""
    assert isinstance(skill.formula, LessFloor)
    swapped = skill.counts[:, skill.counts.shape[-1] // 2 :] if skill.items else skill.counts
    return replace(skill, formula=skill.formula.formula, counts=swapped, bounds=(0, 1))


def patients_needed(
    candidates: Iterable[Mapping[str, Sequence[Measure]]], key: tuple[str, str], patients: int
) -> int | None:
    """How many would show a worthwhile difference in a measure, going by `patients` scored.

    It takes two systems that vary independently, and as much as the most variable one here.
    Systems tend to fail on the same patients, so this errs high. Of `candidates`, measures by
    system, the first that varies at all is used: a fixed answer's skill does not.
    """
    for by_system in candidates:
        measures = (m for listed in by_system.values() for m in listed if (m.task, m.metric) == key)
        if (error := max((standard_error(m) or 0 for m in measures), default=0)) > 1e-9:
            visible = _ERRORS_TO_SHOW_IT * sqrt(2) * error  # with this many patients
            return ceil(patients * (visible / WORTHWHILE_DIFFERENCE) ** 2)
    return None
