"""Measures as columns: what each is called, what it means, and which cases lower it."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from icubench.core.stats import Difference, Estimate, Measure, estimate
from icubench.report.blocks import Grid, Row, Score
from icubench.report.entrants import Entrant, Key, ReportedScores

Anyone = Entrant[ReportedScores]

_SKILL = (
    "Skill is a score less its floor, which is the score of the same answers given to other "
    "patients, so a system that ignores the patient gets 0."
)


class Column(NamedTuple):
    key: Key
    title: str
    cases: str = ""  # the flag of the cases that make this score worse; without one, no link
    definition: str = ""  # completes "It is ...", and says how it is averaged
    gloss: str = ""  # a few plain words, for the first screen
    tested_as: str = ""  # its name in a sentence. With one it shows skill, and only that is tested

    def measure(self, entrant: Anyone, within: Collection[str] | None = None) -> Measure:
        return entrant.measure(self.key, within, skill=bool(self.tested_as))

    def estimate(self, entrant: Anyone) -> Estimate:
        return estimate(self.measure(entrant))

    def cell(self, entrant: Anyone, mark: str = "") -> Score:
        link = {"who": entrant.name, "show": self.cases} if self.cases else {}
        return Score(self.estimate(entrant), link, mark)

    def difference(self, first: Anyone, second: Anyone) -> Difference:
        return first.minus(second, self.key, skill=bool(self.tested_as))


def skill_columns(scores: ReportedScores, columns: Sequence[Column]) -> list[Column]:
    """The skill of those columns that are the benchmark's headline, in its order."""
    by_key = {column.key: column for column in columns}
    return [
        by_key[key]._replace(title=f"Skill: {by_key[key].title}", definition="", tested_as=name)
        for key, name in scores.headline.items()
    ]


def with_values(columns: Iterable[Column], entrants: Collection[Anyone]) -> list[Column]:
    """Without those in which nobody has a score, as where the labels lack a task."""
    return [c for c in columns if any(c.estimate(e).value is not None for e in entrants)]


def terms_of(columns: Iterable[Column]) -> dict[str, str]:
    return {column.title: column.definition for column in columns if column.definition}


def score_grid(
    title: str, entrants: Collection[Anyone], columns: Sequence[Column], caption: str = ""
) -> Grid:
    columns = with_values(columns, entrants)
    rows: list[Row] = [
        (e.name, *(column.cell(e) for column in columns)) for e in entrants if columns
    ]
    return grid_of(title, ["System"], columns, rows, caption)


def grid_of(
    title: str, names: Sequence[str], columns: Sequence[Column], rows: Sequence[Row], caption: str
) -> Grid:
    """Its rows hold `names`, then a cell for each column. Those that show skill come first."""
    skills = sum(bool(column.tested_as) for column in columns)
    if skills:
        caption = f"{_SKILL} {caption}".strip()
    header = [*names, *(column.title for column in columns)]
    fold = (len(names), len(names) + skills) if 0 < skills < len(columns) else None
    return Grid(title, header, rows, caption, terms_of(columns), fold)


def complement(share: Measure, metric: str) -> Measure:
    """One minus a share, such as the misses of a sensitivity. Silence can only raise it."""
    counts = share.counts @ np.array([[-1, 0], [1, 1]]) if share.items else share.counts
    return replace(share, metric=metric, counts=counts, higher_is_better=False)
