"""The first screen's picture: each system's skill between floor and ceiling, and harm beside it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from icubench.report.blocks import Score
from icubench.report.columns import Anyone, Column, with_values
from icubench.report.findings import shortener
from icubench.report.leaderboard import Leaderboard

_HARM_SCALES = (0.1, 0.25, 0.5, 1.0)


class Harm(NamedTuple):
    """A share that should be low, with what keeps saying nothing from looking safe."""

    column: Column
    unjudged: Column | None = None  # the further share in which there was nothing to judge
    if_silent: Column | None = None  # what the share would be, had the system said nothing


class Line(NamedTuple):
    """A row of the picture: a system, or the model that those below it share."""

    name: str
    remark: str = ""
    is_heading: bool = False


class Mark(NamedTuple):
    score: Score
    limit: float | None = None  # for skill, the ceiling less the floor; for harm, that of silence
    unjudged: float = 0


@dataclass(frozen=True)
class Panel:
    title: str
    gloss: str
    marks: Sequence[Mark | None]  # one for each line
    scale: tuple[float, float]
    unjudged: str = ""  # names a mark's further share

    def place(self, value: float) -> str:
        """How far along the scale a value lies, for a style sheet."""
        low, high = self.scale
        return f"{min(1, max(0, (value - low) / (high - low))):.1%}"


@dataclass(frozen=True)
class Overview:
    lines: Sequence[Line]
    skills: Sequence[Panel]
    harms: Sequence[Panel]
    floor: str  # completes "The floor is the score of ..."


def overview(
    board: Leaderboard,
    harms: Sequence[Harm],
    remarks: Mapping[str, str],
    leave_out: Collection[str] = (),
    floor: str = "the same answers given to other patients",
) -> Overview | None:
    """`remarks` are by entrant. `leave_out` names systems whose skill is 0 by design."""
    shown = [entrant for entrant in board.ranked if entrant.system not in leave_out]
    rows = list(_rows(shown or board.ranked, remarks))
    entrants = [entrant for _, entrant in rows]
    columns = dict.fromkeys(column for column, _ in board.standings)
    skills = [_skill_panel(column, board, entrants) for column in columns]
    measured = with_values((harm.column for harm in harms), shown or board.ranked)
    panels = [_harm_panel(harm, entrants) for harm in harms if harm.column in measured]
    return Overview([line for line, _ in rows], skills, panels, floor) if skills or panels else None


def percent(share: float) -> str:
    """Never 0% for something that happened, nor 100% for something that did not always."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.1 or 0.99 < share < 1 else f"{share:.0%}"


def _rows(
    entrants: Sequence[Anyone], remarks: Mapping[str, str]
) -> Iterator[tuple[Line, Anyone | None]]:
    """Under their models, best first. Models that were asked directly need no heading."""
    short = shortener(entrants)

    def row(entrant: Anyone) -> tuple[Line, Anyone]:
        return Line(short(entrant.name_without_model), remarks[entrant.name]), entrant

    if all(entrant.name.startswith(entrant.model or "") for entrant in entrants):
        yield from map(row, entrants)
        return
    for model in dict.fromkeys(entrant.model for entrant in entrants):
        yield Line(short(model or "Without a model"), is_heading=True), None
        yield from (row(entrant) for entrant in entrants if entrant.model == model)


def _skill_panel(column: Column, board: Leaderboard, entrants: Sequence[Anyone | None]) -> Panel:
    def mark(entrant: Anyone) -> Mark | None:
        if (found := board.standings.get((column, entrant))) is None:
            return None
        return Mark(found.skill, (1 if found.ceiling is None else found.ceiling) - found.floor)

    marks = [mark(entrant) if entrant else None for entrant in entrants]
    top = max([0.05, *_ends(marks)])
    title = column.tested_as[0].upper() + column.tested_as[1:]
    return Panel(title, column.gloss, marks, (min([-top / 8, *_ends(marks)]), top))


def _harm_panel(harm: Harm, entrants: Sequence[Anyone | None]) -> Panel:
    def mark(entrant: Anyone) -> Mark | None:
        if (score := harm.column.cell(entrant)).estimate.value is None:
            return None
        if_silent = harm.if_silent.estimate(entrant).value if harm.if_silent else None
        unjudged = harm.unjudged.estimate(entrant).value if harm.unjudged else None
        return Mark(score, if_silent, unjudged or 0)

    marks = [mark(entrant) if entrant else None for entrant in entrants]
    most = max(_ends(marks))
    scale = 0, next((top for top in _HARM_SCALES if most <= top), 1)
    unjudged = harm.unjudged.gloss if harm.unjudged else ""
    return Panel(harm.column.title, harm.column.gloss, marks, scale, unjudged)


def _ends(marks: Sequence[Mark | None]) -> Iterator[float]:
    """All that the marks draw."""
    for score, limit, unjudged in filter(None, marks):
        found = score.estimate
        drawn = (found.low, found.high, limit, (found.value or 0) + unjudged)
        yield from (end for end in drawn if end is not None)
