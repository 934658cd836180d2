"""Short tables that people edit, row by row, so that a mistake is reported with its line."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from icubench.core.errors import InputError
from icubench.core.tables.cells import GAPS
from icubench.core.tables.layout import LINE, TEXT, Layout
from icubench.core.tables.reading import read_whole
from icubench.core.user_files import MIB, column_name, user_file

FLAGS = {
    **dict.fromkeys(["1", "1.0", "1,0", "true", "t", "yes", "y"], True),
    **dict.fromkeys(["0", "0.0", "0,0", "false", "f", "no", "n"], False),
}


@dataclass(frozen=True)
class Row:
    """One row's trimmed cells by column name (see `column_name`), and where it came from."""

    path: Path
    line: int
    cells: Mapping[str, str]

    def error(self, cause_and_cure: str) -> InputError:
        return InputError(f"{self.path}, line {self.line}: {cause_and_cure}")

    def text(self, column: str) -> str:
        if not self.cells[column]:
            raise self.error(f"'{column}' is empty. Fill it in or delete the row.")
        return self.cells[column]

    def optional(self, column: str) -> str:
        """The cell; empty if the table lacks the column, or writes a gap such as `NA` in it."""
        cell = self.cells.get(column, "")
        return "" if cell in GAPS else cell

    def integer(self, column: str) -> int:
        """A whole number, also as pandas and spreadsheets write ids (`123.0`)."""
        if whole := re.fullmatch(r"([+-]?\d{1,18})(?:[.,]0{1,2})?", self.text(column)):
            return int(whole[1])
        raise self.error(f"'{column}' is '{self.cells[column]:.60}'. Write a plain whole number.")

    def number(self, column: str) -> float:
        cell = self.text(column)
        if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", cell):
            raise self.error(
                f"'{column}' is '{cell}', where the comma could mark thousands or decimals. "
                "Write it with a decimal point and no thousands separator."
            )
        try:
            if math.isfinite(value := float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))):
                return value
        except ValueError:
            pass
        raise self.error(f"'{column}' is '{cell:.60}'. Write a plain number.")

    def flag(self, column: str) -> bool:
        cell = re.sub(r"^([01])([.,]0+)?(e\+00)?$", r"\1", self.text(column).lower())
        if cell not in FLAGS:
            raise self.error(f"'{column}' is '{self.cells[column]:.60}'. Write 1 or 0.")
        return FLAGS[cell]


def read_table(
    path: Path, required: Collection[str], *, may_be_list: bool = False, most_rows: int = 1_000_000
) -> list[Row]:
    """The rows of a table whose header names the `required` columns, with all their cells.

    With `may_be_list`, the one required column may also stand alone and without its header.
    """
    columns = dict.fromkeys(required, TEXT)
    layout = Layout(columns, others=True, may_be_list=may_be_list, numbered=True)
    table = read_whole(user_file(path), layout, most_rows=most_rows, most_bytes=64 * MIB)
    if not len(table):
        return []
    lines, table = table[LINE].to_pylist(), table.drop_columns(LINE)
    names = list(map(column_name, table.column_names))
    rows = zip(*(column.fill_null("").to_pylist() for column in table.columns), strict=True)
    return [
        Row(path, line, dict(zip(names, cells, strict=True)))
        for line, cells in zip(lines, rows, strict=True)
    ]
