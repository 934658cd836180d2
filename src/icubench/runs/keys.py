"""The keys under which replies are kept. They are a stored format: a change makes users pay again.

So a key names only what shapes the reply, in words that no library's version can change.
"""

import hashlib
import json
from functools import cache, lru_cache

from pydantic import BaseModel

from icubench.core.files import digest
from icubench.models.exchange import Request
from icubench.models.schemas import meaning_of, reply_schema
from icubench.models.spec import ModelSpec, Settings

_CACHE_FORMAT = 1  # in every shared key, so that two formats never read each other's files
_BLOCK = 16_384  # characters


def model_key(spec: ModelSpec, settings: Settings) -> str:
    """The server is left out, so that a run can resume after its server has moved."""
    shaping = settings.max_tokens, settings.temperature, settings.reasoning, settings.extra_body
    return digest([str(spec), *shaping])


def request_key(model: str, request: Request, repeat: int) -> str:
    """The `digest` of the list [model, repeat, schema's key, system text, user text].

    A growing prompt begins with the same blocks call after call, and those are hashed once.
    """
    text = request.prompt.user
    so_far = _opening(model, repeat, request.reply_type, request.prompt.system)
    in_blocks = len(text) - len(text) % _BLOCK
    for start in range(0, in_blocks, _BLOCK):
        so_far = _extended(so_far, text[start : start + _BLOCK])
    whole = so_far.copy()
    whole.update(_escaped(text[in_blocks:]) + b'"]')
    return whole.hexdigest()


def retry_key(first: str, number: int) -> str:
    """A later try quotes a parser's complaint, whose wording is pydantic's or Python's."""
    return digest([first, number])


def shared_key(key: str, sources: tuple[str, ...]) -> str:
    """`sources` show whose reply it is: a name alone may stand for other weights tomorrow."""
    return digest([_CACHE_FORMAT, key, sorted(sources)])


@lru_cache(maxsize=256)
def _opening(model: str, repeat: int, reply_type: type[BaseModel], system: str) -> "hashlib._Hash":
    parts = [model, repeat, _schema_key(reply_type), system, ""]
    return hashlib.sha256(json.dumps(parts, separators=(",", ":")).removesuffix('"]').encode())


@lru_cache(maxsize=512)
def _extended(so_far: "hashlib._Hash", block: str) -> "hashlib._Hash":
    longer = so_far.copy()
    longer.update(_escaped(block))
    return longer


def _escaped(text: str) -> bytes:
    return json.dumps(text)[1:-1].encode()


@cache
def _schema_key(reply_type: type[BaseModel]) -> str:
    return digest(meaning_of(reply_schema(reply_type)))
