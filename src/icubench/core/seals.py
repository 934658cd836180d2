"""JSON records that show their own damage: manifests, lines of a log, and entries of a cache."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

SEAL = "seal"


def sealed(record: Mapping[str, Any]) -> dict[str, Any]:
    """`record` with a last key, which holds a digest of all the others."""
    content = {name: value for name, value in record.items() if name != SEAL}
    return {**content, SEAL: _seal_of(json.dumps(content).encode())}


def sealed_json(record: Mapping[str, Any]) -> bytes:
    """`sealed(record)` as JSON, in half the time. `record` has some key, and no seal yet."""
    content = json.dumps(record).encode()
    return content[:-1] + f', "{SEAL}": "{_seal_of(content)}"}}'.encode()


def is_broken(record: Mapping[str, Any]) -> bool:
    """Whether a record has changed since it was sealed. Those of icubench 0.1.0 have no seal."""
    return SEAL in record and record[SEAL] != sealed(record)[SEAL]


def _seal_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
