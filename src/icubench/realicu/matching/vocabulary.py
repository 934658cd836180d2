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
Kind = Literal[
    "term", "qualifier", "cue", "link", "filler", "word",
    "number", "placeholder", "problem", "named",  # these four in advice only
]  # fmt: skip

_TERM_FILES = ("problems", "treatments", "tests")
_LONGEST_ENTRY = 7
_SKIPPED = {  # even inside a name: "the sodium is dangerously low"
    *("the", "of", "is", "are", "was", "has", "have", "remain", "still", "very", "too"),
    *("persistently", "dangerously", "critically", "severely"),
}
_BEFORE_A_VALUE = ("count", "level", "at", "above", "below", "sustained")
_APOSTROPHES = re.compile(
    "[`\u00b4\u02b9-\u02bd\u02c8-\u02cb\u055a\u05f3\u1fbd\u1fbf\u2018-\u201b\u2032\u2035"
    "\u275b\u275c\ua78b\ua78c\uff07\uff40]"
)  # accents, primes and quotation marks that keyboards put in an apostrophe's place
_CONTRACTION = re.compile(
    r"\b(do|does|did|is|are|was|were|has|have|had|would|should|could|must|need|ca|wo)"
    r"(?:n(?:[^\w\s]{0,2}| ?' ?)t|nnot)\b|\b(don) t\b"
)
_RESPELLINGS = (
    (r"(?<=[a-z]{3})/(?=[a-z]{3})", " or "),
    (r"\s[-–]\s|—|\.\s+(?=[a-z]{3})(?<!\b[a-z]\.\s)(?<!\bvs\.\s)", " because "),  # a remark
    (r"(?<=\d),(?=\d{3})", ""),
    (r"\s[+&]\s", " and "),
    (r"\brules out\b", "no"),  # "rule out X" only asks for a test
    (r"\b(\w+)-free\b", r"no \1"),
    (r"\b\w+[- ]guided|\b\w+ guidance|\bpost-\w+", ""),  # how and when, not what
    (r"ae(?=m|sth|d)|oe(?=d|so|a\b)", "e"),  # haemorrhage, oedema, apnoea
    (r"(?<=[a-z]{3}i)s(?=e\b|ed\b|ing\b|ers?\b|ation)", "z"),  # mobilise
)


class Token(NamedTuple):
    """`group` is a qualifier's axis (side, site, ...)."""

    kind: Kind
    name: str
    group: str = ""


def tokens(text: str) -> list[Token]:
    """ "Hold Lasix" gives the cue `stop` and the term `furosemide`."""
    return [token for token in _looked_up(text, _lexicon()) if not token.name[0].isdigit()]


def advice_tokens(text: str) -> Iterator[Token]:
    """Like `tokens`, with the cues of advice.toml, numbers, and drugs known by their ending."""
    for token in _looked_up(text, _advice_lexicon()):
        if token.kind != "word":
            yield token
        elif token.name[0].isdigit():
            yield Token("number", token.name)
        else:
            endings = table("advice")["endings"].items()
            kinds = (kind for end, kind in endings if token.name[2:].endswith(end))
            yield next((Token("term", kind) for kind in kinds), token)


def plain(text: str) -> str:
    """In lower case, without accents or invisible marks, and with "don't" as "do not"."""
    text = unicodedata.normalize("NFKD", _APOSTROPHES.sub("'", text)).lower()
    text = re.sub("[\u0300-\u036f\u00ad\u200b-\u200f\u2060\ufe0f\ufeff]", "", text)
    return re.sub(r"'s\b", "", _CONTRACTION.sub(_spelt_out, text))


def includes(broad: str, narrow: str) -> bool:
    """Whether `narrow` is `broad` or a kind of it, as furosemide is a kind of diuretic."""
    return broad == narrow or broad in broader(narrow)


def related(a: str, b: str) -> bool:
    """Whether either term includes the other. Siblings are not related."""
    return includes(a, b) or includes(b, a)


def is_open_choice(term: str) -> bool:
    return term in table("grammar")["open_choices"]


@cache
def listed_in(file: Literal["problems", "tests"], term: str) -> bool:
    return any(term in members for members in table(file).values())


def initials(text: str) -> str:
    return "".join(word[0] for word in _words(text))


def _spelt_out(contraction: re.Match[str]) -> str:
    verb = contraction[1] or "do"
    return {"ca": "can", "wo": "will"}.get(verb, verb) + " not"


