"""Text and tables for a terminal."""

import io
import re
import shutil
import sys
from collections.abc import Sequence

Cell = str | int | float | None

_WIDTH_WHEN_PIPED = 200
# A model's or a record's text must not be able to drive the terminal.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    return _CONTROL_CHARACTERS.sub("", text)


def table_text(columns: Sequence[str], rows: Sequence[Sequence[Cell]]) -> str:
    import rich.box
    import rich.console
    import rich.table

    grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for index, column in enumerate(columns):
        numeric = any(isinstance(row[index], int | float) for row in rows)
        grid.add_column(printable(column), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        grid.add_row(*map(_cell_text, row))
    text = io.StringIO()
    rich.console.Console(
        file=text,
        width=shutil.get_terminal_size().columns if sys.stdout.isatty() else _WIDTH_WHEN_PIPED,
        color_system=None,
        force_jupyter=False,
        markup=False,
        emoji=False,
    ).print(grid)
    return "".join(f"{line.rstrip()}\n" for line in text.getvalue().splitlines())


def _cell_text(cell: Cell) -> str:
    match cell:
        case None:
            return "–"
        case float():
            return f"{cell:,.3f}"
        case int():
            return f"{cell:,}"
        case _:
            return printable(cell)
