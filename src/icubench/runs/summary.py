"""A run's accounts: calls, outcomes, tokens and cost, by system and by purpose."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import timedelta

from icubench.core.result import Cell, Result, Table
from icubench.models.interface import LOOSENESS, Outcome
from icubench.models.rewordings import IN_WORDS

_CURES = {
    Outcome.TRUNCATED: "ran out of output tokens; a new run with a larger --max-tokens may help",
    Outcome.OVERFLOW: "did not fit the model's context beside --max-tokens; enlarge it and add "
    "--retry-failed",
    Outcome.REJECTED: "were rejected by the server; --retry-failed asks again",
    Outcome.UNPARSABLE: "got no readable answer in three tries; the reply log shows what was said",
    Outcome.REFUSED: "were refused by the model",
    Outcome.FILTERED: "were blocked by the provider's content filter",
}


@dataclass
class Usage:
    """What the answers took, wherever they came from: a cache makes no system look cheaper."""

    system: str
    purpose: str
    calls: int = 0  # more than the outcomes add up to, where a question was asked again
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None  # US dollars; None if the model's price is unknown
    outcomes: dict[str, int] = field(default_factory=dict)
    reasoning_tokens: int = 0  # the part of the output that was reasoning
    seconds: float = 0.0  # the calls' latencies, added up
    capped: int = 0  # answers in which a text or a list reached its cap

    def add(self, other: "Usage") -> None:
        self.calls += other.calls
        self.input_tokens += other.input_tokens
        self.output_tokens += other.output_tokens
        self.reasoning_tokens += other.reasoning_tokens
        self.seconds = round(self.seconds + other.seconds, 3)
        self.capped += other.capped
        if other.cost is not None:  # rounded, so that the order of adding does not show
            self.cost = round((self.cost or 0) + other.cost, 12)
        for outcome, count in other.outcomes.items():
            self.outcomes[outcome] = self.outcomes.get(outcome, 0) + count


class Accounts(dict[tuple[str, str], Usage]):
    def add(self, usage: Usage) -> None:
        account = usage.system, usage.purpose
        self.setdefault(account, Usage(*account)).add(usage)


@dataclass(frozen=True)
class Forecast:
    """What a dry run leaves the retriever to embed."""

    retriever: str
    texts: int
    seconds: float | None  # None for an endpoint
    timed: bool  # on this machine; otherwise the model is not here yet

    def __str__(self) -> str:
        work = f"{self.retriever} has {self.texts:,} texts to embed"
        if self.seconds is None:
            return f"{work}, which the price leaves out."
        where = (
            "here" if self.timed else "on one core if it is of PubMedBERT's size, once downloaded"
        )
        wait = timedelta(seconds=round(self.seconds))
        return f"{work}: about {wait} (h:mm:ss) {where}. Other runs take them from the cache."


@dataclass(frozen=True)
class RunSummary:
    """In a dry run, `calls`, `tokens` and `cost` are estimates of what is still to be done."""

    finished: bool
    calls: int  # made by this command
    cached: int  # replies that needed no call: from the run's log, or from the shared cache
    tokens: Mapping[str, int]
    cost: float | None  # paid for this folder, over all attempts; None if the price is unknown
    usage: tuple[Usage, ...] = ()
    rewordings: tuple[str, ...] = ()  # each `Rewording` that a request needed
    notes: tuple[str, ...] = ()
    files: Mapping[str, int] = field(default_factory=dict)  # the records in each output file
    answered_by: str | None = None  # as the server names it, which may not be as it was asked
    first_reply_at: str | None = None
    last_reply_at: str | None = None
    to_embed: Forecast | None = None

    @property
    def public_author(self) -> str | None:
        """`answered_by` without the folders of a server that names its model by a path."""
        return self.answered_by and re.sub(r"^(/|~|\w:\\).*[/\\]", "", self.answered_by)

    @property
    def outcomes(self) -> dict[str, int]:
        counts = sum((Counter(usage.outcomes) for usage in self.usage), Counter[str]())
        return dict(sorted(counts.items()))

    def as_result(self) -> Result:
        data = {**asdict(self), "outcomes": self.outcomes}
        del data["notes"]
        notes = [
            f"The server refused a setting: {IN_WORDS.get(name, name)}." for name in self.rewordings
        ]
        notes += [
            f"{count:,} of {sum(self.outcomes.values()):,} requests {cure}."
            for outcome, cure in _CURES.items()
            if (count := self.outcomes.get(outcome))
        ]
        if self.finished and (capped := sum(usage.capped for usage in self.usage)):
            notes.append(
                f"{capped:,} answers had a text or a list of {LOOSENESS} times the length asked "
                "for, and were cut there."
            )
        tables = [self._table()] if self.usage else []
        return Result(data, self._sentence(), tables, (*notes, *self.notes))

    def _sentence(self) -> str:
        if not self.usage:
            return "Finished, with no model calls." if self.finished else "No call is needed."
        cost = "price unknown (see --price)" if self.cost is None else f"${self.cost:,.4f}"
        tokens = f"{self.tokens['input']:,} input and {self.tokens['output']:,} output tokens"
        calls = "1 call" if self.calls == 1 else f"{self.calls:,} calls"
        if self.finished:
            author = f" Answered by {self.answered_by}." if self.answered_by else ""
            return f"Finished: {calls}, {self.cached:,} cached; {tokens}; {cost}.{author}"
        return f"To do: {calls} ({self.cached:,} cached); about {tokens}; {cost}."

    def _table(self) -> Table:
        columns = ["system", "purpose", "calls", "input tokens", "output tokens"]
        rows: list[list[Cell]] = [
            [usage.system, usage.purpose, usage.calls, usage.input_tokens, usage.output_tokens]
            for usage in self.usage
        ]
        if self.finished:  # an estimate has no outcomes
            columns.append("outcomes")
            for row, usage in zip(rows, self.usage, strict=True):
                row.append(", ".join(f"{n:,} {name}" for name, n in sorted(usage.outcomes.items())))
        return Table("Model use", columns, rows)
