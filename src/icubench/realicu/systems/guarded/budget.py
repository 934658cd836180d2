"""Cutting the parts of a prompt down to a number of tokens, and saying so."""

from bisect import bisect_right
from collections.abc import Callable

from icubench.models.interface import estimate_tokens

_LONGEST_LINE = 1500  # characters, once a text has to be cut


def most_that_fit(text_of: Callable[[int], str], most: int, room: int) -> str:
    """`text_of(n)` for the largest n from 1 to `most` that fits in `room`; blank if none does."""
    if estimate_tokens(whole := text_of(most)) <= room:
        return whole
    fitting = bisect_right(range(1, most), room, key=lambda n: estimate_tokens(text_of(n)))
    return text_of(fitting) if fitting else ""


def last_lines(text: str, room: int) -> str:
    """Long lines are shortened first, so that one report does not push out all the rest."""
    if estimate_tokens(text) <= room:
        return text
    lines = [
        f"{line[:_LONGEST_LINE]} ..." if len(line) > _LONGEST_LINE else line
        for line in text.split("\n")
    ]
    return most_that_fit(lambda n: "\n".join(["(Cut for length.)", *lines[-n:]]), len(lines), room)


def first_words(text: str, room: int) -> str:
    if estimate_tokens(text) <= room:
        return text
    words = text.split(" ")
    return most_that_fit(lambda n: f"{' '.join(words[:n])} (cut for length)", len(words), room)
