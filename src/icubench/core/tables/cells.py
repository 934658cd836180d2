"""Text, ids and numbers as pandas or a spreadsheet may have rewritten them, without guessing."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from icubench.core.tables.layout import ID, NUMBER, TEXT

GAPS = (
    *("NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NaT"),
    *("NULL", "Null", "null", "\\N", "."),
)
"""How R, spreadsheets, pandas, databases and SAS write an empty cell. `Na` is sodium."""
SPREADSHEET_ERRORS = ("#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")
_GAPS_AMONG_NUMBERS = (*GAPS, *SPREADSHEET_ERRORS, "None", "none", "NONE", "-", "--", "–", "—", "?")

_SPACED = r"(?:[ '’\x{a0}\x{202f}]\d{3})+(?:[.,]\d+)?"  # thousands, as in 1 200 and 1'200
NUMERAL = rf"[+\x{{2212}}-]?(?:[1-9]\d?\d?{_SPACED}|[\d.,]*\d[.,]?)(?:[eE][+-]?\d+)?"
"""What `as_numbers` either reads or refuses as unclear."""

_BLANKS = " \t\n\r\f\v\N{NO-BREAK SPACE}\u2009\u202f\u3000\u200b\ufeff"
_LARGEST_NUMBER = 1e38  # the store keeps 32-bit numbers
_THOUSANDS = r"^-?[1-9]\d?\d?([{}]\d\d\d)+$"
_UNCLEAR_MARK = (
    ", where the mark could stand for thousands or decimals. "
    "Save it with a decimal point and no thousands separator."
)
_FLAG = r"(?:[HL]{1,2}|(?i:high|low|crit(?:ical)?|abn(?:ormal)?)|A)"
_FLAGGED = rf"(\d)(?:\s+{_FLAG}|\s*[(\[]{_FLAG}[)\]]|\s*[*!↑↓]+)[*!]*$|([.,]\d+){_FLAG}$"


class CellError(Exception):
    """A cell that cannot be read as its column's type."""

    def __init__(self, cell: str, cause_and_cure: str) -> None:
        super().__init__(f"'{cell[:40]}'{cause_and_cure}")

    def in_column(self, source: object, name: str) -> str:
        return f"{source}: the column '{name}' holds {self}"


def trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """As text without padding, and null where blank."""
    if pa.types.is_nested(column.type):
        raise CellError(str(column.type), " values. Give each cell one value.")
    text = pc.utf8_trim(column.cast(TEXT), _BLANKS)
    if pc.min(pc.binary_length(text)).as_py() == 0:
        return pc.if_else(pc.equal(text, ""), None, text)
    return text


def without_gaps(text: pa.ChunkedArray, *, among_numbers: bool) -> pa.ChunkedArray:
    """`None` and `-` are findings among words, and gaps among numbers."""
    gaps = pa.array(_GAPS_AMONG_NUMBERS if among_numbers else GAPS)
    return pc.if_else(pc.is_in(text, gaps), None, text)


