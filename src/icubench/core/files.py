"""Writing files so that they are whole or absent, and readable by their owner alone."""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal


def private_folder(folder: Path) -> Path:
    """Make `folder`, closed to other users since it may hold patient text."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def cache_folder(name: str) -> Path:
    """A private folder inside the cache, which `ICUBENCH_CACHE` moves."""
    from platformdirs import user_cache_path

    root = Path(os.environ.get("ICUBENCH_CACHE") or user_cache_path("icubench")).expanduser()
    return private_folder(private_folder(root) / name)


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `target` only if the block finishes."""
    target.parent.mkdir(parents=True, exist_ok=True)
    handle, name = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.", suffix=".part")
    os.close(handle)
    scratch = Path(name)
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(target: Path, text: str) -> None:
    with replacing(target) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def ways_to(path: Path, start: Path) -> list[str]:
    """`path` as seen from `start`, then in full: one holds if both move, one if `start` does."""
    path, start = path.resolve(), start.resolve()
    relative = [Path(os.path.relpath(path, start)).as_posix()] if path.drive == start.drive else []
    return [*relative, str(path)]


def follow_ways(ways: Iterable[str], start: Path) -> list[Path]:
    return [(start.resolve() / way).resolve() for way in ways]


def file_state(path: Path) -> tuple[int, ...]:
    """Tells a file from an earlier one at the same path."""
    about = path.stat()
    return about.st_ino, about.st_size, about.st_mtime_ns, about.st_ctime_ns


def json_bytes(value: object, nan: Literal["constants", "null"] = "constants") -> bytes:
    """Compact JSON, in a third of the time of `json.dumps`."""
    from pydantic_core import PydanticSerializationError, to_json

    try:
        return to_json(value, inf_nan_mode=nan)
    except PydanticSerializationError:  # half a Unicode pair, which only an escape can hold
        return json.dumps(value).encode()


def digest(value: object) -> str:
    """The SHA-256 of a JSON value, whatever the order of its keys."""
    canonical = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
