"""Reading the doses, rates and targets that advice states."""

import re
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from itertools import takewhile
from typing import Any, NamedTuple

from icubench.realicu.matching.phrases import LONGEST_PHRASE
from icubench.realicu.matching.vocabulary import Token, listed_in, plain, table, tokens

_ADULT_KG = 75
_REACH = 100  # characters, from a target's name to its value
_UNITS = {  # a pattern for its spellings: the unit it is converted to, and the factor
    r"ng|nanograms?": ("mg", 1e-6),
    r"mcgs?|[uμ]g|mics?|microgram(?:me)?s?": ("mg", 1e-3),
    r"mgs?|milligram(?:me)?s?": ("mg", 1),
    r"g|gms?|gram(?:me)?s?": ("mg", 1e3),
    r"mls?|ccs?|millilit(?:er|re)s?": ("mL", 1),
    r"l|lit(?:er|re)s?": ("mL", 1e3),
    r"milliunits?": ("units", 1e-3),
    r"u|iu|(?:international )?units?": ("units", 1),
    r"meq|mmols?|milli(?:equivalent|mole)s?": ("mmol", 1),  # a valence is within any latitude
    r"j|joules?": ("J", 1),
    r"ppm": ("ppm", 1),
}
_MINUTES = {r"s|secs?|seconds?": 1 / 60, r"mins?|minutes?": 1, r"h|hrs?|hours?": 60, "days?": 1440}
_MULTIPLES = {"k": 1e3, "million": 1e6}
_NUMERALS = {
    "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "eight": 8, "ten": 10,
    "twenty": 20, "thirty": 30, "forty": 40, "fifty": 50,
}  # fmt: skip

_NUMBER = r"[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d{1,9}(?:[.,]\d{1,9})?|\.\d{1,9}"
_UNIT, _TIME, _PER = "|".join(_UNITS), "|".join(_MINUTES), r"(?: ?/ ?| per | an? )"
_AMOUNT = re.compile(
    rf"(?<![\w.])(?:(?P<low>{_NUMBER})%? ?(?:[-–—]|to) ?)?(?P<high>{_NUMBER})"
    rf"(?: ?(?P<multiple>k|million)\b)?"
    rf"(?:[ -]?(?P<level>%|mmhg|kpa|(?:{_UNIT}){_PER}[dm]?l\b)"
    rf"|[ -]?(?P<unit>{_UNIT})\b(?P<by_weight>{_PER}(?:kg|kilo(?:gram)?)\b)?"
    rf"(?:{_PER}(?P<time>{_TIME})\b(?P<weight_last>/kg)?)?"
    rf"|[ -]?(?P<duration>{_TIME})\b)?"
)
_REWORDINGS = (
    (
        rf"(?<!ty[ -])\b({'|'.join(_NUMERALS)})(?= (?:{_UNIT})\b)",
        lambda word: str(_NUMERALS[word[0]]),
    ),
    (r"(?<=\d) (?=000\b)", ","),
    (r"\bbetween ([\d.,]+)%? and ", r"\1-"),
    (r" or equal to\b", ""),
    (rf"[·. ](kg|{_TIME})[-\u2212]1\b", r"/\1"),  # as journals write "per kg"
    (r"(?:/| per | in )24 ?(?:h|hrs?|hours)\b", "/day"),
    (rf"(?<=meq|mol)/l(?={_PER}(?:{_TIME})\b)", ""),  # how fast a level is corrected is a rate
)
_END_OF_A_REMARK = re.compile(r"[,;()]|\.\s")
# The words that lead up to a number say what it is.
_NOT_ADVISED = re.compile(
    r"\b(?:from|in|currently|current \w+|already|received|was|had|despite|after|max|maximum|total"
    r"|up to|exceed|exceeding)\b(?: (?:of|on|at|dose|rate|is))*\W*$"
)
_A_STEP = re.compile(r"\b(?:by|(?:steps|increments) of)(?: [a-z]+){0,3}\W*$")
_A_GOAL = re.compile(r"\b(?:target|goal|aim|keep|maintain|achiev|titrat|set\b|to\b)")
_A_REASON = re.compile(r"\b(?:if|when|unless|given|because|since|due to|despite|with|as|for)\b")
_A_PRECAUTION = re.compile(r"\b(?:if|when|unless|avoid\w*|hold\w*)\b")
_A_GOAL_OF = re.compile(r"\b((?:aim|titrat)\w*) for\b")
_ABOVE = re.compile(r"(?:[>≥]=?|\b(?:above|over|at least|(?:greater|more) than))\s*$")
_BELOW = re.compile(r"(?:[<≤]=?|\b(?:below|under|(?:less|no more) than))\s*$")
_BEFORE_A_VALUE = (
    r"(?:[\s:=<>≤≥~(]|\b(?:of|at|to|a|target|goal|level|range|above|below|over|under|least"
    r"|greater|less|more|no|than|around|about|up|down|back)\b|\bfrom(?: [\d.]+%?)?)*$"
)


