"""The review database's schema, as numbered scripts. Its `user_version` counts those applied.

A released script is never edited. To change the schema, add the next one.
"""

import sqlite3
from importlib.resources import files
from pathlib import Path

from icubench.core.errors import InputError

SCRIPTS = [
    file.read_text("utf-8")
    for file in sorted(files(__package__).iterdir(), key=lambda file: file.name)
    if file.name.endswith(".sql")
]


def migrate(connection: sqlite3.Connection, path: Path, *, new: bool = False) -> None:
    """Apply the scripts that the database lacks, each whole or not at all."""
    [(found,)] = connection.execute("PRAGMA user_version")
    if not (found or new):
        raise sqlite3.DatabaseError("it holds no review")
    if found > len(SCRIPTS):
        raise InputError(
            f"{path} has format version {found}, and this icubench reads up to {len(SCRIPTS)}. "
            "Upgrade icubench to open it."
        )
    for version, script in enumerate(SCRIPTS[found:], start=found + 1):
        connection.executescript(f"BEGIN;\n{script}\nPRAGMA user_version = {version}; COMMIT;")
