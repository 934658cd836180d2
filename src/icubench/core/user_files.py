"""Reading the small files that users hand us, as people and spreadsheets save them."""

import codecs
import csv
import gzip
import io
import itertools
import math
import re
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, time
from pathlib import Path
from typing import Any

from icubench.core.errors import InputError
from icubench.core.headers import (
    MOST_ROWS_ABOVE_HEADER,
    Header,
    choose_header,
    column_name,
    find_header,
    missing,
    refuse_doubled,
)

GZIP = b"\x1f\x8b"
SHEET_ROWS = 1_048_576
_UNCLOSED = "Look for a quote that is never closed."
_TRUE = {"1", "1.0", "1,0", "true", "t", "yes", "y"}
_FALSE = {"0", "0.0", "0,0", "false", "f", "no", "n"}

_Line = tuple[int, Sequence[str]]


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

    def integer(self, column: str) -> int:
        """A whole number, also as pandas and spreadsheets write ids (`123.0`)."""
        if whole := re.fullmatch(r"([+-]?\d{1,18})(?:[.,]0{1,2})?", self.text(column)):
            return int(whole[1])
        raise self.error(f"'{column}' is '{self.cells[column]}'. Write a plain whole number.")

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
        raise self.error(f"'{column}' is '{cell}'. Write a plain number.")

    def flag(self, column: str) -> bool:
        cell = self.text(column).lower()
        if cell not in _TRUE | _FALSE:
            raise self.error(f"'{column}' is '{self.cells[column]}'. Write 1 or 0.")
        return cell in _TRUE


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in (".xlsx", ".xlsm")


def is_text(path: Path) -> bool:
    """Whether `read_table` takes the file for text, by its name."""
    return not is_workbook(path) and path.suffix.lower() != ".parquet"


def read_text(path: Path) -> str:
    """A text file in UTF-8, UTF-16 or Windows-1252, with any line ending, gzipped or not."""
    content = _read_bytes(path)
    if content.startswith(GZIP):
        try:
            content = gzip.decompress(content)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{path} is truncated or damaged. Copy it again.") from error
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encodings: tuple[str, ...] = ("utf-16",)
    else:
        encodings = () if b"\0" in content else ("utf-8-sig", "cp1252")
    for encoding in encodings:
        try:
            text = content.decode(encoding)
        except UnicodeDecodeError:
            continue
        return re.sub(r"\r+\n?", "\n", text) if "\r" in text else text
    raise InputError(f"{path} is not a text file. Save it as UTF-8 text.")


def read_table(path: Path, required: Collection[str]) -> list[Row]:
    """The rows of a CSV, TSV, xlsx or Parquet file whose header names the `required` columns."""
    if is_text(path):
        text = read_text(path)
        header = find_header(path, text, required)
        lines = _delimited_lines(path, text, header.delimiter)
    else:
        sheets = _sheets(path) if is_workbook(path) else {"": _parquet_lines(path)}
        header, lines = _only_table(path, sheets, required)
    names = header.names
    refuse_doubled(path, names)
    return [
        _row(path, number, names, cells)
        for number, cells in lines
        # Files that were pasted together repeat their header.
        if number > header.last_line and list(map(column_name, cells)) != names
    ]


def _row(path: Path, number: int, header: Sequence[str], cells: Sequence[str]) -> Row:
    named = itertools.zip_longest(header, cells, fillvalue="")
    row = Row(path, number, {name: cell for name, cell in named if name})
    if any(cells[len(header) :]):
        raise row.error(
            f"it has {len(cells)} cells and the header has {len(header)}. "
            "Put quotes around cells that contain the separator."
        )
    return row


def _only_table(
    path: Path, sheets: Mapping[str, list[_Line]], required: Collection[str]
) -> tuple[Header, list[_Line]]:
    """The header and lines of the one sheet that has the `required` columns."""
    tops = {
        title: [
            Header(cells, number, number) for number, cells in lines[: MOST_ROWS_ABOVE_HEADER + 1]
        ]
        for title, lines in sheets.items()
    }
    header = choose_header(path, [row for top in tops.values() for row in top], required)
    fitting = [
        title for title, top in tops.items() if any(not missing(row, required) for row in top)
    ]
    if len(fitting) > 1:
        raise InputError(
            f"{path} has the columns {', '.join(required)} on two sheets, '{fitting[0]}' and "
            f"'{fitting[1]}'. Join them, or save the one that you mean as a file of its own."
        )
    return header, sheets[fitting[0]]


def _filled(lines: Iterable[_Line]) -> list[_Line]:
    trimmed = ((number, [cell.strip() for cell in cells]) for number, cells in lines)
    return [(number, cells) for number, cells in trimmed if any(cells)]


def _delimited_lines(path: Path, text: str, delimiter: str) -> list[_Line]:
    # The blank line at the end is a row of its own, unless an open quote swallows it.
    reader = csv.reader(io.StringIO(f"{text}\n\n"), delimiter=delimiter, skipinitialspace=True)
    lines: list[_Line] = []
    start = 1
    try:
        for cells in reader:
            lines.append((start, cells))
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {start}: {error}. {_UNCLOSED}") from error
    if lines[-1][1]:
        raise InputError(f"{path}, line {lines[-1][0]}: the row has no end. {_UNCLOSED}")
    return _filled(lines)


def _sheets(path: Path) -> dict[str, list[_Line]]:
    import zipfile

    import openpyxl

    content, sheets = io.BytesIO(_read_bytes(path)), {}
    try:
        for sheet in openpyxl.load_workbook(content, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # some programs write a wrong size
            sheets[sheet.title] = _as_lines(list(map(_shown, row)) for row in sheet.rows)
    except (zipfile.BadZipFile, zlib.error, KeyError, SyntaxError, OSError) as error:
        raise InputError(f"{path} is not an xlsx workbook. Save it again, or as CSV.") from error
    if any(lines[-1][0] == SHEET_ROWS for lines in sheets.values() if lines):
        raise InputError(
            f"{path} ends at row {SHEET_ROWS:,}, where a spreadsheet cuts a table off. "
            "Export it as CSV or Parquet."
        )
    return sheets


def _shown(cell: Any) -> object:
    """A workbook keeps a date as its midnight, and only the cell's format tells them apart."""
    is_midnight = isinstance(cell.value, datetime) and cell.value.time() == time.min
    return (
        cell.value.date() if is_midnight and "h" not in cell.number_format.lower() else cell.value
    )


def _parquet_lines(path: Path) -> list[_Line]:
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.read_table(io.BytesIO(_read_bytes(path)))
    except pyarrow.ArrowException as error:
        raise InputError(f"{path} is not a whole Parquet file. Write it again.") from error
    return _as_lines([table.column_names, *(list(row.values()) for row in table.to_pylist())])


def _as_lines(rows: Iterable[Sequence[object]]) -> list[_Line]:
    texts = (["" if cell is None else str(cell) for cell in row] for row in rows)
    return _filled(enumerate(texts, start=1))


def _read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
