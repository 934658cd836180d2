"""Reading a column as pandas or a spreadsheet may have rewritten it, without guessing."""

import pyarrow as pa
import pyarrow.compute as pc

ID, NUMBER, TIME, TEXT = pa.int64(), pa.float64(), pa.timestamp("us"), pa.string()

WORDS_FOR_MISSING = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NaT", "NULL", "null", "\\N")
"""How R, spreadsheets, pandas and databases write an empty cell."""

_LARGEST_NUMBER = 1e38  # the store keeps 32-bit numbers
_THOUSANDS = r"^-?[1-9]\d?\d?([{}]\d\d\d)+$"
_UNCLEAR_MARK = (
    ", where the mark could stand for thousands or decimals. "
    "Save it with a decimal point and no thousands separator."
)
_YEAR_LAST = r"^(\d{1,2})[./-](\d{1,2})[./-](\d{4})\b"


class CellError(Exception):
    """A cell that cannot be read as its column's type."""

    def __init__(self, cell: str, cause_and_cure: str) -> None:
        super().__init__(f"'{cell[:40]}'{cause_and_cure}")


def convert(column: pa.ChunkedArray, wanted: pa.DataType, *, decimal_comma: bool) -> pa.Array:
    """`column` as `ID`, `NUMBER`, `TIME` or `TEXT`. `decimal_comma` says that commas are likely."""
    if pa.types.is_nested(column.type):
        raise CellError(str(column.type), " values. Give each cell one value.")
    if wanted == TEXT:
        return _text(column, decimal_comma)
    if pa.types.is_timestamp(column.type) and column.type.tz:
        column = pc.local_timestamp(column)
    if wanted == TIME and pa.types.is_temporal(column.type):
        return column.cast(TIME, safe=False)
    if column.type != wanted:
        text = without_gaps(_text(column, decimal_comma=False))
        if wanted == TIME:
            return _times(text)
        column = _ids(text) if wanted == ID else _numbers(text, decimal_comma)
    if wanted == NUMBER:  # "NaN" and "inf" are no measurements
        return pc.if_else(pc.less(pc.abs(column), _LARGEST_NUMBER), column, None)
    return column


def without_gaps(text: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_in(text, pa.array(WORDS_FOR_MISSING)), None, text)


def _text(column: pa.ChunkedArray, decimal_comma: bool) -> pa.Array:
    text = pc.ascii_trim_whitespace(column.cast(TEXT))
    if pc.min(pc.binary_length(text)).as_py() == 0:
        text = pc.if_else(pc.equal(text, ""), None, text)
    if not decimal_comma:
        return text
    # Doses and results are text, and a spreadsheet rewrites them too.
    _check_points(text)
    pointed = pc.replace_substring_regex(text, r"^(-?\d+),(\d+)$", r"\1.\2")
    if _shows_decimals(text, ",") and not _shows_decimals(text, "."):
        return pointed
    return pc.if_else(pc.match_substring_regex(text, _THOUSANDS.format(",")), text, pointed)


def _ids(text: pa.Array) -> pa.Array:
    whole = pc.replace_substring_regex(text, r"[.,]0{1,2}$", "")
    return _cast(
        whole, ID, ", which is not a plain whole number. Export it again, as digits alone."
    )


def _numbers(text: pa.Array, decimal_comma: bool) -> pa.Array:
    text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
    if decimal_comma or _first(text, ","):
        _check_points(text)
        likely = decimal_comma or _shows_decimals(text, ",")
        grouped = _first(text, _THOUSANDS.format(","))
        if grouped and (not likely or _shows_decimals(text, ".")):
            raise CellError(grouped, _UNCLEAR_MARK)
        text = pc.replace_substring_regex(text, r"^(-?\d*),(\d+([eE][+-]?\d+)?)$", r"\1.\2")
    return _cast(text, NUMBER, ", which is not a plain number. Remove units and separators.")


def _check_points(text: pa.Array) -> None:
    """Where commas may be decimal, 1.200 is clear only if points alone are shown to be."""
    grouped = _first(text, _THOUSANDS.format("."))
    if grouped and (_shows_decimals(text, ",") or not _shows_decimals(text, ".")):
        raise CellError(grouped, _UNCLEAR_MARK)


def _shows_decimals(text: pa.Array, mark: str) -> bool:
    """Whether a number has `mark` where it cannot stand for thousands, as in 37,2."""
    marked = text.filter(pc.match_substring_regex(text, rf"^-?\d*[{mark}]\d+([eE][+-]?\d+)?$"))
    grouped = pc.match_substring_regex(marked, _THOUSANDS.format(mark))
    return not pc.all(grouped, min_count=0).as_py()


def _times(text: pa.Array) -> pa.Array:
    if cell := _first(text, r"^\d{1,2}[./-]\d{1,2}[./-]\d{2}\b"):
        raise CellError(cell, ", whose year has lost its century. Use the original file.")
    if cell := _first(text, _YEAR_LAST):
        text = pc.replace_substring_regex(text, _YEAR_LAST, _day_and_month_order(text, cell))
    for pattern, replacement in (
        (r"^(\d{4})[./](\d{1,2})[./](\d{1,2})", r"\1-\2-\3"),
        (r"-(\d)\b", r"-0\1"),
        (r" (\d):", r" 0\1:"),
    ):
        text = pc.replace_substring_regex(text, pattern, replacement)
    return _cast(text, TIME, ", which is not a time. Write times as 2180-07-23 14:05:00.")


def _day_and_month_order(text: pa.Array, example: str) -> str:
    """Only a day above 12 can tell 03/04/2180 in March from the same in April."""
    above_12 = r"(1[3-9]|[23]\d)[./-]"
    day_first, month_first = _first(text, f"^{above_12}"), _first(text, rf"^\d\d?[./-]{above_12}")
    if bool(day_first) == bool(month_first):
        raise CellError(
            example,
            ", and the column does not show whether the day or the month comes first. "
            "Write times as 2180-07-23 14:05:00.",
        )
    return r"\3-\2-\1" if day_first else r"\3-\1-\2"


def _first(text: pa.Array, pattern: str) -> str | None:
    matches = text.filter(pc.match_substring_regex(text, pattern))
    return matches[0].as_py() if len(matches) else None


def _cast(text: pa.Array, wanted: pa.DataType, cause_and_cure: str) -> pa.Array:
    try:
        return text.cast(wanted)
    except pa.ArrowInvalid as error:
        if len(text) == 1:
            raise CellError(text[0].as_py(), cause_and_cure) from error
    half = len(text) // 2  # halving finds the first bad cell
    _cast(text[:half], wanted, cause_and_cure)
    return _cast(text[half:], wanted, cause_and_cure)
