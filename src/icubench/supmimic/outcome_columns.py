"""Columns of a user's files whose names say that they were known only after the first day."""

import re
from collections.abc import Iterable

_BETWEEN_WORDS = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=\D)(?=\d)")
_PLACE = r"(icu|unit|hosp[a-z]*|stay)"
_OUTCOMES = (
    r"expire(?!d (tidal|minute|volume|gas|co\b))|death|(?<!stu)died|dead(?! ?space)|deceas|alive",
    r"mortal|\bmort\b|surviv|outcome|vital ?status|\bdod\b|follow ?up|readmi",
    r"disch|dispos|hospice|\bout ?(time|date)|outtime|\b(exit|leave)\b",
    # The length of a stay or of a treatment.
    rf"length ?of ?stay|\b{_PLACE}?los({_PLACE}|days|hours)?\b|free ?days",
    rf"\b({_PLACE}|vent[a-z]*) ?(days|length)|\b{_PLACE} ?(hours|duration)|days ?in ?{_PLACE}",
    # Codes are assigned after discharge.
    r"\bdrg|\bicd ?(9|10|code|title)|long ?title",
)
_OUTCOME = re.compile("|".join(_OUTCOMES))
_BEFORE_ENTRY = re.compile(rf"\bpre ?{_PLACE} ?(los|days|hours|length ?of ?stay)")


def outcome_columns(names: Iterable[str]) -> list[str]:
    return [name for name in names if _OUTCOME.search(_BEFORE_ENTRY.sub("", _words(name)))]


def _words(name: str) -> str:
    """`HospitalLOS`, `hospital_los` and `Hospital LOS` read alike."""
    return _BETWEEN_WORDS.sub(" ", name).lower()
