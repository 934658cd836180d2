"""What a report is made of. The page, the exports and the Python API all read these records."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from icubench.core.estimates import interval_text, value_text
from icubench.core.result import Cell, Table
from icubench.core.stats import Estimate
from icubench.report.cases import Cases

if TYPE_CHECKING:
    import pyarrow as pa
    from matplotlib.figure import Figure

    from icubench.report.overview import Overview

_MOST_COLUMNS = 11  # of scores with intervals, on a laptop's screen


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
    terms: Mapping[str, str] = field(default_factory=dict)  # what each column is, by its title
    fold: tuple[int, int] | None = None  # see `pieces`

    @classmethod
    def of(cls, table: Table, caption: str = "") -> "Grid":
        columns = [name[:1].upper() + name[1:].replace("_", " ") for name in table.columns]
        return cls(table.title, columns, table.rows, caption)

    @property
    def has_intervals(self) -> bool:
        return any(isinstance(cell, Score) and cell.interval for row in self.rows for cell in row)

    @property
    def pieces(self) -> list["Grid"]:
        """For a page. `fold` is how many columns name a row, and the first of a second piece."""
        if self.fold is None or len(self.columns) <= _MOST_COLUMNS:
            return [self]
        names, second = self.fold
        pieces = range(second), [*range(names), *range(second, len(self.columns))]
        return [self._with_columns(places) for places in pieces]

    def _with_columns(self, places: Sequence[int]) -> "Grid":
        rows = ([row[place] for place in places] for row in self.rows)
        filled = [row for row in rows if any(map(_has_value, row))]
        return replace(self, columns=[self.columns[place] for place in places], rows=filled)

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


@dataclass(frozen=True, kw_only=True)
class Part:
    """All that a report says of one benchmark. Up to `warnings`, it is on the first screen."""

    title: str
    scope: str = ""  # what was tested, in one sentence
    findings: Sequence[str] = ()  # who is better
    overview: "Overview | None" = None
    pictures: Sequence[Chart] = ()  # in its place; a section must hold them too, to export them
    warnings: Sequence[str] = ()  # what limits the result, the gravest first
    facts: Mapping[str, str] = field(default_factory=dict)  # where the numbers come from
    leaderboard: Grid | None = None
    sections: Sequence[Section] = ()
    notes: Sequence[str] = ()
    methods: str = ""
    resampled: str = ""  # what its intervals resample
    item_tables: Callable[[], Mapping[str, "pa.Table"]] | None = None  # to export, by name
    cases: Cases | None = None
    review_commands: Sequence[Sequence[str]] = ()  # they show the cases that find no room

    @property
    def all_sections(self) -> list[Section]:
        return [*section("Leaderboard", "", self.leaderboard), *self.sections]

    @property
    def grids(self) -> list[Grid]:
        return [grid for section in self.all_sections for grid in section.grids]

    @property
    def brackets(self) -> str:
        how = f", from resampling {self.resampled}" if self.resampled else ""
        return f"Brackets hold 95% intervals{how}."


def section(title: str, lead: str, *blocks: Chart | Grid | None) -> list[Section]:
    """The section, or nothing if it would have no data."""
    charts = [block for block in blocks if isinstance(block, Chart)]
    grids = [block for block in blocks if isinstance(block, Grid) and block.rows]
    return [Section(title, lead, charts, grids)] if charts or grids else []


def _has_value(cell: Cell | Score) -> bool:
    return isinstance(cell, Score) and cell.estimate.value is not None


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


def defined(terms: Mapping[str, str]) -> str:
    return " ".join(f"{title} is {definition}." for title, definition in terms.items())