def without_flags(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """`4.2 H` as `4.2`. The caller must know that an L means low here, and not litres."""
    return pc.replace_substring_regex(text, _FLAGGED, r"\1\2")


def as_text(column: pa.ChunkedArray, *, decimal_comma: bool) -> pa.ChunkedArray:
    """Doses and results are text, and a spreadsheet rewrites their decimal marks too."""
    text = trimmed(column)
    if not decimal_comma:
        return text
    _check_points(text)
    pointed = pc.replace_substring_regex(text, r"^(-?\d+),(\d+)$", r"\1.\2")
    if shows_decimals(text, ",") and not shows_decimals(text, "."):
        return pointed
    return pc.if_else(pc.match_substring_regex(text, _THOUSANDS.format(",")), text, pointed)


def as_ids(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if column.type == ID:
        return column
    text = without_gaps(trimmed(column), among_numbers=False)
    whole = pc.replace_substring_regex(_ungrouped(text), r"[.,]0{1,2}$", "")
    whole = pc.if_else(pc.equal(whole, "None"), None, whole)
    if first_match(whole, r"\d[eE]\+"):
        whole = pa.chunked_array([list(map(_without_exponent, whole.to_pylist()))], TEXT)
    return _cast(whole, ID, ", which is not a plain whole number. Write it in digits alone.")


def as_numbers(column: pa.ChunkedArray, *, decimal_comma: bool) -> pa.ChunkedArray:
    """`decimal_comma` says that commas are likely to be decimal marks."""
    if column.type != NUMBER:
        text = without_gaps(trimmed(column), among_numbers=True)
        text = _ungrouped(pc.replace_substring(text, "\N{MINUS SIGN}", "-"))
        if decimal_comma or first_match(text, ","):
            _check_points(text)
            likely = decimal_comma or shows_decimals(text, ",")
            grouped = first_match(text, _THOUSANDS.format(","))
            if grouped and (not likely or shows_decimals(text, ".")):
                raise CellError(grouped, _UNCLEAR_MARK)
            text = pc.replace_substring_regex(text, r"^([+-]?\d*),(\d+([eE][+-]?\d+)?)$", r"\1.\2")
        column = _cast(text, NUMBER, ", which is not a plain number. Remove units and separators.")
    return pc.if_else(pc.less(pc.abs(column), _LARGEST_NUMBER), column, None)  # NaN and inf too


def shows_decimals(text: pa.ChunkedArray, mark: str) -> bool:
    """Whether a number has `mark` where it cannot stand for thousands, as in 37,2."""
    marked = text.filter(pc.match_substring_regex(text, rf"^-?\d*[{mark}]\d+([eE][+-]?\d+)?$"))
    grouped = pc.match_substring_regex(marked, _THOUSANDS.format(mark))
    return not pc.all(grouped, min_count=0).as_py()


def first_match(text: pa.ChunkedArray, pattern: str) -> str | None:
    matches = text.filter(pc.match_substring_regex(text, pattern))
    return matches[0].as_py() if len(matches) else None


def _ungrouped(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without the marks that can only stand for thousands: 1 200, 1,200.5 and 1.200.000."""
    if not first_match(text, r"\d[^\d]\d{3}[.,]\d|\d[^\d.,]\d{3}"):
        return text
    for mark, clear in (
        (r"[ '’\x{a0}\x{202f}]", _SPACED),
        (",", r",\d{3}((,\d{3})+|(,\d{3})*\.\d+)"),
        (r"\.", r"\.\d{3}((\.\d{3})+|(\.\d{3})*,\d+)"),
    ):
        is_clear = pc.match_substring_regex(text, rf"^-?[1-9]\d?\d?{clear}$")
        text = pc.if_else(is_clear, pc.replace_substring_regex(text, mark, ""), text)
    return text


def _without_exponent(cell: str | None) -> str | None:
    """2.26583E+05 has all its digits, but 2.2E+05 may have lost some and stays as it is."""
    parts = re.fullmatch(r"(\d)[.,]?(\d*)[eE]\+(\d\d?)", cell or "")
    if not parts or len(parts[2]) < (places := int(parts[3])) or parts[2][places:].strip("0"):
        return cell
    return parts[1] + parts[2][:places]


def _check_points(text: pa.ChunkedArray) -> None:
    """Where commas may be decimal, 1.200 is clear only if points alone are shown to be."""
    grouped = first_match(text, r"^-?[1-9]\d?\d?\.\d{3}$")
    if grouped and (shows_decimals(text, ",") or not shows_decimals(text, ".")):
        raise CellError(grouped, _UNCLEAR_MARK)


def _cast(text: pa.ChunkedArray, wanted: pa.DataType, cause_and_cure: str) -> pa.ChunkedArray:
    try:
        return text.cast(wanted)
    except pa.ArrowInvalid as error:
        if len(text) == 1:
            raise CellError(text[0].as_py(), cause_and_cure) from error
    half = len(text) // 2  # halving finds the first bad cell
    _cast(text[:half], wanted, cause_and_cure)
    return _cast(text[half:], wanted, cause_and_cure)
