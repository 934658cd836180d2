"""Turning a phrase into tokens that carry a meaning, by the tables in `tables/`."""

import re
import tomllib
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any, Literal, NamedTuple, TypeVar

from icubench.records.drugs import drugs

Words = tuple[str, ...]
T = TypeVar("T")

_TERM_FILES = ("problems", "treatments", "tests")
_LONGEST_ENTRY = 7
_SKIPPED = {  # even inside a name: "the sodium is dangerously low"
    *("the", "of", "is", "are", "was", "has", "have", "remain", "still", "very", "too"),
    *("persistently", "dangerously", "critically", "severely"),
}
_BEFORE_A_VALUE = ("count", "level", "at", "above", "below", "sustained")
_RESPELLINGS = (
    (r"n['’]t\b", " not"),
    (r"['’]s\b", ""),
    (r"(?<=[a-z]{3})/(?=[a-z]{3})", " or "),
    (r"\s[-–]\s|—|\.\s+(?=[a-z]{3})(?<!\b[a-z]\.\s)(?<!\bvs\.\s)", " because "),  # a remark
    (r"(?<=\d),(?=\d{3})", ""),
    (r"\s[+&]\s", " and "),
    (r"\brules out\b", "no"),  # "rule out X" only asks for a test
    (r"(\w+)-free\b", r"no \1"),
    (r"\w+[- ]guided|\w+ guidance|\bpost-\w+", ""),  # how and when, not what
    (r"ae(?=m|sth|d)|oe(?=d|so|a\b)", "e"),  # haemorrhage, oedema, apnoea
    (r"(?<=[a-z]{3}i)s(?=e\b|ed\b|ing\b|ers?\b|ation)", "z"),  # mobilise
)


class Token(NamedTuple):
    """`group` is a qualifier's axis (side, site, ...)."""

    kind: Literal["term", "qualifier", "cue", "link", "filler", "word"]
    name: str
    group: str = ""


def tokens(text: str) -> list[Token]:
    """ "Hold Lasix" gives the cue `stop` and the term `furosemide`."""
    rewritten = _longest(_with_levels(_words(text)), _rewrites())
    expanded = [word for found, meaning in rewritten for word in meaning or found]
    found = (token or Token("word", words[0]) for words, token in _longest(expanded, _lexicon()))
    return [token for token in found if token.kind != "filler" and not token.name[0].isdigit()]


def includes(broad: str, narrow: str) -> bool:
    """Whether `narrow` is `broad` or a kind of it, as furosemide is a kind of diuretic."""
    return broad == narrow or broad in _broader(narrow)


def is_open_choice(term: str) -> bool:
    return term in _table("grammar")["open_choices"]


@cache
def listed_in(file: Literal["problems", "tests"], term: str) -> bool:
    return any(term in members for members in _table(file).values())


def initials(text: str) -> str:
    return "".join(word[0] for word in _words(text))


def _with_levels(words: Words) -> Words:
    """ "K 6.9" becomes "high K"."""
    marked: list[str] = []
    for place, word in enumerate(words):
        after = [w for w in words[place + 1 : place + 4] if w not in _BEFORE_A_VALUE]
        for about in _table("grammar")["values"].values():
            if word in about["names"] and after and re.fullmatch(r"\d+(\.\d+)?", after[0]):
                ranges = {level: about[level] for level in ("low", "high") if level in about}
                marked += [lvl for lvl, (a, b) in ranges.items() if a <= float(after[0]) <= b]
        marked.append(word)
    return tuple(marked)


def _words(text: str) -> Words:
    text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.lower()))
    for pattern, replacement in _RESPELLINGS:
        text = re.sub(pattern, replacement, text)
    words = re.findall(r"\w+(?:\.\d+)?%?|[;,:]", text.replace("_", " "))
    return tuple(word for word in map(_singular, words) if word not in _SKIPPED)


