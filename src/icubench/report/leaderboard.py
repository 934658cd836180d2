"""The leaderboard, and the tests that say who has skill, and who has more than another."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import comb
from typing import NamedTuple

from icubench.core.skill import floor_of
from icubench.core.stats import (
    Difference,
    Estimate,
    Measure,
    against_zero,
    estimate,
    holm,
    point_value,
)
from icubench.report.blocks import Grid, Row, Score, listed
from icubench.report.entrants import Entrant, Key, ReportedScores

ALPHA = 0.05
BETTER, WORSE = "▲", "▼"
_MOST_NAMED = 4
_SKILL_CAPTION = (
    "Skill is a score less that of the same answers given to other patients, so a system that "
    f"ignores the patient gets 0. {BETTER} is above and {WORSE} below 0, beyond chance. Only skill "
    "is tested. "
)

Anyone = Entrant[ReportedScores]


class Column(NamedTuple):
    key: Key
    title: str
    cases: str = ""  # the kind of case that lowers this score
    tested_as: str = ""  # its name in a sentence. With one it shows skill, and only that is tested

    def measure(self, entrant: Anyone, within: Collection[str] | None = None) -> Measure:
        return entrant.measure(self.key, within, skill=bool(self.tested_as))

    def estimate(self, entrant: Anyone) -> Estimate:
        return estimate(self.measure(entrant))

    def cell(self, entrant: Anyone, mark: str = "") -> Score:
        return Score(self.estimate(entrant), {"who": entrant.name, "show": self.cases}, mark)

    def difference(self, first: Anyone, second: Anyone) -> Difference:
        return first.minus(second, self.key, skill=bool(self.tested_as))


def skill_columns(scores: ReportedScores, columns: Sequence[Column]) -> list[Column]:
    """The skill of those columns that are the benchmark's headline, in its order."""
    by_key = {column.key: column for column in columns}
    return [
        by_key[key]._replace(title=f"Skill: {by_key[key].title}", tested_as=name)
        for key, name in scores.headline.items()
    ]


def floor_grid(entrants: Sequence[Anyone], skills: Sequence[Column]) -> Grid:
    """Where each score stands between its floor and its ceiling."""
    rows: list[Row] = []
    for column, entrant in product(skills, entrants):
        skill, cell = column.measure(entrant), column.cell(entrant)
        if (floor := point_value(floor_of(skill))) is not None:
            score = floor + (cell.estimate.value or 0)
            best = entrant.ceiling(column.key, skill.items).value
            rows.append((column.tested_as, entrant.name, floor, score, best, cell))
    header = ["Measure", "System", "Floor", "Score", "Ceiling", "Skill"]
    caption = "On the items that could be given another patient's answer."
    if any(entrant.scores.ceiling for entrant in entrants):
        return Grid("Floor, score and ceiling", header, rows, caption)
    header.remove("Ceiling")
    return Grid("Floor and score", header, [(*row[:4], row[5]) for row in rows], caption)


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
    second: Anyone | None  # None for a test against no skill
    difference: Difference
    adjusted_p: float = 1.0

    @property
    def verdict(self) -> str:
        """`BETTER` or `WORSE` for the first, or empty where chance could explain it."""
        low, high = self.difference.low or 0, self.difference.high or 0
        if self.adjusted_p >= ALPHA or low <= 0 <= high:
            return ""
        return BETTER if (self.difference.value or 0) > 0 else WORSE

    @property
    def against(self) -> str:
        return self.second.name if self.second else "no skill"

    @property
    def words(self) -> str:
        return {BETTER: "better", WORSE: "worse", "": "could be chance"}[self.verdict]


@dataclass(frozen=True)
class Leaderboard:
    grid: Grid
    findings: Sequence[str]
    tests: Grid


def leaderboard(
    entrants: Sequence[Anyone],
    columns: Sequence[Column],
    rank_by: Column,
    caption: str,
    not_competing: Collection[str] = (),
) -> Leaderboard:
    """The systems named in `not_competing` are listed last, and never tested."""
    has_skill = any(column.tested_as for column in columns)
    columns = [c for c in columns if any(c.estimate(e).value is not None for e in entrants)]
    tested = [column for column in columns if column.tested_as]
    if rank_by not in columns and columns:  # the labels lack its task, or skill has no value
        rank_by = columns[0]
    rivals = [entrant for entrant in entrants if entrant.system not in not_competing]
    tests = _corrected(
        [test for column in tested for test in _tests(column, rivals)],
        # The leader is picked after the fact, so every pair that might have been tested counts.
        family=len(tested) * (comb(len(rivals), 2) + len(rivals)),
    )
    of_skill = [test for test in tests if test.second is None]
    marks = {(test.first, test.column): test.verdict for test in of_skill}
    others = [entrant for entrant in entrants if entrant not in rivals]
    rows: list[Row] = [
        (entrant.name, *(c.cell(entrant, marks.get((entrant, c), "")) for c in columns))
        for entrant in (*_best_first(rivals, rank_by, everyone=True), *others)
    ]
    rows += _ceiling_rows(entrants, columns)
    order = f"skill on {rank_by.tested_as}" if rank_by.tested_as else rank_by.title
    caption = f"In order of {order}. {_SKILL_CAPTION if tested else ''}{caption}"
    findings = [*_skill_findings(of_skill), *_lead_findings(tests)]
    if has_skill and rivals and not of_skill:
        findings.append("Too few patients were asked the same thing for skill to be tested.")
    grid = Grid("Leaderboard", ["System", *(column.title for column in columns)], rows, caption)
    return Leaderboard(grid, findings, _test_grid(tests))


