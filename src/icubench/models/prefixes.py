"""Finding how much of a prompt earlier prompts began with, for a service that caches on request."""

import hashlib
import re

# Blocks are cut by what lies before them alone, so that a growing record keeps its old blocks.
# Something must follow each, since a service refuses a last block of white space.
_SHORTEST_BLOCK = 2000
_LINE_END = re.compile(r"\n(?=\S)")
_MOST_REMEMBERED = 100_000


class Prefixes:
    def __init__(self) -> None:
        self._seen: set[bytes] = set()

    def seen_before(self, context: str, text: str) -> list[str]:
        """The leading blocks of `text` that an earlier text with the same context had too."""
        if len(self._seen) > _MOST_REMEMBERED:
            self._seen.clear()
        so_far, blocks, position = hashlib.sha256(context.encode(errors="replace")), [], 0
        while end := _block_end(text, position):
            block, position = text[position:end], end
            so_far.update(block.encode(errors="replace"))
            if so_far.digest() in self._seen:
                blocks.append(block)
            self._seen.add(so_far.digest())
        return blocks


def _block_end(text: str, start: int) -> int | None:
    line_end = _LINE_END.search(text, start + _SHORTEST_BLOCK)
    return line_end.end() if line_end else None
