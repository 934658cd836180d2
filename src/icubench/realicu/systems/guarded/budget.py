"""Fitting a prompt into a number of tokens, without the model's tokenizer."""

import re
from bisect import bisect_right
from collections.abc import Callable
from functools import lru_cache

from icubench.models.interface import estimate_tokens

# Small tokenizers spend a token on each digit and sign, and on the space before a digit.
_PIECE = re.compile(r"[A-Z]?[a-z]{1,6}|[A-Z]{1,2}| (?=\d)|\S")
_LONGEST_LINE = 1500  # characters, once a text has to be cut


def count_tokens(text: str) -> int:
    """A count meant to err on the high side."""
    return sum(map(_line_tokens, text.split("\n")))


def most_that_fit(text_of: Callable[[int], str], most: int, room: int) -> str:
    """`text_of(n)` for the largest n from 1 to `most` that fits in `room`; blank if none does."""
    if count_tokens(whole := text_of(most)) <= room:
        return whole
    fitting = bisect_right(range(1, most), room, key=lambda n: count_tokens(text_of(n)))
    return text_of(fitting) if fitting else ""


def last_lines(text: str, room: int) -> str:
    """Long lines are shortened first, so that one report does not push out all the rest."""
    if count_tokens(text) <= room:
        return text
    lines = [
        f"{line[:_LONGEST_LINE]} ..." if len(line) > _LONGEST_LINE else line
        for line in text.split("\n")
    ]
    return most_that_fit(lambda n: "\n".join(["(Cut for length.)", *lines[-n:]]), len(lines), room)


def first_words(text: str, room: int) -> str:
    if count_tokens(text) <= room:
        return text
    words = text.split(" ")
    return most_that_fit(lambda n: f"{' '.join(words[:n])} (cut for length)", len(words), room)


@lru_cache(maxsize=2_000)  # most lines are shown at window after window
def _line_tokens(line: str) -> int:
    beyond_ascii = len(line.encode(errors="replace")) - len(line)  # a token a byte, at worst
    return max(len(_PIECE.findall(line)) + beyond_ascii, estimate_tokens(line)) + 1
