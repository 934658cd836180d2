"""Asking a self-hosted server about itself: its context, its weights, and where it sends requests.

None of these questions holds patient data. A server that does not know one simply tells less.
"""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

from icubench.models.faults import FaultError

Ask = Callable[[str, dict[str, Any] | None], Awaitable[dict[str, Any]]]
"""GET a path below the server's root, or POST a body to it. Empty if the server has no answer."""

# In a row of /v1/models: vLLM and SGLang, gateways, Groq, and Mistral.
_CONTEXT_KEYS = ("max_model_len", "context_length", "context_window", "max_context_length")


@dataclass(frozen=True)
class ServerFacts:
    software: str = ""
    context: int | None = None  # the tokens that one request may use
    digest: str = ""  # of the weights. Only this proves that two runs met the same model
    weights_file: str = ""  # the last part of their path
    passes_on_to: str = ""  # the address of the server that really answers


async def server_facts(ask: Ask, name: str, *, must_stay_here: bool) -> ServerFacts:
    """With `must_stay_here`, even a server that does not look like Ollama is asked Ollama's way."""
    tags = await ask("/api/tags", None)
    is_ollama = "models" in tags
    shown = await ask("/api/show", {"model": name}) if is_ollama or must_stay_here else {}
    listed = _named(tags.get("models"), name)
    remote = str(shown.get("remote_host") or listed.get("remote_host") or "")
    if listed.get("digest") or remote or "model_info" in shown:
        stated = re.search(r"\bnum_ctx\s+(\d+)", str(shown.get("parameters")))
        context = int(stated[1]) if stated else None
        # The digest of a cloud model is that of a pointer, and not of any weights.
        digest = "" if remote else str(listed.get("digest", ""))
        return ServerFacts("Ollama", context, digest, passes_on_to=remote)

    served = _named((await ask("/v1/models", None)).get("data"), name)
    if context := next(filter(None, (_size(served.get(key)) for key in _CONTEXT_KEYS)), None):
        software = str(served.get("owned_by", ""))
        return ServerFacts(software, context, weights_file=_last_part(served.get("root")))

    properties = await ask("/props", None)
    if isinstance(settings := properties.get("default_generation_settings"), dict):
        weights_file = _last_part(properties.get("model_path"))
        return ServerFacts("llama.cpp", _size(settings.get("n_ctx")), weights_file=weights_file)
    return ServerFacts()


async def facts_once_loaded(ask: Ask, name: str, earlier: ServerFacts) -> ServerFacts:
    """Ollama chooses a context as it loads a model, and may load other weights at any time."""
    if earlier.software != "Ollama" or earlier.passes_on_to:
        return earlier
    try:
        loaded = _named((await ask("/api/ps", None)).get("models"), name)
    except FaultError:  # a paid reply is waiting, and must not be lost to this
        return earlier
    context = _size(loaded.get("context_length")) or earlier.context
    return replace(earlier, context=context, digest=str(loaded.get("digest") or earlier.digest))


def _named(rows: object, name: str) -> dict[str, Any]:
    """Ollama ignores letter case, and adds `:latest` to a name without a tag."""
    spellings = (name.lower(), f"{name.lower()}:latest")
    for row in rows if isinstance(rows, list) else ():
        if isinstance(row, dict) and str(row.get("id") or row.get("name")).lower() in spellings:
            return row
    return {}


def _size(stated: object) -> int | None:
    return stated if isinstance(stated, int) and stated > 0 else None


def _last_part(path: object) -> str:
    """The rest would name the server's folders, which change when it moves."""
    return PurePosixPath(path.replace("\\", "/")).name if isinstance(path, str) else ""