def _looked_up(text: str, lexicon: Mapping[Words, Token]) -> Iterator[Token]:
    rewritten = _longest(_with_levels(_words(text)), _rewrites())
    expanded = [word for found, meaning in rewritten for word in meaning or found]
    found = (token or Token("word", words[0]) for words, token in _longest(expanded, lexicon))
    return (token for token in found if token.kind != "filler")


def _with_levels(words: Words) -> Words:
    """ "K 6.9" becomes "high K". After "vitamin K" comes a dose."""
    marked: list[str] = []
    for place, word in enumerate(words):
        after = [w for w in words[place + 1 : place + 4] if w not in _BEFORE_A_VALUE]
        is_a_vitamin = place > 0 and words[place - 1] in ("vitamin", "vit")
        has_a_value = after and not is_a_vitamin
        for about in table("grammar")["values"].values():
            if word in about["names"] and has_a_value and re.fullmatch(r"\d+(\.\d+)?", after[0]):
                ranges = {level: about[level] for level in ("low", "high") if level in about}
                marked += [lvl for lvl, (a, b) in ranges.items() if a <= float(after[0]) <= b]
        marked.append(word)
    return tuple(marked)


def _words(text: str) -> Words:
    text = plain(text)
    for pattern, replacement in _RESPELLINGS:
        text = re.sub(pattern, replacement, text)
    words = re.findall(r"\w+(?:\.\d+)?%?|[;,:]", text.replace("_", " "))
    return tuple(word for word in map(_singular, words) if word not in _SKIPPED)


def _singular(word: str) -> str:
    if len(word) <= 3 or word.endswith(("ss", "us", "is")):
        return word
    return word[:-3] + "y" if word.endswith("ies") else word.removesuffix("s")


def _longest(words: Sequence[str], entries: Mapping[Words, T]) -> Iterator[tuple[Words, T | None]]:
    """Split `words` into the longest of `entries`, and single words between them."""
    start = 0
    while start < len(words):
        spans = (tuple(words[start : start + size]) for size in range(_LONGEST_ENTRY, 0, -1))
        found = next((span for span in spans if span in entries), (words[start],))
        yield found, entries.get(found)
        start += len(found)


@cache
def table(name: str) -> Mapping[str, Any]:
    """A file of `tables/`, by its name."""
    return tomllib.loads((files(__package__) / "tables" / f"{name}.toml").read_text("utf-8"))


@cache
def _rewrites() -> Mapping[Words, Words]:
    return {
        _words(short): _words(meaning)
        for meaning, shorts in table("rewrites").items()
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
        for header, members in table(file).items():
            for name, aliases in members.items():
                yield name, aliases, [] if header == "general" else header.split(", ")


@cache
def _parents() -> Mapping[str, set[str]]:
    parents: dict[str, set[str]] = defaultdict(set)
    for name, _, kinds in _term_entries():
        parents[name].update(kinds)
    return dict(parents)


@cache
def broader(term: str) -> frozenset[str]:
    """Every term that this is a kind of."""
    found = set(_parents().get(term, ()))
    for _ in range(4):  # deeper than the tables go
        found |= {parent for name in found for parent in _parents().get(name, ())}
    return frozenset(found)


@cache
def _lexicon() -> Mapping[Words, Token]:
    grammar = table("grammar")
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


@cache
def _advice_lexicon() -> Mapping[Words, Token]:
    advice = table("advice")
    entries = [(word, Token("filler", word)) for word in advice["filler"]]
    entries += [(word, Token("placeholder", word)) for word in advice["placeholders"]]
    for name, spellings in advice["cue"].items():
        is_verb = name not in ("past", "about", "level", "non", "dose", "not", "outcome")
        forms = [form for verb in spellings for form in _verb_forms(verb)] if is_verb else spellings
        entries += [(form, Token("cue", name)) for form in forms]
    for name, spellings in advice["link"].items():
        entries += [(spelling, Token("link", name)) for spelling in spellings]
    for name, spellings in advice["names"].items():
        entries += [(spelling, Token("term", name)) for spelling in spellings]
    entries += [(word, Token("word", word)) for word in advice["other"]["words"]]
    # Negations and links are advice.toml's alone, so that each of their words is read.
    shared = {
        words: token
        for words, token in _lexicon().items()
        if token.kind != "link"
        and token not in (Token("cue", "not"), Token("cue", "denied"))
        and not (token.kind == "filler" and "not" in words)
    }
    return shared | {_words(spelling): token for spelling, token in entries}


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
