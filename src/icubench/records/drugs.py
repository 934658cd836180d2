"""Recognising drugs in a name or phrase, by the generic and brand names of `drugs.toml`."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files


@dataclass(frozen=True)
class Drug:
    name: str
    classes: frozenset[str]
    aliases: tuple[str, ...]


@cache
def drugs() -> tuple[Drug, ...]:
    """Every drug, fluid and blood product in the table."""
    table = tomllib.loads((files(__package__) / "drugs.toml").read_text(encoding="utf-8"))
    return tuple(
        Drug(name, frozenset(classes.split(", ")), tuple(aliases))
        for classes, members in table.items()
        for name, aliases in members.items()
    )


@lru_cache(maxsize=20_000)
def drugs_in(text: str) -> tuple[Drug, ...]:
    """The drugs that `text` names: "Furosemide (Lasix) 250/50" gives furosemide, once."""
    pattern, by_spelling = _spellings()
    found = (by_spelling[spelling] for spelling in pattern.findall(_plain(text)))
    return tuple(dict.fromkeys(found))


def _plain(text: str) -> str:
    return " ".join(re.findall(r"[a-z0-9]+(?:\.\d+)?%?", text.lower()))


@cache
def _spellings() -> tuple[re.Pattern[str], Mapping[str, Drug]]:
    by_spelling = {_plain(name): drug for drug in drugs() for name in (drug.name, *drug.aliases)}
    longest_first = sorted(by_spelling, key=len, reverse=True)
    return re.compile(rf"(?<!\S)(?:{'|'.join(map(re.escape, longest_first))})(?!\S)"), by_spelling
