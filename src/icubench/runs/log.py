"""Where replies are kept, by the digest of their request: a run's own log, and the shared cache."""

import asyncio
import contextlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from icubench.core.files import cache_folder, private_folder
from icubench.core.progress import note
from icubench.core.seals import SEAL, is_broken, sealed_json
from icubench.models.exchange import Json

REPLIES = "replies.jsonl"
EMBEDDINGS = "embeddings.jsonl"

_KEY = re.compile(rb'\{\s*"key":\s*"(\w+)"')  # it comes first, so opening a log parses no JSON


class Log:
    """A JSON Lines file that only grows. The last record under a key is the one that counts.

    Each line is sealed, and a line with a broken seal is as good as absent.
    Only the place of each record is held in memory. Whoever adds must hold the folder's lock.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._places: dict[bytes, int] = {}
        self._end = 0
        for line in self._lines():
            if key := _KEY.match(line):
                self._places[key[1]] = self._end
            self._end += len(line)
        self._end_when_opened = self._synced = self._end
        self._syncing = asyncio.Lock()

    def __iter__(self) -> Iterator[Json]:
        """Every record, the replaced ones too."""
        return (record for _, record in self.placed())

    @property
    def size(self) -> int:
        """In bytes, without any half line at the end."""
        return self._end

    def placed(self, start: int = 0) -> Iterator[tuple[int, Json]]:
        """The records from the place `start` on, each after its place."""
        for line in self._lines(start):
            if record := _parsed(line):
                yield start, record
            start += len(line)

    def is_new(self, key: str) -> bool:
        return self._places.get(key.encode(), -1) >= self._end_when_opened

    def get(self, key: str) -> Json | None:
        place = self._places.get(key.encode())
        return None if place is None else self.at(place)

    def at(self, place: int) -> Json | None:
        with self.path.open("rb") as file:
            file.seek(place)
            return _parsed(file.readline())

    def add(self, key: str, record: Json) -> None:
        line = _encoded(key, record) + b"\n"
        with open(self.path, "ab", opener=privately) as file:
            if file.tell() > self._end:  # a kill or a full disk left half a line
                file.truncate(self._end)
            file.write(line)
        self._places[key.encode()] = self._end
        self._end += len(line)

    async def on_disk(self) -> None:
        """What was added survives a kill at once; after this it survives a power cut too."""
        wanted = self._end
        async with self._syncing:  # those who wait meanwhile share the next one
            if self._synced < wanted:
                end = self._end
                await asyncio.to_thread(self.sync)
                self._synced = end

    def sync(self) -> None:
        if self._end:
            with self.path.open("ab", buffering=0) as file:
                os.fsync(file.fileno())

    def _lines(self, start: int = 0) -> Iterator[bytes]:
        if self.path.exists():
            with self.path.open("rb") as file:
                file.seek(start)
                yield from (line for line in file if line.endswith(b"\n"))


class Cache:
    """One small file a record, so that any number of runs can share it without locks.

    It is only ever a saving: a damaged file is a miss, and a failed write is passed over.
    """

    def __init__(self, name: str, *, enabled: bool) -> None:
        self._folder: Path | None = None
        if enabled:
            with self._or_do_without():
                self._folder = cache_folder(name)

    def get(self, key: str) -> Json | None:
        try:
            record = _parsed((self._folder / key[:2] / key).read_bytes()) if self._folder else None
        except OSError:
            return None
        return record if record and record.pop("key", key) == key else None

    def add(self, key: str, record: Json) -> None:
        if self._folder:
            self.add_file(key[:2], key, _encoded(key, record))

    def files(self, group: str) -> list[Path]:
        return sorted(self._folder.glob(f"{group}/*")) if self._folder else []

    def add_file(self, group: str, name: str, content: bytes) -> None:
        """For content that shows its own damage."""
        if self._folder:
            with self._or_do_without():
                scratch = private_folder(self._folder / group) / f"{name}.{os.getpid()}"
                with open(scratch, "wb", opener=privately) as file:
                    file.write(content)
                scratch.replace(scratch.with_name(name))

    def trim(self, most_bytes: int) -> None:
        """Drop the oldest records, until the rest fit in `most_bytes`."""
        with contextlib.suppress(OSError):  # another process may be trimming too
            kept = {path: path.stat() for path in self._folder.glob("*/*")} if self._folder else {}
            for path in sorted(kept, key=lambda path: -kept[path].st_mtime_ns):
                if (most_bytes := most_bytes - kept[path].st_size) < 0:
                    path.unlink()

    @contextlib.contextmanager
    def _or_do_without(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            note(f"Going on without the cache: {error}")
            self._folder = None


def _encoded(key: str, record: Json) -> bytes:
    return sealed_json({"key": key, **record})


def _parsed(content: bytes) -> Json | None:
    try:
        record = json.loads(content)
    except (ValueError, RecursionError):
        return None
    if not isinstance(record, dict) or is_broken(record):
        return None
    record.pop(SEAL, None)
    return record


def privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