def _ceiling_rows(entrants: Sequence[Anyone], columns: Sequence[Column]) -> list[Row]:
    """One row, if the benchmark has a ceiling and it is the same for everyone."""
    found = {
        tuple(None if c.tested_as else entrant.ceiling(c.key).value for c in columns)
        for entrant in entrants
    }
    if len(found) > 1 or not any(values := found.pop()):
        return []
    return [("ceiling", *(Score(Estimate(value, None, None, 0, 0)) for value in values))]


def _best_first(
    entrants: Sequence[Anyone], column: Column, *, everyone: bool = False
) -> list[Anyone]:
    def goodness(entrant: Anyone) -> float:
        value = column.estimate(entrant).value or 0
        return value if column.measure(entrant).higher_is_better else -value

    scored = [entrant for entrant in entrants if column.estimate(entrant).value is not None]
    unscored = [entrant for entrant in entrants if everyone and entrant not in scored]
    return [*sorted(scored, key=goodness, reverse=True), *unscored]


def _tests(column: Column, rivals: Sequence[Anyone]) -> list[Test]:
    """The leader against everyone, and everyone against no skill."""
    ranked = _best_first(rivals, column)
    tests = [Test(column, ranked[0], e, column.difference(ranked[0], e)) for e in ranked[1:]]
    tests += [Test(column, e, None, against_zero(column.measure(e))) for e in ranked]
    return [test for test in tests if test.difference.p is not None]


def _corrected(tests: Sequence[Test], family: int) -> list[Test]:
    p_values = [test.difference.p or 0.0 for test in tests]
    adjusted = holm(p_values + [1.0] * (family - len(tests)))
    return [replace(test, adjusted_p=p) for test, p in zip(tests, adjusted, strict=False)]


def _skill_findings(tests: Sequence[Test]) -> Iterator[str]:
    by_outcome: dict[tuple[tuple[str, ...], ...], list[str]] = defaultdict(list)
    everyone = dict.fromkeys(test.first for test in tests)
    for entrant in everyone:
        verdicts = {t.column.tested_as: t.verdict for t in tests if t.first is entrant}
        shown = tuple(name for name, verdict in verdicts.items() if verdict == BETTER)
        rest = tuple(name for name in verdicts if name not in shown)
        by_outcome[shown, rest].append(entrant.name)
    for (shown, rest), names in sorted(by_outcome.items(), key=lambda item: -len(item[0][0])):
        who, show = listed(names), "shows" if len(names) == 1 else "show"
        if len(names) > _MOST_NAMED:  # the leaderboard's marks say which
            who = f"{len(names)} of {len(everyone)} systems"
        if not shown:
            yield f"{who} {show} no skill beyond chance on any measure tested."
        elif not rest:
            yield f"{who} {show} skill on every measure tested."
        else:
            yield f"{who} {show} skill on {listed(shown)}, but not on {listed(rest, 'or')}."


def _lead_findings(tests: Sequence[Test]) -> Iterator[str]:
    between = [test for test in tests if test.second]
    leads: dict[tuple[str, tuple[str, ...]], list[str]] = defaultdict(list)
    undecided = []
    for column in dict.fromkeys(test.column for test in between):
        duels = [test for test in between if test.column == column]
        if all(test.verdict == BETTER for test in duels):
            margin = min(abs(test.difference.value or 0) for test in duels)
            # A system that shares no item with the leader has no test, and is not beaten.
            beaten = tuple(sorted(test.against for test in duels))
            leads[duels[0].first.name, beaten].append(f"{column.tested_as} (by {margin:.2f})")
        else:
            undecided.append(column.tested_as)
    for (name, beaten), titles in leads.items():
        whom = listed(beaten) if len(beaten) < 3 else "every other system tested"
        yield f"{name} leads {whom}, beyond chance, in skill on {listed(titles)}."
    if undecided:
        where = listed(undecided, "or") if leads else "any measure tested"
        yield f"No system leads all the others, beyond chance, on {where}."


def _test_grid(tests: Sequence[Test]) -> Grid:
    return Grid(
        "Paired tests",
        ["Measure", "System", "Against", "Difference", "Shared items", "p", "Holm p", "Verdict"],
        [
            (
                *(test.column.title, test.first.name, test.against, Score(test.difference)),
                *(test.difference.n, test.difference.p, test.adjusted_p, test.words),
            )
            for test in tests
        ],
        "Each test uses the items that both systems were asked. Holm's correction counts every "
        f"pair of systems on every tested measure; a verdict needs a corrected p below {ALPHA} "
        "and an interval without 0.",
    )
