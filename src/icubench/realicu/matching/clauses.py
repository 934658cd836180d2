"""Cutting advice into clauses, each with at most one run of verbs and the things they act on."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from icubench.realicu.matching.vocabulary import Token, advice_tokens, listed_in, plain, related

NEGATIONS = frozenset({"not", "avoid", "verdict"})
FOR_IT = frozenset({"do", "order", "replace", "allow", "keep"})
VERBS = FOR_IT | {"raise", "lower", "stop", "switch", "measure"}
ASIDES = frozenset({"on", "in", "if", "once", "only_once", "reason"})
"""Links after which a treatment is a circumstance, and not the advice."""

_VERBS_THAT_ARE_NAMES = r"(?:re)?hydrate|(?:\w+ )?resuscitate|bolus|prone|lyse|fill|cool|pace|feed"
_WHOLE_CONDITIONS = "so|possible|appropriate|persistent|refractory|severe|able|ready|safe|ok|needed"
_REWORDINGS = (
    # Shorthand: "i.v." ends no sentence, and "500ml" is a number and a unit.
    (r"\b((?:[a-z]\.){2,}|vs\.|approx\.|pt\.)", lambda dotted: dotted[0].replace(".", "")),
    (r"\b(\d+)(ml|cc|l|mg|mcg|g|u|meq|mmol)\b", r"\1 \2"),
    # Grammar that advice.toml cannot hold, since it has a gap or a word that tokens leave out.
    (r"(?<=\bnot),[^,.;]{1,40},", ""),  # "do not, on any account, give"
    (r"\b(?:was|were|had|takes|ha(?:s|ve) (?:been|had))\b(?! better| to\b)", "previously"),
    (r"\btoo (?:\w+ (?=to\b|for\b)|early\b|soon\b)", "unsafe "),
    (r"\bto be\b", "be"),
    (rf"\b((?:if|when) (?:{_WHOLE_CONDITIONS})) ", r"\1, "),
    (r"\bover-", "excess "),
    (r"\bthe following\b", "these drugs"),
    (r"\bremain on\b", "stay on"),
    (r"^\W*withdrawal\b(?! of)", "alcohol withdrawal"),  # a problem, and no order to stop
    (r"\bextubation ?[:?–—-] ", "extubation "),  # the word holds a verb, which "not yet" must reach
    (r"\bgive (?:a |another )?bolus(?:es)?(?= if\b| and\b|[,.;]|$)", "give fluid"),
    (r"\bmakes?(?: \w+){0,3} worse\b", "worsen"),
    (r"\b((?:start|begin|give|with) (?:an? )?\w+) taper\b", r"\1"),  # a course that is given
    (r"\binstead of\b", "rather than"),
    (r"^\W*not (?=\w+ing\b)", "failure to "),  # "not giving antibiotics" is an omission
    (r"\band (?=\w+ing\b|extubation)", "or "),  # a noun goes on "avoid A and B" as "or" would
    (r"\b(be|get|got|getting)( \w+)? extubated\b", "extubate"),
    (rf"(\band|,) (?=(?:{_VERBS_THAT_ARE_NAMES})\b)", r"\1 give "),
    (r"(?<=\w)-free\b", " free"),
    # Symbols.
    (r"↑", " increase "),
    (r"↓", " decrease "),
    (r"[❌🚫⛔✗✘ø∅]", " avoid "),
    (r"\+|&", " and "),
)
_PUNCTUATION = re.compile(
    r"(?P<sentence>\.(?!\d)|[;!?\n•|。])|(?P<comma>,(?!\d{3})|\s/\s)|(?P<open>[(\[])|(?P<close>[)\]])"
    r"|(?P<colon>:(?!\d))|(?P<dash>->|=>|[→⇒—―]|--|(?<!\d)–|–(?!\d)|\s[-\u2010\u2212]|(?<=[a-z])-\s)"
)


@dataclass
class Clause:
    link: str  # what joins it to the clause before: a link of advice.toml, or punctuation
    bracketed: bool = False
    tokens: list[Token] = field(default_factory=list)
    kinds: set[str] = field(default_factory=set)
    cues: set[str] = field(default_factory=set)

    def add(self, token: Token) -> None:
        self.tokens.append(token)
        self.kinds.add(token.kind)
        if token.kind == "cue":
            self.cues.add(token.name)

    def names(self, *kinds: str) -> list[str]:
        return [token.name for token in self.tokens if token.kind in kinds]

    @property
    def has_subject(self) -> bool:
        """Whether it is about something that the tables know."""
        return bool(self.kinds & {"term", "problem", "named"}) or "outcome" in self.cues

    @property
    def is_dosed(self) -> bool:
        return "number" in self.kinds or "dose" in self.cues

    def cues_around(self) -> tuple[list[str], list[str]]:
        """The cues before the thing that the clause is about, and those after it."""
        kinds = [token.kind for token in self.tokens]
        first = next(
            (kinds.index(k) for k in ("term", "problem", "word") if k in kinds), len(kinds)
        )
        sides = self.tokens[:first], self.tokens[first:]
        before, after = ([token.name for token in side if token.kind == "cue"] for side in sides)
        return before, after


def clauses(text: str) -> list[Clause]:
    found = [Clause("sentence")]
    tokens = list(_marked(list(_tokens(text))))
    for place, token in enumerate(tokens):
        current, ahead = found[-1], tokens[place + 1 : place + 6]
        if token.kind == "link":
            if _is_inside_a_clause(token.name, current, ahead):
                continue
            bracketed = token.name == "open" or (current.bracketed and token.name != "close")
            if not current.tokens and _outranks(current.link, token.name):
                current.bracketed = bracketed
            else:
                found.append(Clause("without" if token.name == "than" else token.name, bracketed))
        elif _starts_a_clause(token, current, ahead):
            found.append(Clause("then", current.bracketed))
            found[-1].add(token)
        elif not _is_adjective(token, current, ahead):
            current.add(token)
    # An empty clause matters only as the start of a sentence, or as a condition: "as tolerated".
    return [clause for clause in found if clause.tokens or clause.link in ("sentence", "if")]


def _tokens(text: str) -> Iterator[Token]:
    text = plain(text)
    heading, colon, lines = text.partition(":\n")
    text = heading + colon[:1] + re.sub(r"(?:^|\n) *(?:[-*•]|\d+[.)]) ", ", ", lines)
    for pattern, replacement in _REWORDINGS:
        text = re.sub(pattern, replacement, text)
    start = 0
    for mark in _PUNCTUATION.finditer(text):
        yield from advice_tokens(text[start : mark.start()])
        yield Token("link", str(mark.lastgroup))
        start = mark.end()
    yield from advice_tokens(text[start:])


def _marked(tokens: Sequence[Token]) -> Iterator[Token]:
    """Set apart problems, and treatments that are only part of a name, as in "heparin allergy"."""
    blank = Token("word", "")
    for before, token, after in zip([blank, *tokens], tokens, [*tokens[1:], blank], strict=False):
        if token.kind != "term":
            yield token
        elif listed_in("problems", token.name):
            yield Token("problem", token.name)
        elif before == Token("cue", "non") or after == Token("cue", "about"):
            yield Token("named", token.name)
        else:
            yield token


def _outranks(first: str, second: str) -> bool:
    """A comma adds nothing after "then" or a colon, but it does end "if appropriate,"."""
    ends_a_phrase = first in ASIDES or first in ("close", "open", "for", "to", "with", "without")
    return second in ("comma", "close") and not ends_a_phrase


def _is_inside_a_clause(link: str, clause: Clause, ahead: Sequence[Token]) -> bool:
    """ "Not ready for extubation" and "start him on heparin" are one clause each."""
    negated = bool(clause.cues & NEGATIONS)
    if link in ("and", "or"):  # "therapeutic or prophylactic heparin"
        return clause.kinds == {"qualifier"} and bool(ahead) and ahead[0].kind == "qualifier"
    names_a_term = any(token.kind == "term" for token in takewhile(_is_no_link, ahead))
    if link == "than":  # "give over ten minutes"
        return not ("term" in clause.kinds and names_a_term and ahead[0].kind != "number")
    if link == "with":  # "do not treat the fever with ibuprofen"
        return negated and bool(clause.cues & FOR_IT)
    if clause.has_subject or not clause.cues & (VERBS | NEGATIONS | {"off", "down", "up"}):
        return False
    if link == "to":  # what follows "wean to" or "switch to" is given
        return negated or not clause.cues & {"lower", "stop", "switch", "down"}
    return link in ("for", "on", "in") and names_a_term


def _is_no_link(token: Token) -> bool:
    return token.kind != "link"


def _starts_a_clause(token: Token, clause: Clause, ahead: Sequence[Token]) -> bool:
    """For shorthand without punctuation: "stop propofol start midazolam", "if sore ibuprofen"."""
    in_condition = clause.link in ("if", "in") and bool(clause.kinds & {"word", "number"})
    if token.kind == "term":
        if "term" in clause.kinds:  # "if morphine fails ibuprofen"
            return clause.link in ASIDES - {"on"} and not _is_kin(token, clause)
        after_a_problem = "problem" in clause.kinds or "outcome" in clause.cues
        is_governed = bool(clause.cues & (VERBS | {"avoid"})) and clause.link not in ASIDES
        return in_condition or (after_a_problem and not is_governed and "past" not in clause.cues)
    if token.kind != "cue" or token.name not in VERBS | {"not", "avoid"}:
        return False
    target = next((later for later in ahead if later.kind not in ("cue", "qualifier")), None)
    if target is None or target.kind in ("link", "number"):
        return False
    if target.kind == "word" and token.name == "not":  # "heparin is not sensible"
        return False
    if clause.has_subject or in_condition or (clause.link in ASIDES and "verdict" in clause.cues):
        return True
    # A negation or a question reaches over other words: "no good reason to give".
    reaches_over = bool(clause.cues & (NEGATIONS | {"measure", "past"}))
    has_ended = bool(clause.cues & VERBS) or clause.link in ASIDES
    return "word" in clause.kinds and has_ended and not reaches_over


def _is_kin(token: Token, clause: Clause) -> bool:
    last = next(earlier.name for earlier in reversed(clause.tokens) if earlier.kind == "term")
    return related(last, token.name)


def _is_adjective(token: Token, clause: Clause, ahead: Sequence[Token]) -> bool:
    """ "No unnecessary fluids" is not a double negative."""
    is_before_a_name = bool(ahead) and ahead[0].kind in ("term", "cue")
    is_verdict = token == Token("cue", "verdict") and "term" not in clause.kinds
    return is_verdict and is_before_a_name and bool(clause.cues & {"not", "avoid"})