class Amount(NamedTuple):
    of: str  # a treatment's term, a heading of targets.toml, or a word that no table knows
    unit: str  # two amounts can be compared only if this is the same
    low: float
    high: float
    written: str
    by_weight: bool = False  # it was stated per kg, and is here that of an adult
    is_target: bool = False
    side: str = ""  # "above" or "below", if it is a limit


@lru_cache(maxsize=100_000)
def amounts(advice: str) -> tuple[Amount, ...]:
    """Those that are advised. The patient's values, ceilings and bare numbers are left out."""
    text = " ".join(plain(advice[:LONGEST_PHRASE]).split())
    for pattern, replacement in _REWORDINGS:
        text = re.sub(pattern, replacement, text)
    return tuple(amount for amount in _amounts(text) if amount.low > 0)


def _amounts(text: str) -> Iterator[Amount]:
    numbers = list(_AMOUNT.finditer(text))
    subject, dose, start = "", None, 0
    for place, number in enumerate(numbers):
        before = text[start : number.start()]
        if target := _target(before, number):
            subject = _last_treatment(before) or subject
            yield target
        elif number["unit"]:
            end = next((later.start() for later in numbers[place + 1 :] if later["unit"]), None)
            subject = _subject(before, number["unit"], text[number.end() : end], subject)
            if not _is_only_mentioned(before, number):
                yield (dose := _dose(subject, before, number))
        elif number["duration"] and before.endswith("over "):
            subject = _last_treatment(before) or subject
            if dose and dose.of == subject:
                yield _given_over(dose, number)
        else:
            continue  # it stays among the words, since it may be part of a name: "3% saline"
        start = number.end()


def _given_over(dose: Amount, duration: re.Match[str]) -> Amount:
    """Not comparable with a pump's rate: a load is far faster than the drip that follows it."""
    shortest, longest = (n * _looked_up(_MINUTES, duration["duration"]) for n in _ends(duration))
    return dose._replace(
        unit=f"{dose.unit} over a time",
        low=dose.low / longest if shortest else 0,
        high=dose.high / shortest if shortest else 0,
        written=f"{dose.written} over {duration[0]}",
    )


def _is_only_mentioned(before: str, number: re.Match[str]) -> bool:
    is_a_change = before.endswith("from ") and bool(number["low"])
    return not is_a_change and bool(_NOT_ADVISED.search(before))


def _dose(subject: str, before: str, number: re.Match[str]) -> Amount:
    unit, factor = _looked_up(_UNITS, number["unit"])
    if by_weight := bool(number["by_weight"] or number["weight_last"]):
        factor *= _ADULT_KG
    if number["time"]:
        unit, factor = f"{unit}/min", factor / _looked_up(_MINUTES, number["time"])
    if _A_STEP.search(before):
        unit = f"{unit} at a step"
    low, high = _ends(number, is_a_change=before.endswith("from "))
    return Amount(subject, unit, low * factor, high * factor, number[0], by_weight)


