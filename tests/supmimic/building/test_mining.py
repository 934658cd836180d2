"""Mined pairs against brute force in exact fractions, written straight from Equations 1 to 5."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from icubench import api
from icubench.supmimic.building import mining
from icubench.supmimic.dataset import open_benchmark
from support.supmimic_tables import FIRST_STAY, write_table


def gap_between(cells, categorical):
    known = [cell for cell in cells if cell is not None] or [0]
    if categorical:
        filler = max(sorted(set(known)), key=known.count)
    else:
        filler = Fraction(sum(known), len(known))
    filled = [filler if cell is None else cell for cell in cells]
    if categorical:
        return lambda a, b: Fraction(filled[a] != filled[b])
    span = max(filled) - min(filled) or 1
    return lambda a, b: Fraction(abs(filled[a] - filled[b])) / span


def brute_force(columns, positives, negatives, count, reuse):
    gaps = [gap_between(*column) for column in columns]

    def measured(pairs):
        return [(a, b, sum(gap(a, b) for gap in gaps) / len(gaps)) for a, b in pairs]

    def best(eligible, sign):
        chosen = []
        for a, b, distance in sorted(eligible, key=lambda pair: (sign * pair[2], *pair[:2])):
            if reuse or not any({a, b} & set(pair[:2]) for pair in chosen):
                chosen.append((a, b, pytest.approx(float(distance), abs=1e-11)))
        return chosen[:count]

    within = measured(itertools.combinations(positives, 2))
    ordered = sorted(distance for *_, distance in within)

    def percentile(share):
        place = share * (len(ordered) - 1)
        low, high = ordered[math.floor(place)], ordered[math.ceil(place)]
        return low + (high - low) * (place % 1)

    theta, phi = percentile(Fraction(1, 4)), percentile(Fraction(3, 4))
    across = measured(itertools.product(positives, negatives))
    return (
        pytest.approx(float(theta), abs=1e-11),
        pytest.approx(float(phi), abs=1e-11),
        best([pair for pair in across if pair[2] < theta], 1),
        best([pair for pair in within if pair[2] > phi], -1),
    )


@st.composite
def cohorts(draw, gaps):
    """Few distinct values make ties; a top value of 0 makes a constant column."""
    stays = draw(st.integers(4, 24))
    columns = []
    for _ in range(draw(st.integers(1, 5))):
        categorical = draw(st.booleans())
        cell = st.integers(0, draw(st.sampled_from([0, 1, 3] if categorical else [0, 3, 10, 999])))
        cell = st.one_of(cell, cell, st.none()) if gaps else cell
        columns.append((draw(st.lists(cell, min_size=stays, max_size=stays)), categorical))
    order = draw(st.permutations(range(stays)))
    cut = draw(st.integers(2, stays - 1))
    return columns, sorted(order[:cut]), sorted(order[cut:])


@settings(max_examples=150)
@given(cohorts(gaps=False), st.integers(1, 8), st.booleans(), st.sampled_from([1, 30, 10**6]))
def test_mining_equals_brute_force_whatever_the_block_size(cohort, count, reuse, block):
    columns, positives, negatives = cohort
    values = np.array([cells for cells, _ in columns], dtype=float).T
    points = mining.to_points(values, np.array([categorical for _, categorical in columns]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mining, "_BLOCK", block)
        mined = mining.mine_pairs(
            points, np.array(positives), np.array(negatives), count, reuse=reuse
        )
    assert tuple(mined) == brute_force(columns, positives, negatives, count, reuse)


@given(cohorts(gaps=True), st.integers(1, 6), st.booleans())
def test_a_built_benchmark_equals_brute_force(tmp_path_factory, cohort, count, reuse):
    columns, positives, negatives = cohort
    # Numbers move off 0 and 1, which would be read as a category.
    cells = {
        f"x{place}": [
            None if cell is None else f"level {cell}" if categorical else 5 + cell / 10
            for cell in own
        ]
        for place, (own, categorical) in enumerate(columns)
    }
    folder = tmp_path_factory.mktemp("mined")
    write_table(folder / "table", cells, {"Gout": positives})
    api.supmimic_build(
        folder / "table",
        out=folder / "bench",
        min_positives=2,
        pairs=count,
        reuse=reuse,
        top_features=4,
    )
    benchmark = open_benchmark(folder / "bench")
    gout = benchmark.diagnoses["Gout"]
    found = [
        [
            (pair.stay_a - FIRST_STAY, pair.stay_b - FIRST_STAY, pair.distance)
            for pair in benchmark.pairs
            if pair.task == task
        ]
        for task in ("DDT", "DCT")
    ]
    used = [columns[int(name[1:])] for name in gout.features]
    assert len(used) == min(4, len(columns))
    assert (gout.theta, gout.phi, *found) == brute_force(used, positives, negatives, count, reuse)


def test_pairs_nearer_than_the_integer_grid_are_told_apart():
    values = np.array([[0, 0.3, 0.6, 1, 0.3 + 2e-9, 0.6 + 1e-9, 3e-9]]).T
    points = mining.to_points(values, np.array([False]))
    mined = mining.mine_pairs(points, np.arange(4), np.arange(4, 7), 3, reuse=False)
    assert [found[:2] for found in mined.divergent] == [(2, 5), (1, 4), (0, 6)]


def test_an_outlier_anchors_every_dct_pair_only_with_reuse():
    points = mining.to_points(np.array([[*range(40), 1000, 0.0]]).T, np.array([False]))

    def pairs_with_outlier(reuse):
        mined = mining.mine_pairs(points, np.arange(41), np.array([41]), 5, reuse=reuse)
        assert len(mined.convergent) == 5
        return sum(found.b == 40 for found in mined.convergent)

    assert (pairs_with_outlier(reuse=True), pairs_with_outlier(reuse=False)) == (5, 1)
