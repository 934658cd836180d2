"""A review's SQLite file. An answer is on the disk before it is acknowledged."""

import json
import secrets
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from icubench.core.errors import InputError
from icubench.core.files import private_folder, replacing
from icubench.report.cases.source import Json

FORMAT_VERSION = 1
COORDINATOR = "coordinator"


class Item(NamedTuple):
    """One thing to review."""

    id: int
    view: str  # the screen that shows it
    subject: str  # its stay or diagnosis; a subject's items go to the same reviewers
    title: str
    content: Json  # may hold the right answer, so it is never sent as it is


class Answer(NamedTuple):
    person: str
    item: int
    version: int
    done: bool
    body: Json
    saved_at: str


class StaleError(Exception):
    """The answer was changed after the version that this save started from."""


def new_secret() -> str:
    return secrets.token_hex(16)


def create_database(path: Path, settings: Json, items: Sequence[Item]) -> None:
    private_folder(path.parent)
    with replacing(path) as scratch:
        connection = sqlite3.connect(scratch)
        connection.executescript((files(__package__) / "schema.sql").read_text("utf-8"))
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        connection.execute("INSERT INTO settings VALUES (?)", [json.dumps(settings)])
        rows = [(*item[:-1], json.dumps(item.content)) for item in items]
        connection.executemany("INSERT INTO items VALUES (?, ?, ?, ?, ?)", rows)
        connection.commit()
        connection.close()


class Database:
    """Threads take turns on one connection. Without a write-ahead log, the review is one file,
    which can be copied and can lie on a network drive."""

    def __init__(self, path: Path) -> None:
        self.path, self._turn = path, threading.RLock()
        try:
            self._connection = sqlite3.connect(path, check_same_thread=False, isolation_level=None)
            self._connection.execute("PRAGMA synchronous = EXTRA")
            [(found,)] = self._rows("PRAGMA user_version")
            if found > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format version {found}, and this icubench reads up to "
                    f"{FORMAT_VERSION}. Upgrade icubench to open it."
                )
            self.settings: Json = json.loads(self._rows("SELECT content FROM settings")[0][0])
            rows = self._rows("SELECT * FROM items ORDER BY id")
        except sqlite3.DatabaseError as error:
            raise InputError(f"Cannot read {path}: {error}. Restore it from a copy.") from error
        self.items = {row[0]: Item._make((*row[:-1], json.loads(row[-1]))) for row in rows}

    def close(self) -> None:
        with self._turn:
            self._connection.close()

    def team(self) -> dict[str, list[int]]:
        """Each reviewer's items."""
        team: dict[str, list[int]] = {}
        for person, item in self._rows("SELECT * FROM assignments ORDER BY person, item"):
            team.setdefault(person, []).append(item)
        return team

    def set_team(self, team: Mapping[str, Iterable[int]]) -> None:
        with self._transaction() as connection:
            connection.execute("DELETE FROM assignments")
            rows = [(person, item) for person, items in team.items() for item in items]
            connection.executemany("INSERT INTO assignments VALUES (?, ?)", rows)

    def secret(self, person: str) -> str:
        """The same at every start, so that links keep working."""
        with self._turn:
            self._rows("INSERT OR IGNORE INTO people VALUES (?, ?)", person, new_secret())
            return str(self._rows("SELECT secret FROM people WHERE name = ?", person)[0][0])

    def save(self, person: str, item: int, *, after: int, body: Json, done: bool) -> int:
        """Add the version that follows `after`, and return its number."""
        with self._transaction() as connection:
            current = self.answer(person, item)
            version = current.version if current else 0
            if current and (current.body, current.done) == (body, done):
                return version  # nothing new, as when an acknowledgement was lost
            if after != version:
                raise StaleError
            connection.execute(
                "INSERT INTO answers (person, item, version, done, body) VALUES (?, ?, ?, ?, ?)",
                (person, item, version + 1, done, json.dumps(body)),
            )
            return version + 1

    def answer(self, person: str, item: int) -> Answer | None:
        found = self._answers("latest WHERE person = ? AND item = ?", person, item)
        return found[0] if found else None

    def history(self, person: str, item: int) -> list[Answer]:
        return self._answers("answers WHERE person = ? AND item = ? ORDER BY version", person, item)

    def answers_of(self, person: str) -> list[Answer]:
        return self._answers("latest WHERE person = ?", person)

    def all_answers(self) -> list[Answer]:
        return self._answers("latest ORDER BY person, item")

    def _answers(self, source: str, *values: object) -> list[Answer]:
        return [
            Answer(person, item, version, bool(done), json.loads(body), at)
            for person, item, version, done, body, at in self._rows(
                f"SELECT * FROM {source}", *values
            )
        ]

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._turn:
            return self._connection.execute(query, values).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._turn, self._connection:  # commits, or rolls back after an error
            self._connection.execute("BEGIN IMMEDIATE")
            yield self._connection
