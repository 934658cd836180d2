"""Reading a column as pandas or a spreadsheet may have rewritten it, without guessing."""

import pyarrow as pa
import pyarrow.compute as pc

ID, NUMBER, TIME, TEXT = pa.int64(), pa.float64(), pa.timestamp("us"), pa.string()

_YEAR_LAST = r"^(\d{1,2})[./-](\d{1,2})[./-](\d{4})\b"


class CellError(Exception):
    """A cell that cannot be read as its column's type."""

    def __init__(self, cell: str, cause_and_cure: str) -> None:
        super().__init__(f"'{cell[:40]}'{cause_and_cure}")


def convert(column: pa.ChunkedArray, wanted: pa.DataType, *, decimal_comma: bool) -> pa.Array:
    if column.type == wanted:
        return column
    if pa.types.is_timestamp(column.type) and column.type.tz:
        column = pc.local_timestamp(column)
    if wanted == TIME and pa.types.is_temporal(column.type):
        return column.cast(TIME, safe=False)
    text = pc.utf8_trim_whitespace(column.cast(TEXT))
    text = pc.if_else(pc.equal(text, ""), None, text)
    if wanted == TEXT:
        return text
    text = pc.if_else(pc.is_in(text, pa.array(["NA", "NaN", "nan", "NaT", "NULL"])), None, text)
    if wanted == ID:
        whole = pc.replace_substring_regex(text, r"[.,]0{1,2}$", "")
        return _cast(whole, ID, ", which is not a plain whole number.")
    if wanted == NUMBER:
        if decimal_comma:
            _refuse_mixed_marks(text)
            text = pc.replace_substring(text, ",", ".")
        return _cast(text, NUMBER, ", which is not a plain number. Remove units and separators.")
    return _times(text)


def _refuse_mixed_marks(text: pa.Array) -> None:
    grouped = _first(text, r"^-?[1-9]\d{0,2}\.\d{3}$")
    if grouped and _first(text, ","):
        raise CellError(
            grouped, ", where the point could mark thousands or decimals. Save it without grouping."
        )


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
