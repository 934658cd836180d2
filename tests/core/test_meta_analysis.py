import numpy as np
import pytest
from statsmodels.stats.meta_analysis import combine_effects

from icubench.core.meta_analysis import pool


@pytest.mark.parametrize("seed", range(20))
def test_pooling_agrees_with_statsmodels(seed):
    random = np.random.default_rng(seed)
    errors = random.uniform(0.01, 0.06, size=random.integers(2, 12))
    values = random.normal(0.2, np.hypot(errors, 0.05 if seed % 2 else 0))

    ours = pool(values, errors)
    theirs = combine_effects(values, errors**2, method_re="pm", use_t=True, atol=1e-7)

    assert ours.value == pytest.approx(theirs.mean_effect_re)
    assert ours.tau**2 == pytest.approx(theirs.tau2, abs=1e-9)
    assert ours.weights == pytest.approx(theirs.weights_rel_re)
    assert ours.i_squared == pytest.approx(max(0, theirs.i2))
    assert ours.p == pytest.approx(theirs.test_homogeneity().pvalue)
    _, plain, _, hartung_knapp = theirs.conf_int(use_t=True)
    assert (ours.low, ours.high) == pytest.approx(min(plain, hartung_knapp, key=lambda ci: ci[0]))


@pytest.mark.parametrize("sites", [2, 3, 8])
def test_the_interval_covers_the_mean_of_sites_that_truly_differ(sites):
    random, covered = np.random.default_rng(0), 0
    for _ in range(400):
        errors = random.uniform(0.01, 0.05, size=sites)
        pooled = pool(random.normal(0.2, np.hypot(errors, 0.06)), errors)
        covered += pooled.low <= 0.2 <= pooled.high
    assert covered / 400 > 0.92
