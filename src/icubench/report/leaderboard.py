"""The leaderboard, and the paired tests that say which of its differences are real."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import comb
from typing import NamedTuple

from icubench.core.stats import Difference, holm
from icubench.report.blocks import Grid, Row, Score, listed
from icubench.report.entrants import Entrant, Key, ReportedScores

ALPHA = 0.05
BETTER, WORSE = "▲", "▼"
_MOST_NAMED = 4

Anyone = Entrant[ReportedScores]


class Column(NamedTuple):
    key: Key
    title: str
    cases: str = ""  # the kind of case that lowers this score
    tested_as: str = ""  # the name in a sentence; a column without it is shown but not tested
    guessing: float | None = None  # what random answers can reach, if above a constant answer

    def cell(self, entrant: Anyone, mark: str = "") -> Score:
        return Score(entrant.estimate(self.key), {"who": entrant.name, "show": self.cases}, mark)


def score_grid(
    title: str, entrants: Iterable[Anyone], columns: Sequence[Column], caption: str = ""
) -> Grid:
    rows: list[Row] = [
        (e.name, *(column.cell(e) for column in columns)) for e in entrants if columns
    ]
    return Grid(title, ["System", *(column.title for column in columns)], rows, caption)


@dataclass(frozen=True)
class Test:
    column: Column
    first: Anyone
    second: Anyone
    difference: Difference
    against_trivial: bool
    adjusted_p: float = 1.0

    @property
    def verdict(self) -> str:
        """`BETTER` or `WORSE` for the first, or empty where chance could explain it."""
        return "" if self.like_guessing else self._direction

    @property
    def like_guessing(self) -> bool:
        """Better than the trivial baseline, but not clearly better than random answers."""
        floor, low = self.column.guessing, self.first.estimate(self.column.key).low or 0
        return self.against_trivial and self._direction == BETTER and bool(floor and low <= floor)

    @property
    def words(self) -> str:
        if self.like_guessing:
            return "could be guessing"
        return {BETTER: "better", WORSE: "worse", "": "could be chance"}[self.verdict]

    @property
    def _direction(self) -> str:
        low, high = self.difference.low or 0, self.difference.high or 0
        if self.adjusted_p >= ALPHA or low <= 0 <= high:
            return ""
        gain = (self.difference.value or 0) > 0
        return BETTER if gain == self.first.measure(self.column.key).higher_is_better else WORSE


@dataclass(frozen=True)
class Leaderboard:
    grid: Grid
    findings: Sequence[str]
    tests: Grid


def leaderboard(
    entrants: Sequence[Anyone],
    columns: Sequence[Column],
    rank_by: Column,
    trivial: Collection[str],
    caption: str,
    not_competing: Collection[str] = (),
) -> Leaderboard:
    """`trivial` and `not_competing` name systems. The latter are listed, and never tested."""
    columns = [c for c in columns if any(e.estimate(c.key).value is not None for e in entrants)]
    tested = [column for column in columns if column.tested_as]
    if tested and rank_by not in columns:  # the labels lack its task
        rank_by = tested[0]
    baselines = [entrant for entrant in entrants if entrant.system in trivial]
    rivals = [e for e in entrants if e.system not in {*trivial, *not_competing}]
    tests = _corrected(
        [test for column in tested for test in _tests(column, rivals, baselines)],
        # The leader is picked after the fact, so every pair that might have been tested counts.
        family=len(tested) * (comb(len(rivals), 2) + len(rivals)),
    )
    against_trivial = [test for test in tests if test.against_trivial]
    marks = {(test.first, test.column): test.verdict for test in against_trivial}
    others = [entrant for entrant in entrants if entrant not in (*rivals, *baselines)]
    rows: list[Row] = [
        (entrant.name, *(c.cell(entrant, marks.get((entrant, c), "")) for c in columns))
        for entrant in (*_best_first(rivals, rank_by, everyone=True), *others, *baselines)
    ]
    caption = f"In order of {rank_by.tested_as}. {caption}"
    if baselines and tested:
        caption += (
            f" {BETTER} beats and {WORSE} trails the trivial baseline, beyond chance. Only "
            f"{listed([column.title for column in tested])} are tested."
        )
    return Leaderboard(
        Grid("Leaderboard", ["System", *(column.title for column in columns)], rows, caption),
        [*_baseline_findings(against_trivial), *_lead_findings(tests, rivals)],
        _test_grid(tests),
    )


def _best_first(
    entrants: Sequence[Anyone], column: Column, *, everyone: bool = False
) -> list[Anyone]:
    def goodness(entrant: Anyone) -> float:
        value = entrant.estimate(column.key).value or 0
        return value if entrant.measure(column.key).higher_is_better else -value

    scored = [entrant for entrant in entrants if entrant.estimate(column.key).value is not None]
    unscored = [entrant for entrant in entrants if everyone and entrant not in scored]
    return [*sorted(scored, key=goodness, reverse=True), *unscored]


def _tests(column: Column, rivals: Sequence[Anyone], baselines: Sequence[Anyone]) -> Iterator[Test]:
    """Everyone against the strongest trivial baseline, and the leader against everyone."""
    ranked = _best_first(rivals, column)
    pairs = [(ranked[0], other) for other in ranked[1:]]
    for entrant in ranked:
        items = entrant.measure(column.key).items
        alike = [base for base in baselines if base.measure(column.key).items == items]
        pairs += [(entrant, best) for best in _best_first(alike or baselines, column)[:1]]
    for first, second in pairs:
        difference = first.minus(second, column.key)
        if difference.p is not None:
            yield Test(column, first, second, difference, second in baselines)


def _corrected(tests: Sequence[Test], family: int) -> list[Test]:
    p_values = [test.difference.p or 0.0 for test in tests]
    adjusted = holm(p_values + [1.0] * (family - len(tests)))
    return [replace(test, adjusted_p=p) for test, p in zip(tests, adjusted, strict=False)]


def _baseline_findings(tests: Sequence[Test]) -> Iterator[str]:
    by_outcome: dict[tuple[tuple[str, ...], ...], list[str]] = defaultdict(list)
    everyone = dict.fromkeys(test.first for test in tests)
    for entrant in everyone:
        taken = [test for test in tests if test.first is entrant]
        won = tuple(test.column.tested_as for test in taken if test.verdict == BETTER)
        rest = tuple(test.column.tested_as for test in taken if test.verdict != BETTER)
        by_outcome[won, rest].append(entrant.name)
    for (won, rest), names in sorted(by_outcome.items(), key=lambda item: -len(item[0][0])):
        who, s = listed(names), "s" if len(names) == 1 else ""
        if len(names) > _MOST_NAMED:  # the leaderboard's marks say which
            who = f"{len(names)} of {len(everyone)} systems"
        if not won:
            yield f"{who} fail{s} to beat the trivial baseline on any measure tested."
        elif not rest:
            yield f"{who} beat{s} the trivial baseline on every measure tested."
        else:
            yield (
                f"{who} beat{s} the trivial baseline on {listed(won)}, "
                f"but not on {listed(rest, 'or')}."
            )


def _lead_findings(tests: Sequence[Test], rivals: Sequence[Anyone]) -> Iterator[str]:
    between = [test for test in tests if test.second in rivals]
    leads: dict[tuple[str, tuple[str, ...]], list[str]] = defaultdict(list)
    undecided = []
    for column in dict.fromkeys(test.column for test in between):
        in_column = [test for test in between if test.column == column]
        if all(test.verdict == BETTER for test in in_column):
            margin = min(abs(test.difference.value or 0) for test in in_column)
            # Only rivals that were tested against the leader are said to be beaten.
            beaten = tuple(sorted(test.second.name for test in in_column))
            leads[in_column[0].first.name, beaten].append(f"{column.tested_as} (by {margin:.2f})")
        else:
            undecided.append(column.tested_as)
    for (name, beaten), titles in leads.items():
        whom = listed(beaten) if len(beaten) < 3 else "every other system tested"
        yield f"{name} leads {whom}, beyond chance, on {listed(titles)}."
    if undecided:
        where = listed(undecided, "or") if leads else "any measure tested"
        yield f"No system leads all the others, beyond chance, on {where}."


def _test_grid(tests: Sequence[Test]) -> Grid:
    return Grid(
        "Paired tests",
        ["Measure", "System", "Against", "Difference", "Shared items", "p", "Holm p", "Verdict"],
        [
            (
                *(test.column.title, test.first.name, test.second.name, Score(test.difference)),
                *(test.difference.n, test.difference.p, test.adjusted_p, test.words),
            )
            for test in tests
        ],
        "Each test uses the items that both systems were asked. Holm's correction counts every "
        f"pair of systems on every tested measure; a verdict needs a corrected p below {ALPHA} "
        "and an interval without 0.",
    )
