"""The tests of skill: each system against none, and each two that differ in one thing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from icubench.core.stats import Difference, against_zero, holm, mean_difference
from icubench.report.blocks import Grid, Score
from icubench.report.columns import Anyone, Column

ALPHA = 0.05
BETTER, WORSE = "▲", "▼"

_Pair = tuple[Anyone, Anyone]


@dataclass(frozen=True)
class Test:
    column: Column
    first: Anyone
    second: Anyone | None  # None for a test against no skill
    difference: Difference
    averaged: int = 0  # over this many pairs like these two, which differ in the same way
    adjusted_p: float = 1.0

    @property
    def verdict(self) -> str:
        """`BETTER` or `WORSE` for the first, or empty where chance could explain it."""
        low, high = self.difference.low or 0, self.difference.high or 0
        if self.adjusted_p >= ALPHA or low <= 0 <= high:
            return ""
        return BETTER if (self.difference.value or 0) > 0 else WORSE

    @property
    def is_of_models(self) -> bool:
        """Whether it compares two models on one system, and not two systems."""
        return self.second is not None and _differ_in_model(self.first, self.second)

    @property
    def names(self) -> tuple[str, str]:
        if self.second is None:
            return self.first.name, "no skill"
        if not self.averaged:
            return self.first.name, self.second.name
        first, second = sides(self.first, self.second)
        over = f"mean of {self.averaged} {'systems' if self.is_of_models else 'models'}"
        return f"{first}, {over}", second


def sides(first: Anyone, second: Anyone) -> tuple[str, str]:
    """What two entrants differ in: their models, or else their systems."""
    if _differ_in_model(first, second):
        return str(first.model), str(second.model)
    return first.name_without_model, second.name_without_model


def skill_tests(columns: Sequence[Column], rivals: Sequence[Anyone]) -> list[Test]:
    """Which tests are made depends on no score, so Holm's correction counts just these."""
    contests = _contests(rivals)
    tests = []
    for column in columns:
        tests += [Test(column, e, None, against_zero(column.measure(e))) for e in rivals]
        for pairs in contests:
            tests += [Test(column, *pair, column.difference(*pair)) for pair in pairs]
            # A lead that is too small to show with any one system may show over all of them.
            if len(pairs) > 1:
                measures = [(column.measure(a), column.measure(b)) for a, b in pairs]
                tests.append(Test(column, *pairs[0], mean_difference(measures), len(pairs)))
    tests = [test for test in tests if test.difference.p is not None]
    adjusted = holm([test.difference.p or 0.0 for test in tests])
    return [replace(test, adjusted_p=p) for test, p in zip(tests, adjusted, strict=True)]


def _contests(rivals: Sequence[Anyone]) -> list[list[_Pair]]:
    """For each two models, and each two systems, the pairs that differ in that alone."""
    contests: dict[tuple[str, str], list[_Pair]] = {}
    for first, second in combinations(rivals, 2):
        if first.system == second.system or not _differ_in_model(first, second):
            pair = (second, first) if sides(second, first) in contests else (first, second)
            contests.setdefault(sides(*pair), []).append(pair)
    return sorted(contests.values(), key=lambda pairs: not _differ_in_model(*pairs[0]))


def _differ_in_model(first: Anyone, second: Anyone) -> bool:
    """A baseline has no model, so it is compared with everyone."""
    return None not in (first.model, second.model) and first.model != second.model


def grid_of_tests(tests: Sequence[Test]) -> Grid:
    words = {BETTER: "better", WORSE: "worse", "": "could be chance"}
    return Grid(
        "Paired tests",
        ["Measure", "System", "Against", "Difference", "Shared items", "p", "Holm p", "Verdict"],
        [
            (
                *(test.column.title, *test.names, Score(test.difference), test.difference.n),
                *(test.difference.p, test.adjusted_p, words[test.verdict]),
            )
            for test in tests
        ],
        "Each test uses the items that both sides were asked. Holm's correction counts every row; "
        f"a verdict needs a corrected p below {ALPHA} and an interval without 0.",
    )
