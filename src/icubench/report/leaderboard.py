"""The leaderboard: every system's scores, in order of skill, with the tests and what they found."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from statistics import fmean
from typing import NamedTuple

from icubench.core.skill import floor_of
from icubench.core.stats import Estimate, point_value
from icubench.report.blocks import Grid, Row, Score
from icubench.report.columns import Anyone, Column, grid_of, with_values
from icubench.report.comparisons import BETTER, WORSE, grid_of_tests, skill_tests
from icubench.report.findings import findings

_MARKS = f"{BETTER} is above and {WORSE} below 0, beyond chance."


class Standing(NamedTuple):
    """Where a score stands, on the items that could be given another patient's answer."""

    floor: float
    ceiling: float | None  # None if the benchmark works none out
    skill: Score


@dataclass(frozen=True)
class Leaderboard:
    grid: Grid
    findings: Sequence[str]
    tests: Grid
    ranked: Sequence[Anyone]
    standings: Mapping[tuple[Column, Anyone], Standing]  # for the columns that show skill

    @property
    def floors(self) -> Grid:
        has_ceiling = any(found.ceiling is not None for found in self.standings.values())
        rows: list[Row] = [
            (
                *(column.tested_as, entrant.name, floor, floor + (skill.estimate.value or 0)),
                *([ceiling] if has_ceiling else []),
                skill,
            )
            for (column, entrant), (floor, ceiling, skill) in self.standings.items()
        ]
        return Grid(
            "Floor, score and ceiling" if has_ceiling else "Floor and score",
            ["Measure", "System", "Floor", "Score", *(["Ceiling"] if has_ceiling else []), "Skill"],
            rows,
            f"On the items that could be given another patient's answer. {_MARKS}",
        )


def leaderboard(
    entrants: Sequence[Anyone],
    columns: Sequence[Column],
    caption: str = "",
    not_competing: Collection[str] = (),
) -> Leaderboard:
    """The systems named in `not_competing` are listed last, and never tested."""
    has_skill = any(column.tested_as for column in columns)
    columns = with_values(columns, entrants)
    tested = [column for column in columns if column.tested_as]
    rivals = [entrant for entrant in entrants if entrant.system not in not_competing]
    rivals.sort(key=lambda entrant: _merit(entrant, tested or columns[:1]), reverse=True)
    others = [entrant for entrant in entrants if entrant not in rivals]
    ranked = [*rivals, *others]
    tests = skill_tests(tested, rivals)
    marks = {(test.column, test.first): test.verdict for test in tests if test.second is None}
    cells = {(c, e): c.cell(e, marks.get((c, e), "")) for c, e in product(columns, ranked)}
    rows: list[Row] = [(e.name, *(cells[column, e] for column in columns)) for e in ranked]
    rows += _ceiling_rows(entrants, columns)
    if tested:
        caption = f"Rows are in order of mean skill. Only skill is tested: {_MARKS} {caption}"
    return Leaderboard(
        grid_of("Leaderboard", ["System"], columns, rows, caption),
        [*(findings(tests, rivals) if has_skill and rivals else []), *_untested(others, tested)],
        grid_of_tests(tests),
        ranked,
        dict(_standings({pair: cell for pair, cell in cells.items() if pair[0] in tested})),
    )


def _merit(entrant: Anyone, columns: Sequence[Column]) -> float:
    values = [
        value if column.measure(entrant).higher_is_better else -value
        for column in columns
        if (value := column.estimate(entrant).value) is not None
    ]
    return fmean(values) if values else float("-inf")


def _untested(others: Sequence[Anyone], tested: Sequence[Column]) -> Iterator[str]:
    """Its skill would otherwise seem to belie the findings."""
    for entrant in others:
        if any((column.estimate(entrant).low or 0) > 0 for column in tested):
            yield f"{entrant.name} seems to have skill, but is only a reference, and not tested."


def _standings(
    skills: Mapping[tuple[Column, Anyone], Score],
) -> Iterator[tuple[tuple[Column, Anyone], Standing]]:
    for (column, entrant), cell in skills.items():
        skill = column.measure(entrant)
        if (floor := point_value(floor_of(skill))) is not None:
            ceiling = entrant.ceiling(column.key, skill.items).value
            yield (column, entrant), Standing(floor, ceiling, cell)


def _ceiling_rows(entrants: Sequence[Anyone], columns: Sequence[Column]) -> list[Row]:
    """One row, if the benchmark has a ceiling and it is the same for everyone."""
    found = {
        tuple(None if c.tested_as else entrant.ceiling(c.key).value for c in columns)
        for entrant in entrants
    }
    if len(found) > 1 or not any(values := found.pop()):
        return []
    return [("ceiling", *(Score(Estimate(value, None, None, 0, 0)) for value in values))]
