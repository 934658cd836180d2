"""Printing a command's result, for a person or as JSON."""

import json
import re
import sys

from icubench.core.result import Cell, Result, Table

_WIDTH_WHEN_PIPED = 200
# A model's or a record's text must not be able to drive the terminal.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def show(result: Result, *, as_json: bool) -> None:
    if as_json:
        notes = {"notes": list(result.notes)} if result.notes else {}
        print(json.dumps({**result.data, **notes}, default=str, allow_nan=False))
        return
    for table in result.tables if result.tables_shown else ():
        _show_table(table)
    for paragraph in (result.text, *result.notes):
        if paragraph:
            print(_printable(paragraph))


def show_error(message: str, *, as_json: bool) -> None:
    print(f"icubench: {_printable(message)}", file=sys.stderr)
    if as_json:
        print(json.dumps({"error": message}))


def _show_table(table: Table) -> None:
    import rich.box
    import rich.console
    import rich.table

    grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False)
    for index, column in enumerate(table.columns):
        numeric = any(isinstance(row[index], int | float) for row in table.rows)
        grid.add_column(column, justify="right" if numeric else "left", overflow="fold")
    for row in table.rows:
        grid.add_row(*map(_cell_text, row))
    width = None if sys.stdout.isatty() else _WIDTH_WHEN_PIPED
    print(_printable(table.title))
    rich.console.Console(width=width, markup=False, emoji=False, highlight=False).print(grid)


def _cell_text(cell: Cell) -> str:
    match cell:
        case None:
            return "–"
        case float():
            return f"{cell:,.3f}"
        case int():
            return f"{cell:,}"
        case _:
            return _printable(cell)


def _printable(text: str) -> str:
    return _CONTROL_CHARACTERS.sub("", text)
