"""The two ways a command ends early without a bug being at fault."""

import errno
import os
from pathlib import Path

_DISK_FULL = "The disk is full. Free some space and repeat the command."
_NO_ROOM = {
    os.strerror(errno.ENOSPC): _DISK_FULL,
    os.strerror(errno.EDQUOT): _DISK_FULL,
    os.strerror(errno.EFBIG): "A file is full: it has reached the size limit of this account or "
    "disk. Raise that (see `ulimit -f`) or use another disk, and repeat the command.",
    "database or disk is full": _DISK_FULL,  # these two are SQLite's words
    "disk I/O error": "A database cannot be written. Check the disk's free space and the limit on "
    "file sizes (see `ulimit -f`), and repeat the command.",
}


class InputError(Exception):
    """A user's mistake. The message names the file or option, the cause and the cure."""


class DamagedError(InputError):
    """A file that icubench stored is no longer as it was written."""

    def __init__(self, path: Path, problem: str, cure: str) -> None:
        super().__init__(path, problem, cure)
        self.path, self.problem, self.cure = path, problem, cure

    def __str__(self) -> str:
        return f"{self.path} {self.problem}. {self.cure}"


class NoLabelsError(InputError):
    """There is nothing to score a run against. It can still be graded."""


class StoppedError(Exception):
    """Work stopped (budget, quota, server gone, disk full); repeating the command resumes it."""


def lack_of_room(error: BaseException) -> str | None:
    """What to tell the user if a full disk or a size limit caused `error`; else None.

    Arrow, DuckDB and SQLite pass on the system's words, and not always its error number.
    """
    said = str(error)
    if isinstance(error, OSError) and error.errno:
        said = os.strerror(error.errno)
    return next((message for words, message in _NO_ROOM.items() if words in said), None)


def missing_extra(extra: str, needed_for: str) -> InputError:
    """The error for a feature whose optional dependency is not installed."""
    return InputError(
        f"{needed_for} needs the '{extra}' extra. "
        f'In the icubench checkout, run: pip install ".[{extra}]"'
    )


def as_flag(argument: str) -> str:
    """How a message names an argument: `top_k` is `--top-k`."""
    return "--" + argument.replace("_", "-")
