"""What a report is made of. The page, the exports and the Python API all read these records."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from icubench.core.estimates import interval_text, value_text
from icubench.core.result import Cell, Table
from icubench.core.stats import Estimate, Measure
from icubench.report.cases import Cases

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Score:
    """A cell with an interval. `cases` is the filter that lists the cases behind it."""

    estimate: Estimate
    cases: Mapping[str, str] = field(default_factory=dict)
    mark: str = ""

    @property
    def value(self) -> str:
        return value_text(self.estimate) or "–"

    @property
    def interval(self) -> str:
        return interval_text(self.estimate)


Row = Sequence[Cell | Score]


@dataclass(frozen=True)
class Grid:
    """A table whose cells may be scores."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Row]
    caption: str = ""

    @classmethod
    def of(cls, table: Table, caption: str = "") -> "Grid":
        columns = [name[:1].upper() + name[1:].replace("_", " ") for name in table.columns]
        return cls(table.title, columns, table.rows, caption)

    def as_table(self, prefix: str = "") -> Table:
        """Plain numbers: a column of scores becomes its values, lows and highs."""
        columns: dict[str, list[Cell]] = {}
        for index, name in enumerate(self.columns):
            cells = [row[index] for row in self.rows]
            columns[name] = [c.estimate.value if isinstance(c, Score) else c for c in cells]
            if any(isinstance(cell, Score) for cell in cells):
                found = [cell.estimate if isinstance(cell, Score) else None for cell in cells]
                columns[f"{name} low"] = [estimate.low if estimate else None for estimate in found]
                columns[f"{name} high"] = [
                    estimate.high if estimate else None for estimate in found
                ]
        return Table(prefix + self.title, list(columns), list(zip(*columns.values(), strict=True)))


@dataclass(frozen=True)
class Chart:
    title: str
    figure: "Figure"
    caption: str = ""
    images: dict[str, bytes] = field(default_factory=dict, init=False)  # drawn so far, by file type


@dataclass(frozen=True)
class Section:
    title: str
    lead: str
    charts: Sequence[Chart] = ()
    grids: Sequence[Grid] = ()


@dataclass(frozen=True)
class Part:
    """All that a report says of one benchmark."""

    title: str
    facts: Mapping[str, str]  # where the numbers come from
    leaderboard: Grid
    findings: Sequence[str]
    warnings: Sequence[str]  # what must be read with the leaderboard
    notes: Sequence[str]
    sections: Sequence[Section]
    methods: str
    measures: Mapping[str, Sequence[Measure]]  # by entrant; empty unless cases may be shown
    cases: Cases | None = None
    review_commands: Sequence[str] = ()  # they show the cases that the page has no room for

    @property
    def grids(self) -> list[Grid]:
        return [self.leaderboard, *(grid for section in self.sections for grid in section.grids)]


def section(title: str, lead: str, *blocks: Chart | Grid | None) -> list[Section]:
    """The section, or nothing if it would have no data."""
    charts = [block for block in blocks if isinstance(block, Chart)]
    grids = [block for block in blocks if isinstance(block, Grid) and block.rows]
    return [Section(title, lead, charts, grids)] if charts or grids else []


def cell_text(cell: Cell | Score) -> str:
    match cell:
        case Score():
            return f"{cell.value} {cell.interval}".strip()
        case None:
            return "–"
        case float() if 0 < abs(cell) < 0.0005:
            return f"{cell:.1e}"
        case float():
            return f"{cell:,.3f}" if abs(cell) < 10 else f"{cell:,.1f}"
        case int():
            return f"{cell:,}"
        case _:
            return cell


def listed(words: Sequence[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: int, plural: str) -> str:
    singular = "diagnosis" if plural == "diagnoses" else plural.removesuffix("s")
    return f"{count:,} {singular if count == 1 else plural}"
