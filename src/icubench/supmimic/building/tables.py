"""Reading a user's wide table. It may hold tens of millions of cells, so Arrow does the parsing."""

import codecs
import io
from collections.abc import Collection
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from icubench.core.errors import InputError
from icubench.core.headers import HEAD_SIZE, column_name, find_header, refuse_doubled
from icubench.core.user_files import read_text
from icubench.supmimic.dataset import Column

_GAPS = pa.array(["", "na", "n/a", "#n/a", "nan", "null", "-", "."])
_FLAGS = pa.array([0.0, 1.0])
_DIGITS = r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,2})?"
_NUMBER = f"^{_DIGITS}$"
_NUMBER_WITH_SIGNS = f"^[<>≤≥(]?=? ?{_DIGITS} ?[)%-]?$"  # <0.01, (3.5) and 45% are no categories
_SUMMARY_ROW = r"(?i)^((grand )?totals?|sum|mean|average|median)\W*$"


def read_cells(
    path: Path, key: str, *, special: Collection[str] = (), features: bool = True
) -> pa.Table:
    """A CSV file's trimmed text, null where blank. Its header must name `key`.

    Columns keep their spelling, except that `key` and `special` are known in any letter case.
    Without `features`, only those are read.
    """
    known = {key, *special}
    only = None if features else known
    try:
        try:
            with path.open("rb") as file:
                head = codecs.getincrementaldecoder("utf-8-sig")().decode(file.read(HEAD_SIZE))
                rest = iter(partial(file.read, HEAD_SIZE), b"")
                quotes = head.count('"') + sum(block.count(b'"') for block in rest)
            table = _parse(path, path, head, key, only)
        except (UnicodeDecodeError, pa.ArrowInvalid):  # another encoding or line ending, perhaps
            text = read_text(path)
            table, quotes = (
                _parse(path, io.BytesIO(text.encode()), text, key, only),
                text.count('"'),
            )
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except pa.ArrowInvalid as error:
        # The rest of Arrow's message quotes the row, which is patient data.
        cause = ":".join(str(error).split(":")[:3])
        raise InputError(
            f"{path} is not a table ({cause}). Put quotes around cells that hold the separator."
        ) from None
    if quotes % 2:  # in the last column, Arrow takes the rest of the file for that cell
        raise InputError(f"{path} has a quote that is never closed. Close or delete it.")
    names = [column_name(n) if column_name(n) in known else n for n in table.column_names]
    return _without_filler(path, table.rename_columns(names), key)


def identifiers(cells: pa.ChunkedArray) -> list[str]:
    """Ids as text. pandas and spreadsheets write 123 as `123.0`."""
    listed: list[str] = pc.replace_substring_regex(cells, r"^(\d+)[.,]0+$", r"\1").to_pylist()
    return listed


def typed_features(path: Path, cells: pa.Table) -> tuple[pa.Table, list[Column]]:
    """Text and 0/1 columns are categorical; other numbers are continuous."""
    if not cells.num_columns:
        raise InputError(f"{path} has no column but ids. Add a column for each feature.")
    typed = {name: _typed(path, name, cells[name]) for name in cells.column_names}
    numeric = [name for name in typed if not pa.types.is_string(typed[name].type)]
    if any(pc.any(pc.match_substring(cells[name], ",")).as_py() for name in numeric):
        for name in numeric:  # beside decimal commas, a point may mark thousands
            _refuse(path, name, cells[name].filter(_may_be_thousands(cells[name], ".")))
    columns = []
    for name, values in typed.items():
        is_category = name not in numeric or _all(pc.is_in(values.drop_null(), _FLAGS))
        columns.append(Column(name, name, "categorical" if is_category else "continuous"))
    return pa.table(typed), columns


def _parse(
    path: Path, source: Path | io.BytesIO, head: str, key: str, only: Collection[str] | None
) -> pa.Table:
    header = find_header(path, head, [key])
    places = [str(place) for place in range(len(header.cells))]
    wanted = {
        place: name
        for place, name in zip(places, header.cells, strict=True)
        # A nameless column is the row number that pandas and R write.
        if name and not name.startswith("Unnamed: ") and (not only or column_name(name) in only)
    }
    refuse_doubled(path, map(column_name, wanted.values()))
    table = pyarrow.csv.read_csv(
        source,
        # The header is read as a row, since Arrow cannot skip to the end of a file.
        pyarrow.csv.ReadOptions(
            column_names=places,
            skip_rows=header.first_line - 1,
            use_threads=False,
            block_size=2**24,
        ),
        pyarrow.csv.ParseOptions(
            delimiter=header.delimiter,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip(" \t,;|") else "skip",
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(places, pa.string()), include_columns=list(wanted)
        ),
    )
    return table.rename_columns(list(wanted.values()))


def _without_filler(path: Path, table: pa.Table, key: str) -> pa.Table:
    """Trim every cell, and drop blank rows and the header, which pasted files repeat."""
    columns = {}
    for name in table.column_names:
        cells = pc.utf8_trim_whitespace(table[name])
        table = table.drop_columns(name)  # so that only one copy is in memory
        columns[name] = pc.if_else(pc.is_in(pc.ascii_lower(cells), _GAPS), None, cells)
    table = pa.table(columns)
    keys = table[key].to_pylist()
    nameless = table.filter(pc.is_null(table[key]))
    if any(column.null_count < nameless.num_rows for column in nameless.columns):
        raise InputError(f"{path} has a row whose '{key}' is empty. Fill it in or delete the row.")
    if summary := table[key].filter(pc.match_substring_regex(table[key], _SUMMARY_ROW)):
        raise InputError(f"{path} has a row named '{summary[0]}', which is no patient. Delete it.")
    kept = [cell is not None and column_name(cell) != key for cell in keys]
    return table.slice(1) if all(kept[1:]) else table.filter(pa.array(kept))


def _typed(path: Path, name: str, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    try:
        numbers = cells.cast(pa.float64())
        if _all(pc.is_finite(numbers)):
            return numbers
    except pa.ArrowInvalid:
        pass
    numerals = pc.replace_substring(cells, "\N{MINUS SIGN}", "-")
    filled = numerals.drop_null()
    is_number = pc.match_substring_regex(filled, _NUMBER)
    share = pc.mean(pc.match_substring_regex(filled, _NUMBER_WITH_SIGNS)).as_py()
    if share <= 0.5 or not pc.any(is_number).as_py():
        return cells
    _refuse(path, name, filled.filter(pc.invert(is_number)))
    with_commas = filled.filter(pc.match_substring(filled, ","))
    if _all(_may_be_thousands(with_commas, ",")):
        _refuse(path, name, with_commas)
    return pc.replace_substring(numerals, ",", ".").cast(pa.float64())


def _may_be_thousands(cells: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    return pc.match_substring_regex(cells, rf"^[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$")


def _refuse(path: Path, name: str, odd: pa.ChunkedArray) -> None:
    if len(odd):
        raise InputError(
            f"{path}: the column '{name}' holds numbers, but one cell is '{odd[0]}'. Write numbers "
            "with decimal points and no thousands separator or unit, and leave gaps blank."
        )


def _all(marks: pa.ChunkedArray) -> bool:
    return bool(pc.all(marks, min_count=0).as_py())
