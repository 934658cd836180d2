"""Noticing a server that cuts a long prompt and answers anyway, as Ollama does.

Its count of prompt tokens gives it away, but a low count may also come from a frugal tokenizer, or
from a server that leaves out the prefix that it had cached. So a low count is put to a test: the
prompt goes again with some new words in front, and only a server that cuts reports the same count.
"""

import asyncio
import math
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import replace

from icubench.models.exchange import Reply
from icubench.models.interface import Outcome, Prompt, estimate_tokens

CountTokens = Callable[[Prompt], Awaitable[int]]
"""The server's count for a prompt, or 0 if it gives none."""

_SMALLEST_CUT = 128  # a lower count is a placeholder, unless the server tells of such a context
_SLACK = 8  # tokens: a cut keeps a few from the start
_IMPOSSIBLY_DENSE = 8  # characters a token; no tokenizer packs clinical text so tightly
_UNUSUALLY_DENSE = 5.9
_FILLER = "Ignore this line. "
_FEWEST_FILLERS = 12


class CutDetector:
    """It learns one server's habits from its replies."""

    def __init__(self) -> None:
        self._density: float | None = None  # the fewest characters a token in a whole prompt
        self._longest_read = 0  # by our estimate of its tokens
        self._highest_count = 0
        self._count_of_a_cut: int | None = None
        self._shortest_cut = math.inf  # in characters
        self._counts_truly = True
        self._first_count: int | None = None
        self._counts_vary = False
        self._testing = asyncio.Lock()

    async def checked(
        self, prompt: Prompt, reply: Reply, context: int | None, count_tokens: CountTokens
    ) -> Reply:
        """The reply, as an overflow if the model did not have the whole prompt before it."""
        read = reply.input_tokens
        if context and read + reply.output_tokens > context + _SLACK:
            cause = (
                f"Prompt and reply outgrew the context of {context:,} tokens, so part was dropped."
            )
        elif context and not read and len(prompt.user) > _IMPOSSIBLY_DENSE * context:
            cause = f"The prompt cannot have fitted the context of {context:,} tokens."
        elif await self._was_cut(prompt, read, context, count_tokens):
            cause = f"The server cut the prompt to {read:,} tokens."
        else:
            return reply
        detail = f"{cause} Serve the model with a larger context."
        return replace(reply, outcome=Outcome.OVERFLOW, detail=detail)

    async def _was_cut(
        self, prompt: Prompt, read: int, context: int | None, count_tokens: CountTokens
    ) -> bool:
        text = prompt.system + prompt.user
        smallest_cut = min(_SMALLEST_CUT, context / 2 - _SLACK) if context else _SMALLEST_CUT
        if not read or read < smallest_cut or not self._counts_truly:
            return False
        self._first_count = self._first_count or read
        self._counts_vary |= read != self._first_count
        if self._looks_cut(text, read, context):
            async with self._testing:  # one test answers for all the replies that wait here
                if not self._counts_truly:
                    return False
                if self._is_like_an_earlier_cut(text, read):
                    return True
                if self._looks_cut(text, read, context):
                    return await self._fails_the_test(prompt, read, context, count_tokens)
        self._note_whole(text, read)
        return False

    def _is_like_an_earlier_cut(self, text: str, read: int) -> bool:
        """A whole prompt of half the context has a cut's count too, but at most half its length."""
        return self._has_a_cuts_count(read) and len(text) > 0.75 * self._shortest_cut

    def _has_a_cuts_count(self, read: int) -> bool:
        return self._count_of_a_cut is not None and abs(read - self._count_of_a_cut) <= _SLACK

    def _looks_cut(self, text: str, read: int, context: int | None) -> bool:
        # A cut leaves half of the context or more, and the context holds any prompt read before.
        if read + _SLACK < max(self._highest_count, context or 0) / 2:
            return False
        estimate, density = estimate_tokens(text), len(text) / read
        if estimate <= max(self._longest_read, 0.7 * (context or 0)):
            return False
        if (context and _is_at_a_limit(read, context)) or self._has_a_cuts_count(read):
            return estimate > 0.9 * read
        at_a_usual_limit = _is_at_a_limit(read, None)
        if self._density and self._counts_vary:
            return density > self._density * (1.15 if at_a_usual_limit else 1.6)
        is_low = read < 0.52 * estimate and (at_a_usual_limit or density > _UNUSUALLY_DENSE)
        return is_low or density > _IMPOSSIBLY_DENSE

    async def _fails_the_test(
        self, prompt: Prompt, read: int, context: int | None, count_tokens: CountTokens
    ) -> bool:
        text = prompt.system + prompt.user
        density = len(text) / read
        # Enough to raise even so low a count. The random word defeats a prefix cache, and needs
        # no seed, since it shapes no result.
        fillers = max(_FEWEST_FILLERS, int(3 * _SLACK * density / len(_FILLER)))
        longer = f"{secrets.token_hex(4)} {_FILLER * fillers}{prompt.system}"
        counted = await count_tokens(replace(prompt, system=longer))
        is_impossible = density > _IMPOSSIBLY_DENSE
        if abs(counted - read) > _SLACK:
            if counted > read:
                self._note_whole(text, counted)
            # With no second count, only a count that no tokenizer could give shows a cut.
            return is_impossible and not counted
        if not (self._counts_vary or (is_impossible and _is_at_a_limit(read, context))):
            # A server that gives a short prompt the same count does not count at all.
            self._counts_truly = await count_tokens(Prompt("", _FILLER)) != read
        self._count_of_a_cut, self._shortest_cut = read, min(self._shortest_cut, len(text))
        return self._counts_truly

    def _note_whole(self, text: str, tokens: int) -> None:
        if tokens > self._highest_count:  # a lower count may leave out a cached prefix
            self._highest_count, self._longest_read = tokens, estimate_tokens(text)
            self._density = min(self._density or math.inf, len(text) / tokens)


def _is_at_a_limit(read: int, context: int | None) -> bool:
    """At the context or at half of it. An unknown context is likely to be a multiple of 1,024."""
    if context:
        return min(abs(read - context), abs(read - context / 2)) <= _SLACK
    return (read + _SLACK) % 512 <= 2 * _SLACK
