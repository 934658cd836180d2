"""Skill's intervals, where a row rests on two patients."""

from dataclasses import replace

import numpy as np
import pytest

from icubench.core.skill import as_skill, floor_of, patients_needed
from icubench.core.stats import Measure, compare, estimate, measure, point_value, pooled_ratio


def in_rings(labels, answers, size):
    """Accuracy. Each patient is also given the answers of the others in a ring of `size`."""
    pairs = [
        (patient, donor)
        for patient in range(len(labels))
        for donor in range(patient // size * size, patient // size * size + size)
        if donor != patient
    ]
    rows = [(answers[p] == labels[p], 1, answers[d] == labels[p], 1) for p, d in pairs]
    patients, donors = ([str(n) for n in column] for column in zip(*pairs, strict=True))
    both = Measure("", "acc", pooled_ratio, patients, patients, np.array(rows, float))
    return as_skill(replace(both, donors=donors))


def test_the_floor_is_the_score_of_the_swapped_answers():
    skill = in_rings([0, 0, 1], [0, 1, 1], 3)
    assert point_value(floor_of(skill)) == pytest.approx((0 + 1 / 2 + 1 / 2) / 3)
    assert (point_value(skill), estimate(skill).n) == (pytest.approx(2 / 3 - 1 / 3), 3)


@pytest.mark.parametrize(("reads", "size"), [(0, 6), (0.5, 6), (0.9, 2)])
def test_intervals_cover_the_true_skill(reads, size):
    """With a single donor, leaving out its side of the draw would cover about 85 times in 100."""
    rng = np.random.default_rng(size)

    def covers():
        labels, guesses = rng.integers(2, size=(2, 48))
        found = estimate(in_rings(labels, np.where(rng.random(48) < reads, labels, guesses), size))
        return found.low <= reads / 2 <= found.high

    assert 0.92 <= np.mean([covers() for _ in range(200)]) < 1


def test_a_reader_has_more_skill_than_a_fixed_answer_that_scores_more():
    labels = np.random.default_rng(0).random(120) < 0.85
    reader = labels & (np.arange(120) % 3 > 0)
    assert (reader == labels).mean() < labels.mean()
    gap = compare(in_rings(labels, reader, 6), in_rings(labels, [True] * 120, 6))
    assert gap.low > 0
    assert gap.p < 0.001


def test_the_patients_needed_are_those_of_the_textbook_formula():
    rows = [(str(n), str(n), (n % 2, 1)) for n in range(100)]
    coin, fixed = (measure("", "acc", pooled_ratio, r) for r in (rows, rows[::2]))
    needed = patients_needed([{"fixed": [fixed]}, {"coin": [coin]}], ("", "acc"), 100)
    assert needed == pytest.approx(2 * 2.8**2 * 0.25 / 0.05**2, rel=0.08)
