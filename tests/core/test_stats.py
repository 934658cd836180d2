from dataclasses import replace

import numpy as np
import pytest

from icubench.core.stats import (
    compare,
    estimate,
    holm,
    mean_of_ratios,
    measure,
    point_value,
    pooled_ratio,
)


def accuracy(right_by_patient, formula=pooled_ratio):
    rows = [
        (f"{patient}/{window}", str(patient), (right, 1))
        for patient, windows in enumerate(right_by_patient)
        for window, right in enumerate(windows)
    ]
    return measure("status", "accuracy", formula, rows)


def clustered(rng, patients):
    """Patients differ a lot, so their windows are far from independent. The truth is 0.6."""
    return [rng.random(rng.integers(5, 25)) < rng.beta(1.8, 1.2) for _ in range(patients)]


def test_pooling_weighs_windows_and_averaging_weighs_patients():
    right = [[1, 1, 1], [0]]
    assert point_value(accuracy(right)) == 0.75
    assert point_value(accuracy(right, mean_of_ratios)) == 0.5


def test_what_cannot_be_computed_is_undefined():
    assert point_value(accuracy([])) is None
    assert estimate(accuracy([])).value is None
    one_patient = estimate(accuracy([[1, 0]]))
    assert (one_patient.value, one_patient.low, one_patient.high) == (0.5, None, None)


@pytest.mark.parametrize("formula", [pooled_ratio, mean_of_ratios])
@pytest.mark.parametrize("patients", [12, 94])
def test_intervals_cover_the_truth_95_times_in_100_on_clustered_data(formula, patients):
    rng = np.random.default_rng(patients)
    found = [estimate(accuracy(clustered(rng, patients), formula)) for _ in range(600)]
    coverage = np.mean([one.low <= 0.6 <= one.high for one in found])
    assert 0.925 <= coverage <= 0.975


def test_equal_systems_are_called_different_about_5_times_in_100():
    rng = np.random.default_rng(3)

    def p_value():
        first = clustered(rng, 30)
        second = [rng.random(len(windows)) < rng.beta(1.8, 1.2) for windows in first]
        return compare(accuracy(first), accuracy(second)).p

    assert 0.025 <= np.mean([p_value() < 0.05 for _ in range(400)]) <= 0.08


def test_a_score_of_0_or_1_gets_the_exact_interval_for_its_patients():
    never, always = (estimate(accuracy([[right] * 5] * 20)) for right in (0, 1))
    assert (never.low, never.high) == (0, pytest.approx(0.1684, abs=1e-4))  # binomial, 0 of 20
    assert (always.low, always.high) == (pytest.approx(1 - never.high), 1)
    assert estimate(accuracy([[1] * 5] + [[0] * 5] * 19)).high > never.high


def test_a_patients_stays_are_averaged_apart_and_resampled_together():
    right = [[1], [1, 1, 1], [0], [0, 0], [1, 0], [0, 1]] * 4
    apart = accuracy(right, mean_of_ratios)
    patients = [str(int(stay) // 2) for stay in apart.clusters]
    apart, together = (
        estimate(apart),
        estimate(replace(apart, stays=apart.clusters, clusters=patients)),
    )
    assert (together.value, together.clusters) == (apart.value, 12)
    assert together.high - together.low > 1.3 * (apart.high - apart.low)


def test_a_comparison_uses_only_shared_items():
    difference = compare(accuracy([[1, 1], [1, 0], [0, 0]]), accuracy([[1, 0], [0, 0]]))
    assert (difference.value, difference.n) == (0.5, 4)


def test_holm_on_a_worked_example():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
