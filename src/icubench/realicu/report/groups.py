"""RealICU's scores within groups of windows: over the stay, and by kind of patient or hospital."""

from collections.abc import Mapping, Sequence
from itertools import product

from icubench.core.stats import Estimate, estimate
from icubench.realicu.names import patient_of
from icubench.realicu.report.columns import metric_columns
from icubench.realicu.report.results import Entrants, look_of
from icubench.realicu.scoring import breakdowns
from icubench.realicu.scoring.metrics import DETERIORATION_METRICS
from icubench.realicu.scoring.results import WindowResult
from icubench.report import charts
from icubench.report.blocks import Chart, Grid, Row, Score, Section, section
from icubench.report.charts import Labels, Series
from icubench.report.columns import Column, grid_of, with_values
from icubench.report.sharing import Sharing

_OVER_THE_STAY = ("acc", "f1", "recall", "hrr")
_NAMES = 3  # columns that name a row: the group, its stays and the system


def group_sections(
    entrants: Entrants,
    scored: Sequence[WindowResult],
    skills: Sequence[Column],
    paper: Sequence[Column],
    sharing: Sharing,
) -> list[Section]:
    scores = entrants[0].scores
    groupings = breakdowns.groupings(scored, scores.benchmark)
    deterioration = map(metric_columns(scores).__getitem__, DETERIORATION_METRICS)
    everything = [*skills, *paper, *deterioration]

    def grid(by: str, columns: Sequence[Column]) -> Grid | None:
        if by not in groupings:
            return None
        columns = with_values(columns, entrants)
        return _breakdown(breakdowns.TITLES[by], groupings[by], entrants, columns, sharing)

    hours = grid("hours", paper)
    return [
        *section(
            "Over the stay",
            "Later bands hold fewer, sicker patients, so a slope need not mean that time matters.",
            *(_over_the_stay(hours, entrants, paper) if hours else ()),
            hours,
        ),
        *section(
            "By disease", "Stays, grouped by their main diagnosis.", grid("disease_group", paper)
        ),
        *section(
            "By sex and age",
            "The groups differ in their illnesses too, so a gap need not be a bias.",
            *(grid(by, everything) for by in ("sex", "age")),
        ),
        *section(
            "By hospital",
            "Hospitals differ in their patients and in how they chart, so a gap need not be the "
            "system's.",
            grid("hospital", [*skills, *paper]),
        ),
    ]


def _breakdown(
    by: str,
    groups: breakdowns.Groups,
    entrants: Entrants,
    columns: Sequence[Column],
    sharing: Sharing,
) -> Grid:
    stays = {name: {item.partition("/")[0] for item in items} for name, items in groups.items()}
    shown = sharing.shown({name: set(map(patient_of, found)) for name, found in stays.items()})
    items = {name: frozenset(groups[name]) for name in shown}
    within: Mapping[tuple[str, Column], Mapping[str, Estimate]] = {
        (entrant.name, column): {name: estimate(part) for name, part in parts.items()}
        for entrant, column in product(entrants, columns)
        for parts in [sharing.split(column.measure(entrant), items)]
    }

    def cell(name: str, column: Column, group: str) -> Score:
        link = {"who": name, "show": column.cases, "group": group}
        return Score(within[name, column][group], link)

    rows: list[Row] = [
        (group, len(stays[group]), e.name, *(cell(e.name, column, group) for column in columns))
        for group, e in product(shown, entrants)
    ]
    return grid_of(f"Scores by {by}", [by.capitalize(), "Stays", "System"], columns, rows, "")


def _over_the_stay(grid: Grid, entrants: Entrants, columns: Sequence[Column]) -> list[Chart | None]:
    bands = list(dict.fromkeys(str(row[0]) for row in grid.rows))
    places = range(len(bands))
    # On two lines, since eight bands side by side would run together.
    ticks = [band.removesuffix(" h").replace("from ", "≥").replace("–", "–\n") for band in bands]

    def figure(column: Column) -> Chart | None:
        place, series = grid.columns.index(column.title), []
        for entrant in entrants:
            cells = (row[place] for row in grid.rows if row[_NAMES - 1] == entrant.name)
            found = [cell.estimate for cell in cells if isinstance(cell, Score)]
            series.append(Series(entrant.name, look_of(entrant, entrants), places, found))
        labels = Labels(f"{column.title} over the stay", "Hours since ICU entry", "Score (0 to 1)")
        return charts.lines(labels, series, xticks=places, xticklabels=ticks)

    return [figure(c) for c in columns if c.key[1] in _OVER_THE_STAY and c.title in grid.columns]
