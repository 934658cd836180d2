"""A review's SQLite file. An answer is on the disk before it is acknowledged."""

import json
import secrets
import sqlite3
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from filelock import BaseFileLock, FileLock, Timeout

from icubench.core.errors import InputError
from icubench.core.files import private_folder, replacing
from icubench.report.cases import Json
from icubench.review.migrations import migrate

COORDINATOR = "coordinator"


class Item(NamedTuple):
    """One thing to review."""

    id: int
    view: str  # the screen that shows it
    subject: str  # what it is about; a subject's items go to the same reviewers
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


class Database:
    """Threads take turns on one connection. Without a write-ahead log, the review is one file,
    which can be copied and can lie on a network drive."""

    def __init__(self, path: Path, settings: Json, sample: Callable[[], Sequence[Item]]) -> None:
        """`settings` and `sample` fill a new file, and are ignored if the file exists."""
        self.path, self._turn = path, threading.RLock()
        with ExitStack() as held:
            held.callback(_locked(path).release)
            if not path.exists():
                _create(path, settings, sample())
            try:
                connection = sqlite3.connect(path, check_same_thread=False, isolation_level=None)
                self._connection = held.enter_context(closing(connection))
                connection.execute("PRAGMA synchronous = EXTRA")
                migrate(connection, path)
                connection.execute("PRAGMA foreign_keys = ON")
                name_it = "INSERT OR IGNORE INTO settings (name, value) VALUES ('id', ?)"
                connection.execute(name_it, [json.dumps(secrets.token_hex(8))])
                stored = self._rows("SELECT name, value FROM settings")
                rows = self._rows("SELECT id, view, subject, title, content FROM items ORDER BY id")
            except sqlite3.DatabaseError as error:
                raise InputError(f"Cannot read {path}: {error}. Restore it from a copy.") from error
            self.settings: Json = {name: json.loads(value) for name, value in stored}
            self.items = {row[0]: Item._make((*row[:-1], json.loads(row[-1]))) for row in rows}
            self._held = held.pop_all()

    def close(self) -> None:
        with self._turn:
            self._held.close()

    def secrets(self) -> dict[str, str]:
        """By person, the coordinator first. They are the same at every start."""
        query = "SELECT name, secret FROM people ORDER BY name != ?, name"
        return dict(self._rows(query, COORDINATOR))

    def names(self) -> set[str]:
        """Everyone on the team, and everyone who has left answers."""
        query = "SELECT name FROM people UNION SELECT person FROM answers"
        return {name for (name,) in self._rows(query)}

    def renew(self, people: Collection[str]) -> None:
        with self._transaction() as connection:
            rows = [(new_secret(), person) for person in people]
            connection.executemany("UPDATE people SET secret = ? WHERE name = ?", rows)

    def team(self) -> dict[str, list[int]]:
        """Each reviewer's items. With more reviewers than work, some have none."""
        team: dict[str, list[int]] = {name: [] for name in self.secrets() if name != COORDINATOR}
        for person, item in self._rows("SELECT person, item FROM assignments ORDER BY item"):
            team[person].append(item)
        return team

    def set_team(self, team: Mapping[str, Iterable[int]]) -> None:
        """Those who stay keep their secrets."""
        known = self.secrets()
        people = [(name, known.get(name) or new_secret()) for name in (COORDINATOR, *team)]
        with self._transaction() as connection:
            connection.execute("DELETE FROM assignments")
            connection.execute("DELETE FROM people")
            connection.executemany("INSERT INTO people (name, secret) VALUES (?, ?)", people)
            rows = [(person, item) for person, items in team.items() for item in items]
            connection.executemany("INSERT INTO assignments (person, item) VALUES (?, ?)", rows)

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
                f"SELECT person, item, version, done, body, saved_at FROM {source}", *values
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


def _locked(path: Path) -> BaseFileLock:
    """One app to a review: a second would go on honouring links that the first has withdrawn."""
    lock = FileLock(path.with_name(f".{path.name}.lock"), timeout=0, thread_local=False)
    try:
        private_folder(path.parent)
        lock.acquire()
    except Timeout:
        raise InputError(
            f"The review in {path} is being served already. Use its links, or stop it first: "
            "with Ctrl+C, or with `.service.stop()` in Python."
        ) from None
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Copy its benchmark or run to a place you "
            "can write to."
        ) from error
    return lock


def _create(path: Path, settings: Json, items: Sequence[Item]) -> None:
    with replacing(path) as scratch, closing(sqlite3.connect(scratch)) as connection:
        migrate(connection, path, new=True)
        connection.executemany(
            "INSERT INTO settings (name, value) VALUES (?, ?)",
            [(name, json.dumps(value)) for name, value in settings.items()],
        )
        connection.executemany(
            "INSERT INTO items (id, view, subject, title, content) VALUES (?, ?, ?, ?, ?)",
            [(*item[:-1], json.dumps(item.content)) for item in items],
        )
        connection.commit()
