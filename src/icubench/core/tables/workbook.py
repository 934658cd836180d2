"""A workbook's cells as the text that they show, without the rounding."""

import io
import re
import zipfile
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time
from decimal import Decimal
from functools import cache, partial
from itertools import islice
from typing import IO, Any

import pyarrow as pa

from icubench.core.errors import InputError
from icubench.core.tables.layout import (
    ROWS_SEARCHED_FOR_HEADER,
    SHEET_ROWS,
    Chunk,
    Header,
    Layout,
    Record,
    choose_header,
    cut_off_by_a_spreadsheet,
    tables_of,
)
from icubench.core.user_files import MIB, UserFile

_LARGEST_PARTS = {"worksheets/": 512 * MIB, "sharedStrings": 64 * MIB, "styles": 16 * MIB}
_LONGEST_ROW = 4 * MIB  # of XML; openpyxl holds a row in a hundred times as much memory
_NO_RESULT = "\0"  # stands for a formula that was never calculated; no cell can hold this text


def open_workbook(
    file: UserFile, raw: io.BufferedIOBase, layout: Layout
) -> tuple[Header, Iterator[Chunk]]:
    """The one sheet that has the required columns."""
    with _damage_named(file):
        book = _Workbook(file, raw)
        tops = {
            title: [Header(cells, line) for line, cells in islice(rows, ROWS_SEARCHED_FOR_HEADER)]
            for title, rows in book.sheets()
        }
    header = choose_header(file, [row for top in tops.values() for row in top], layout)
    is_list = header.line == 0
    fitting = [
        title for title, top in tops.items() if any(is_list or not row.lacks(layout) for row in top)
    ]
    if len(fitting) > 1:
        raise InputError(
            f"{file} has {', '.join(layout.required)} on two sheets, '{fitting[0]}' and "
            f"'{fitting[1]}'. Join them, or save the one that you mean as a file of its own."
        )
    places = header.places(layout).values()

    def records() -> Iterator[Record]:
        with _damage_named(file):
            for line, place in book.merged_downwards(fitting[0]) if fitting else ():
                if line > header.line and place in places:  # its lower rows would read as empty
                    raise InputError(
                        f"{file}, line {line}: a cell is merged with those below it. "
                        "Unmerge them, and write the value in each."
                    )
            for line, cells in book.rows(fitting[0]) if fitting else ():
                if is_list:
                    cells = [", ".join(filter(None, cells))]
                if line <= header.line:
                    continue
                if any(_NO_RESULT in cells[place] for place in places if place < len(cells)):
                    raise InputError(
                        f"{file}, line {line}: a formula has no saved result. Open the workbook "
                        "in a spreadsheet and save it, or write values in place of formulas."
                    )
                yield line, cells

    return header, (
        Chunk(0 if number else file.size, partial(pa.table, table))
        for number, table in enumerate(tables_of(records(), header, layout))
    )


class _Workbook:
    def __init__(self, file: UserFile, raw: io.BufferedIOBase) -> None:
        import openpyxl

        with zipfile.ZipFile(raw) as archive:
            sizes = {part.filename: part.file_size for part in archive.filelist}
            file.check_expansion(file.size, sum(sizes.values()))
            for name, limit in _LARGEST_PARTS.items():
                if sum(size for part, size in sizes.items() if name in part) > limit:
                    raise file.too_large(f"{limit // MIB} MiB for its {name.rstrip('/')}")
            for part in filter(re.compile(r"worksheets/[^/]+\.xml$").search, sizes):
                with archive.open(part) as xml:
                    _check_rows(file, xml)
            # Programs that cannot calculate save 0 as every result, and ask for this.
            self._is_stale = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
        self._file = file
        self._load = cache(partial(openpyxl.load_workbook, raw, read_only=True, keep_links=False))

    def sheets(self) -> Iterator[tuple[str, Iterator[Record]]]:
        for sheet in self._load(data_only=False).worksheets:
            yield sheet.title, self.rows(sheet.title)

    def rows(self, title: str) -> Iterator[Record]:
        """The rows that are not blank. Results are read beside them only if there is a formula."""
        results = self._cells(title, results=True)
        for line, row in self._cells(title, results=False):
            cells = list(map(_shown, row))
            if formulas := [place for place, cell in enumerate(row) if cell.data_type == "f"]:
                saved = next(cells for number, cells in results if number == line)
                for place in formulas:
                    cells[place] = self._result(saved[place])
            if "".join(cells).strip():
                if line == SHEET_ROWS:
                    raise cut_off_by_a_spreadsheet(self._file)
                yield line, cells

    def merged_downwards(self, title: str) -> Iterator[tuple[int, int]]:
        """The line and column where each merge of rows starts, which openpyxl does not stream."""
        from openpyxl.utils import column_index_from_string

        sheet: Any = self._load(data_only=False)[title]
        with sheet._get_source() as xml:
            ending = b"".join(deque(iter(partial(xml.read, MIB), b""), maxlen=2))
        for column, first, last in re.findall(rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)', ending):
            if first != last:
                yield int(first), column_index_from_string(column.decode()) - 1

    def _cells(self, title: str, *, results: bool) -> Iterator[tuple[int, Any]]:
        sheet = self._load(data_only=results)[title]
        sheet.reset_dimensions()  # some programs write a wrong size
        yield from enumerate(islice(sheet.rows, SHEET_ROWS), start=1)

    def _result(self, cell: Any) -> str:
        is_absent = cell.value is None and cell.data_type == "n"  # an empty text is a result
        is_zero = cell.value in (0, time.min)
        return _NO_RESULT if is_absent or (self._is_stale and is_zero) else _shown(cell)


def _check_rows(file: UserFile, xml: IO[bytes]) -> None:
    """Counting the ends of a sheet's rows takes a hundredth of the time that parsing them does."""
    rows = 0
    for piece in iter(partial(xml.read, _LONGEST_ROW), b""):
        rows += piece.count(b"</row>")
        if len(piece) == _LONGEST_ROW and b"row" not in piece and re.search(rb"<(\w+:)?c\b", piece):
            raise file.too_large(f"{_LONGEST_ROW // MIB} MiB for a row")
        if rows > SHEET_ROWS:
            raise file.too_large(f"{SHEET_ROWS:,} rows for a sheet")


@contextmanager
def _damage_named(file: UserFile) -> Iterator[None]:
    try:
        yield
    except (LookupError, OSError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(f"{file} is not an xlsx workbook. Save it again, or as CSV.") from error


def _shown(cell: Any) -> str:
    value = cell.value
    if value is None or isinstance(value, str | bool):
        return "" if value is None else str(value)
    pattern = cell.number_format.lower()
    if isinstance(value, datetime) and value.time() == time.min and "h" not in pattern:
        return str(value.date())  # only the format tells a date from midnight
    if not isinstance(value, int | float) or pattern == "general":
        return str(value)
    pattern = re.sub(r'"[^"]*"|\\.|\[[^]]*]', "", pattern).partition(";")[0]  # without literals
    number = Decimal(f"{value:.15g}")  # a spreadsheet's precision
    if "%" in pattern:
        return f"{number.scaleb(2):f}%"
    if not (zeros := re.fullmatch(r"(0+)(?:\.(0+))?", pattern)) or value < 0:
        return str(value)
    # The codes 038.9 and 250.00 are kept as 38.9 and 250, with a format that restores their zeros.
    whole, _, decimals = f"{number:f}".partition(".")
    return f"{whole.zfill(len(zeros[1]))}.{decimals.ljust(len(zeros[2] or ''), '0')}".rstrip(".")
