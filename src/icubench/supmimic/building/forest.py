"""The random forests: one ranks a diagnosis's features, and another is the `forest` baseline."""

from collections.abc import Iterator

import lightgbm
import numpy as np
from numpy.typing import NDArray

from icubench.core.stats import Floats
from icubench.supmimic.building.mining import Rows

_TREES = 100
_FEATURES_A_TREE = 90
_FEWEST_TO_LEARN_FROM = 5
_FOLDS = 3
_MOST_NEGATIVES_COMPARED = 5000


def rank_features(
    matrix: Floats, positives: Rows, negatives: Rows, random: np.random.Generator
) -> Rows:
    """Column numbers, by the impurity that the forest removes with them. Constants come last."""
    forest, used = _train(matrix, positives, negatives, random)
    importance = np.full(matrix.shape[1], -1.0)
    importance[used] = forest.feature_importance("gain")
    return (-importance).argsort(kind="stable")


def can_hold_out(positives: Rows, negatives: Rows, asked: Rows) -> bool:
    """Whether enough patients to learn from are left outside the items."""
    left = (len(_without(asked, rows)) for rows in (positives, negatives))
    return min(left) >= _FEWEST_TO_LEARN_FROM


def baseline_probabilities(
    matrix: Floats, positives: Rows, negatives: Rows, asked: Rows, random: np.random.Generator
) -> Iterator[tuple[int, float]]:
    """The probability for each asked row, from a forest that was not trained on it.

    It is trained on nobody who is asked about. If that leaves too few, it is cross-fitted.
    """
    folds = 1 if can_hold_out(positives, negatives, asked) else min(_FOLDS, len(asked))
    by_label = asked[np.isin(asked, positives).argsort(kind="stable")]
    for fold in range(folds):
        held_out = by_label[fold::folds]
        sick, healthy = _without(held_out, positives), _without(held_out, negatives)
        if len(sick) and len(healthy):
            forest, used = _train(matrix, sick, healthy, random)
            found = np.asarray(forest.predict(matrix[np.ix_(held_out, used)], num_threads=1))
            yield from zip(held_out.tolist(), found.clip(0, 1).round(2).tolist(), strict=True)


def single_feature_aucs(
    values: Floats, categorical: NDArray[np.bool_], positives: Rows, negatives: Rows
) -> Iterator[float]:
    """How well each column alone separates the labels, from 0.5 to 1."""
    negatives = negatives[:: -(-len(negatives) // _MOST_NEGATIVES_COMPARED)]
    for column, is_category in zip(values.T, categorical, strict=True):
        sick, healthy = column[positives], column[negatives]
        if is_category and column.max() > 1 and len(healthy) > 1:
            sick, healthy = _as_odds(sick.astype(np.intp), healthy.astype(np.intp))
        healthy = np.sort(healthy)
        below = healthy.searchsorted(sick, "left") + healthy.searchsorted(sick, "right")
        auc = float(below.mean()) / (2 * len(healthy))
        yield max(auc, 1 - auc)


def _without(unwanted: Rows, rows: Rows) -> Rows:
    return rows[np.isin(rows, unwanted, invert=True)]


def _as_odds(sick: Rows, healthy: Rows) -> tuple[Floats, Floats]:
    """Put categories in order on half the stays, and return the other half in that order."""
    levels = max(sick.max(), healthy.max()) + 1
    with_it, without = (np.bincount(codes[::2], minlength=levels) + 1 for codes in (sick, healthy))
    return (with_it / without)[sick[1::2]], (with_it / without)[healthy[1::2]]


def _train(
    matrix: Floats, positives: Rows, negatives: Rows, random: np.random.Generator
) -> tuple[lightgbm.Booster, Rows]:
    """A forest on a 1:1 sample, and the columns that it was given: those that vary there."""
    size = min(len(positives), len(negatives))
    rows = [random.choice(side, size, replace=False) for side in (positives, negatives)]
    sample, labels = matrix[np.concatenate(rows)], np.repeat([1.0, 0.0], size)
    varies = np.ptp(sample, axis=0) > 0
    used = np.flatnonzero(varies if varies.any() else ~varies)
    parameters = {
        "boosting": "rf",
        "objective": "regression",  # on 0/1 labels this is Gini impurity, and a leaf is a share
        "bagging_fraction": 0.632,  # the share of rows that a bootstrap sample reaches
        "bagging_freq": 1,
        "feature_fraction": min(0.7, _FEATURES_A_TREE / len(used)),
        "num_leaves": min(32, 2 * size),
        "min_data_in_leaf": min(5, max(1, len(labels) // 20)),
        "max_bin": 31,
        "min_data_in_bin": 1,
        "bin_construct_sample_cnt": 1000,
        "enable_bundle": False,
        "feature_pre_filter": False,
        "force_col_wise": True,
        "deterministic": True,
        "num_threads": 1,  # diagnoses run side by side instead
        "seed": int(random.integers(2**31)),
        "verbosity": -1,
    }
    data = lightgbm.Dataset(sample.take(used, axis=1), labels)
    # Without this flag the forest is copied through text, which takes longer than a small fit.
    return lightgbm.train(parameters, data, _TREES, keep_training_booster=True), used
