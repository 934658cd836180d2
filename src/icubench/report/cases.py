"""What the case viewer reads: an index of all cases, and chunks that it loads one at a time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from icubench.report.assets import Assets
from icubench.runs.folder import Run

Json = dict[str, Any]


class Case(NamedTuple):
    """A row of the index."""

    who: str  # the entrant
    subject: str  # what cases are stored by, which names the chunks
    item: str  # within the subject
    repeat: int
    title: str
    flags: Sequence[str]  # what went wrong, the gravest first
    groups: Sequence[str]
    harms: int = 0  # how many of the flags are harms, which stand out


@dataclass(frozen=True)
class Cases:
    view: str  # its name in the scripts' `CASE_VIEWS`
    assets: Assets  # the scripts and styles that draw that view
    subjects: Sequence[str]
    subjects_are: str  # such as "stays"
    index: Callable[[], Sequence[Case]]
    chunks: Mapping[str, Callable[[str], Json]]  # `answers`, `record` and `prompts`, by subject


def exchanges(asked: Mapping[str, Run]) -> Json:
    """Prompts and replies by key. A line that prompts share, as most do, is stored once."""
    lines: dict[str, int] = {}

    def pooled(text: str) -> list[list[int]]:
        spans: list[list[int]] = []  # [first line, one past the last]
        for line in text.split("\n"):
            number = lines.setdefault(line, len(lines))
            if spans and spans[-1][1] == number:
                spans[-1][1] += 1
            else:
                spans.append([number, number + 1])
        return spans

    found = {
        key: {
            "system": pooled(exchange.prompt.system),
            "user": pooled(exchange.prompt.user),
            "reasoning": exchange.reply.reasoning,
            "reply": exchange.reply.text,
        }
        for key, run in asked.items()
        if key and (exchange := run.exchange(key))
    }
    return {"exchanges": found, "lines": list(lines)}
