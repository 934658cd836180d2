"""A user's wide table of patients, whose columns' types are told from their cells."""

import re
from collections.abc import Collection
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from icubench.core.errors import InputError
from icubench.core.tables.cells import (
    NUMERAL,
    SPREADSHEET_ERRORS,
    CellError,
    as_numbers,
    first_match,
    shows_decimals,
    without_flags,
    without_gaps,
)
from icubench.core.tables.layout import TEXT, Layout
from icubench.core.tables.reading import read_header, read_whole
from icubench.core.user_files import user_file
from icubench.supmimic.dataset import Column

_FLAGS = pa.array([0.0, 1.0])
_NUMBER = f"^{NUMERAL}$"
_NUMBER_WITH_SIGNS = f"^[<>≤≥(]?=? ?{NUMERAL} ?[)-]?$"  # <0.01 and (3.5) are no categories
_DOTTED_DATE = r"^\d+\.\d\d?\.\d+$"
_SUMMARY_ROW = r"(?i)^((grand )?totals?|sum|mean|average|median)\W*$"
_MAY_BE_IN_LITRES = re.compile(r"(?i)urine|volume|fluid|intake|output|flow|(?<![a-z/])m?l(?![a-z])")


def read_cells(
    path: Path, key: str, *, special: Collection[str] = (), features: bool = True
) -> pa.Table:
    """A table's text, null in gaps. Its header must name `key`.

    Columns keep their spelling, except that `key` and `special` are known in any letter case.
    Without `features`, only those are read.
    """
    file, optional = user_file(path), set(special) - {key}
    layout = Layout(dict.fromkeys([key, *special], TEXT), optional, others=features)
    table = read_whole(file, layout)
    absent = optional - set(read_header(file, layout).names)
    columns = {name: table[name] for name in table.column_names if name not in absent}
    del table  # columns are replaced in turn, so that one copy is in memory
    for name, cells in columns.items():
        columns[name] = without_gaps(cells, among_numbers=False)
    table = pa.table(columns)
    if table[key].null_count:
        raise InputError(f"{path} has a row whose '{key}' is empty. Fill it in or delete the row.")
    if summary := first_match(table[key], _SUMMARY_ROW):
        raise InputError(f"{path} has a row named '{summary}', which is no patient. Delete it.")
    return table


def column_names(path: Path, key: str) -> list[str]:
    """As `read_cells` spells those that are not special."""
    layout = Layout({key: TEXT}, others=True)
    return list(read_header(user_file(path), layout).places(layout))


def identifiers(cells: pa.ChunkedArray) -> list[str]:
    """Ids as text. pandas and spreadsheets write 123 as `123.0`."""
    listed: list[str] = pc.replace_substring_regex(cells, r"^(\d+)[.,]0+$", r"\1").to_pylist()
    return listed


def typed_features(path: Path, cells: pa.Table) -> tuple[pa.Table, list[Column]]:
    """Text and 0/1 columns are categorical; other numbers are continuous."""
    if not cells.num_columns:
        raise InputError(f"{path} has no column but ids. Add a column for each feature.")
    # Beside a column with decimal commas, a point may mark thousands.
    with_commas = (column.filter(pc.match_substring(column, ",")) for column in cells.columns)
    decimal_comma = any(
        _all_numbers(column) and shows_decimals(column, ",") for column in with_commas
    )
    typed, columns = {}, []
    for name in cells.column_names:
        try:
            values = typed[name] = _typed(name, cells[name], decimal_comma)
        except CellError as error:
            raise InputError(error.in_column(path, name)) from None
        is_category = values.type == TEXT or _all(pc.is_in(values.drop_null(), _FLAGS))
        columns.append(Column(name, name, "categorical" if is_category else "continuous"))
    return pa.table(typed), columns


def _typed(name: str, cells: pa.ChunkedArray, decimal_comma: bool) -> pa.ChunkedArray:
    """The column as numbers if most of its cells are, and else as categories."""
    try:
        numbers = cells.cast(pa.float64())
        if _all(pc.is_finite(numbers)) and not decimal_comma:
            return numbers
    except pa.ArrowInvalid:
        pass
    written = without_gaps(cells, among_numbers=True)
    if not _MAY_BE_IN_LITRES.search(name):
        written = without_flags(written)
    numerals = pc.replace_substring_regex(written, r"\s*%$", "")
    filled = numerals.drop_null()
    is_number = pc.match_substring_regex(filled, _NUMBER)
    share = pc.mean(pc.match_substring_regex(filled, _NUMBER_WITH_SIGNS)).as_py()
    is_dates = _all(pc.match_substring_regex(filled, _DOTTED_DATE))
    if is_dates or share <= 0.5 or not pc.any(is_number).as_py():
        return _categories(cells)
    if odd := filled.filter(pc.invert(is_number)):
        raise CellError(
            odd[0].as_py(), " among numbers. Write plain numbers, and leave gaps blank."
        )
    if first_match(written, "%$") and (fraction := first_match(written, r"^0?[.,]\d*[1-9]\d*$")):
        raise CellError(fraction, " among percentages. Write all of them in percent.")
    return as_numbers(numerals, decimal_comma=decimal_comma)


def _categories(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """A dash is a gap, except beside the + and ++ of a graded test."""
    gaps = [*SPREADSHEET_ERRORS] if first_match(cells, r"^\d?\++$") else [*SPREADSHEET_ERRORS, "-"]
    cells = pc.if_else(pc.is_in(cells, pa.array(gaps)), None, cells)
    counts = pc.value_counts(cells.drop_null())
    spellings = counts.field("values").take(
        pc.array_sort_indices(counts.field("counts"), "descending")
    )
    # F and f are one category, in the commoner spelling.
    return spellings.take(pc.index_in(pc.utf8_lower(cells), pc.utf8_lower(spellings)))


def _all_numbers(cells: pa.ChunkedArray) -> bool:
    return _all(pc.match_substring_regex(cells, _NUMBER))


def _all(marks: pa.ChunkedArray) -> bool:
    return bool(pc.all(marks, min_count=0).as_py())
