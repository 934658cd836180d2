"""Agreement between raters beyond chance: Fleiss' kappa for all, and Cohen's for every two."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from itertools import combinations

from icubench.core.result import Cell, Table
from icubench.core.stats import Floats, Measure, estimate, measure, ratio

Rated = Sequence[tuple[str, Mapping[str, Hashable]]]
"""For each item, its cluster and each rater's category."""


def fleiss_kappa(rated: Rated) -> Measure:
    """Over the items that two or more rated. Their number of raters may differ."""
    categories, rows = _categories(rated), []
    for number, (cluster, votes) in enumerate(rated):
        if (raters := len(votes)) > 1:
            counts = Counter(votes.values())
            agreeing = sum(n * (n - 1) for n in counts.values()) / (raters * (raters - 1))
            shares = [counts[category] / raters for category in categories]
            rows.append((str(number), cluster, [1, agreeing, *shares, *shares]))
    return measure("", "fleiss_kappa", _kappa, rows, bounds=(-1, 1))


def cohen_kappa(rated: Rated, first: str, second: str) -> Measure:
    categories, rows = _categories(rated), []
    for number, (cluster, votes) in enumerate(rated):
        if first in votes and second in votes:
            chosen = [votes[rater] == kind for rater in (first, second) for kind in categories]
            rows.append((str(number), cluster, [1, votes[first] == votes[second], *chosen]))
    return measure("", "cohen_kappa", _kappa, rows, bounds=(-1, 1))


def kappa_table(questions: Mapping[str, Rated]) -> Table:
    rows: list[Sequence[Cell]] = []
    for question, rated in questions.items():
        pairs = combinations(sorted({rater for _, votes in rated for rater in votes}), 2)
        kappas = {"All (Fleiss)": fleiss_kappa(rated)}
        kappas |= {f"{a} and {b} (Cohen)": cohen_kappa(rated, a, b) for a, b in pairs}
        for who, kappa in kappas.items():
            if (found := estimate(kappa)).n:
                rows.append((question, who, found.value, found.low, found.high, found.n))
    columns = ("Question", "Reviewers", "Kappa", "95% low", "95% high", "Items")
    return Table("Agreement between reviewers", columns, rows)


def _categories(rated: Rated) -> list[Hashable]:
    return list(dict.fromkeys(category for _, votes in rated for category in votes.values()))


def _kappa(totals: Floats, weights: Floats) -> Floats:
    """Counts are (1, agreement, one side's share of each category, the other side's)."""
    pooled = weights @ totals
    means, half = pooled[:, 1:] / pooled[:, :1], pooled.shape[1] // 2
    by_chance = (means[:, 1:half] * means[:, half:]).sum(axis=1)
    return ratio(means[:, 0] - by_chance, 1 - by_chance)