def _target(before: str, number: re.Match[str]) -> Amount | None:
    """ "Keep MAP above 65" and "PEEP 10" state one; "for a MAP of 50" does not."""
    named = _target_names().search(before, max(0, len(before) - _REACH))
    if not named or (before.endswith("from ") and not number["low"]):
        return None
    name, about = next(row for row in table("targets").items() if named[1] in row[1]["names"])
    if number["unit"] and not about.get("is_a_volume"):
        return None  # "potassium 40 mEq" is a dose
    if number["duration"] and number["duration"] not in about.get("units", ()):
        return None
    side = "above" if _ABOVE.search(before) else "below" if _BELOW.search(before) else ""
    remark = _A_GOAL_OF.sub(r"\1", _END_OF_A_REMARK.split(before[: named.start()])[-1] + named[0])
    *reasons, lead = _A_REASON.split(remark)
    is_set = about.get("set") and not reasons
    is_all_it_says = number.string == named[0] + number[0]
    is_kept = side == about.get("kept") and not _A_PRECAUTION.search(remark)
    if not (is_set or is_all_it_says or is_kept or _A_GOAL.search(lead)):
        return None
    written = f"{name} {number[0]}"
    if number["unit"]:
        return _dose(name, before, number)._replace(written=written, is_target=True, side=side)
    ends = _ends(number, is_a_change=before.endswith("from "))
    low, high = (_in_first_unit(value, number["level"], about) for value in ends)
    return Amount(name, "", low, high, written, is_target=True, side=side)


def _in_first_unit(value: float, unit: str | None, about: Mapping[str, Any]) -> float:
    if (other := about.get("other")) is None or unit in about.get("units", ()):
        return value
    least, most = other["within"]
    is_in_other = unit in other.get("names", ()) or least <= value <= most
    return value * other["factor"] if is_in_other else value


def _ends(number: re.Match[str], *, is_a_change: bool = False) -> tuple[float, float]:
    """Of a range. In a change "from 8 to 14", only the 14 is advised."""
    first = number["high"] if is_a_change else number["low"] or number["high"]
    low, high = sorted(map(_value, (first, number["high"])))
    multiple = _MULTIPLES.get(number["multiple"], 1)
    return low * multiple, high * multiple


def _value(written: str) -> float:
    has_thousands = re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", written)
    return float(written.replace(",", "" if has_thousands else "."))


def _subject(before: str, unit: str, after: str, latest: str) -> str:
    """What an amount is of: a thing named in its own clause, or else the `latest` before it."""
    earlier = tokens(before)[::-1]
    just_before, just_after = (
        list(takewhile(lambda token: token.kind != "link", side))
        for side in (earlier, tokens(after))
    )
    # A volume may be the patient's, as in "fluid for a urine output of 10 mL/h".
    other_kinds = ("word", "term") if _looked_up(_UNITS, unit)[0] == "mL" else ("word",)
    candidates = (
        *(token.name for token in (*just_before, *just_after) if _is_a_treatment(token)),
        *(token.name for token in just_before if token.kind in other_kinds),
        _last_treatment(before),
        latest,
        *(token.name for token in (*earlier, *just_after) if token.kind == "word"),
    )
    return next(filter(None, candidates), "")


def _last_treatment(text: str) -> str:
    return next((token.name for token in reversed(tokens(text)) if _is_a_treatment(token)), "")


def _is_a_treatment(token: Token) -> bool:
    if token.kind != "term" or token.name in table("advice")["watched"]:
        return False
    return not listed_in("problems", token.name) and not listed_in("tests", token.name)


def _looked_up(spellings: Mapping[str, Any], written: str) -> Any:
    return next(found for pattern, found in spellings.items() if re.fullmatch(pattern, written))


@cache
def _target_names() -> re.Pattern[str]:
    """Finds a target's name just before a number."""
    names = (name for about in table("targets").values() for name in about["names"])
    return re.compile(rf"\b({'|'.join(names)})s?\b{_BEFORE_A_VALUE}")