def _singular(word: str) -> str:
    if len(word) <= 3 or word.endswith(("ss", "us", "is")):
        return word
    return word[:-3] + "y" if word.endswith("ies") else word.removesuffix("s")


def _longest(words: Sequence[str], table: Mapping[Words, T]) -> Iterator[tuple[Words, T | None]]:
    """Split `words` into the longest entries of `table`, and single words between them."""
    start = 0
    while start < len(words):
        spans = (tuple(words[start : start + size]) for size in range(_LONGEST_ENTRY, 0, -1))
        found = next((span for span in spans if span in table), (words[start],))
        yield found, table.get(found)
        start += len(found)


@cache
def _table(name: str) -> Mapping[str, Any]:
    return tomllib.loads((files(__package__) / "tables" / f"{name}.toml").read_text("utf-8"))


@cache
def _rewrites() -> Mapping[Words, Words]:
    return {
        _words(short): _words(meaning)
        for meaning, shorts in _table("rewrites").items()
        for short in shorts
    }


def _term_entries() -> Iterator[tuple[str, Sequence[str], Sequence[str]]]:
    """Each term with its other names and its broader terms."""
    classes_of_members = defaultdict(list)
    for drug in drugs():
        for drug_class in sorted(drug.classes):
            classes_of_members[drug_class].append(drug.classes)
    for drug_class, classes in classes_of_members.items():
        yield drug_class, (), sorted(frozenset.intersection(*classes))
    for drug in drugs():  # after the classes: "heparin" is the drug, not the heparins
        yield drug.name, drug.aliases, sorted(drug.classes)
    for file in _TERM_FILES:
        for header, members in _table(file).items():
            for name, aliases in members.items():
                yield name, aliases, [] if header == "general" else header.split(", ")


@cache
def _parents() -> Mapping[str, set[str]]:
    parents: dict[str, set[str]] = defaultdict(set)
    for name, _, broader in _term_entries():
        parents[name].update(broader)
    return dict(parents)


@cache
def _broader(term: str) -> frozenset[str]:
    found = set(_parents().get(term, ()))
    for _ in range(4):  # deeper than the tables go
        found |= {parent for name in found for parent in _parents().get(name, ())}
    return frozenset(found)


@cache
def _lexicon() -> Mapping[Words, Token]:
    grammar = _table("grammar")
    entries = [(word, Token("filler", word)) for word in grammar["filler"]]
    for name, verbs in grammar["cue"].items():
        entries += [(form, Token("cue", name)) for verb in verbs for form in _verb_forms(verb)]
    for name, spellings in grammar["link"].items():
        entries += [(spelling, Token("link", name)) for spelling in spellings]
    for axis, values in grammar["qualifier"].items():
        for name, spellings in values.items():
            entries += [(spelling, Token("qualifier", name, axis)) for spelling in spellings]
    for name, aliases, _ in _term_entries():
        entries += [(spelling, Token("term", name)) for spelling in (name, *aliases)]
    entries += _abnormal_levels(grammar)
    return {_words(spelling): token for spelling, token in entries}


def _verb_forms(verb: str) -> list[str]:
    """The verb, its -ing form and its passive, among some misspellings that do no harm."""
    head, _, rest = verb.partition(" ")
    stems = (head, head.removesuffix("e"), head + head[-1]) if len(head) > 2 else ()
    return [
        verb,
        *(form.format(stem, rest) for stem in stems for form in ("{}ing {}", "be {}ed {}")),
    ]


def _abnormal_levels(grammar: Mapping[str, Any]) -> Iterator[tuple[str, Token]]:
    """ "Low serum potassium" is hypokalemia."""
    for direction, adjectives in grammar["level_words"].items():
        for problem, measurements in grammar["levels"][direction].items():
            for form in ("{0} {1}", "{0} serum {1}", "{0} blood {1}", "{0} {1} level", "{1} {0}"):
                for adjective in adjectives:
                    for measurement in measurements:
                        yield form.format(adjective, measurement), Token("term", problem)
