"""The keys under which replies are kept. They are a stored format: a change makes users pay again.

So a key names only what shapes the reply, in words that no library's version can change.
"""

from functools import cache

from pydantic import BaseModel

from icubench.core.files import digest
from icubench.models.exchange import Request
from icubench.models.schemas import meaning_of, reply_schema
from icubench.models.spec import ModelSpec, Settings

_CACHE_FORMAT = 1  # in every shared key, so that two formats never read each other's files


def model_key(spec: ModelSpec, settings: Settings) -> str:
    """The server is left out, so that a run can resume after its server has moved."""
    shaping = settings.max_tokens, settings.temperature, settings.reasoning, settings.extra_body
    return digest([str(spec), *shaping])


def request_key(model: str, request: Request, repeat: int) -> str:
    prompt = request.prompt
    return digest([model, repeat, _schema_key(request.reply_type), prompt.system, prompt.user])


def retry_key(first: str, number: int) -> str:
    """A later try quotes a parser's complaint, whose wording is pydantic's or Python's."""
    return digest([first, number])


def shared_key(key: str, sources: tuple[str, ...]) -> str:
    """`sources` show whose reply it is: a name alone may stand for other weights tomorrow."""
    return digest([_CACHE_FORMAT, key, sorted(sources)])


@cache
def _schema_key(reply_type: type[BaseModel]) -> str:
    return digest(meaning_of(reply_schema(reply_type)))
