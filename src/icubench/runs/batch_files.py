"""Writing requests to as many batch files as a provider's limits call for."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from icubench.core.errors import InputError
from icubench.core.files import replacing
from icubench.models.exchange import Json

# OpenAI's limits for one file, which Azure's equal or exceed.
MOST_BYTES = 200_000_000
MOST_REQUESTS = 50_000


def refuse_existing(file: Path) -> None:
    if file.exists():
        raise InputError(f"{file} already exists. Give a new name.")


class BatchFiles:
    """`requests.jsonl`, then `requests.part2.jsonl`, and so on."""

    def __init__(self, first: Path, opened: ExitStack) -> None:
        self._first, self._opened = first, opened
        self.paths: list[Path] = []
        self._file: BinaryIO | None = None
        self._requests = 0

    def add(self, request: Json) -> None:
        line = json.dumps(request).encode() + b"\n"
        file = self._file
        if not file or self._requests == MOST_REQUESTS or file.tell() + len(line) > MOST_BYTES:
            file = self._file = self._next_file()
        file.write(line)
        self._requests += 1

    def _next_file(self) -> BinaryIO:
        path = self._first
        if self.paths:
            path = path.with_stem(f"{path.stem}.part{len(self.paths) + 1}")
        refuse_existing(path)
        self.paths.append(path)
        self._requests = 0
        scratch = self._opened.enter_context(replacing(path))
        return self._opened.enter_context(scratch.open("wb"))


@contextmanager
def batch_files(first: Path) -> Iterator[BatchFiles]:
    """The files appear only if the block finishes."""
    with ExitStack() as opened:
        yield BatchFiles(first, opened)
