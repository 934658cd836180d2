"""Keeping what was matched, so that scoring a run again is quick. It is only ever a saving."""

import json
import os
from contextlib import suppress
from typing import Any

from icubench.core.files import cache_folder, write_text

MOST_BYTES = 200 * 2**20


def read_cached(key: str) -> Any:
    """None if nothing is kept under `key`, or it is damaged."""
    try:
        path = cache_folder("matches") / f"{key}.json"
        value = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    with suppress(OSError):
        os.utime(path)  # those used longest ago go first
    return value


def write_cached(key: str, value: object) -> None:
    with suppress(OSError):
        folder = cache_folder("matches")
        write_text(folder / f"{key}.json", json.dumps(value, separators=(",", ":")))
        kept = {path: path.stat() for path in folder.glob("*.json")}
        room = MOST_BYTES
        for path in sorted(kept, key=lambda path: -kept[path].st_mtime_ns):
            if (room := room - kept[path].st_size) < 0:
                path.unlink()
