"""Naming a model (`openai/NAME`), and working out which servers that means."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from icubench.core.errors import InputError

IN_PROCESS = ("hf", "python")
BATCH_PATHS = {"openai": "/v1/chat/completions", "azure": "/chat/completions"}
_SERVED = {  # the variable that moves a provider's address, and the address without it
    "openai": ("OPENAI_BASE_URL", "https://api.openai.com/v1"),
    "azure": ("AZURE_OPENAI_ENDPOINT", None),
    "anthropic": ("ANTHROPIC_BASE_URL", "https://api.anthropic.com"),
    "google": ("GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com"),
}


@dataclass(frozen=True)
class ModelSpec:
    """The addresses are settled here, not by an SDK, so the data policy sees the real ones."""

    provider: str
    name: str
    servers: tuple[str, ...]
    key_variable: str | None = None  # that holds these servers' key, in place of the provider's

    def __str__(self) -> str:
        return f"{self.provider}/{self.name}"

    @property
    def own_code(self) -> tuple[str | Path, ...]:
        """The user's object or folder of weights that answers, if one does."""
        if self.provider == "python":
            return (self.name,)
        return weights_folder(self.name) if self.provider == "hf" else ()


@dataclass(frozen=True)
class Settings:
    """What the user asks for. A server may refuse some of it; `Exchange.sent` is what went out."""

    max_tokens: int
    temperature: float
    reasoning: str | None = None
    extra_body: Mapping[str, Any] = field(default_factory=dict)


def parse_spec(spec: str, base_url: str | None, key_variable: str | None = None) -> ModelSpec:
    provider, _, name = spec.strip().partition("/")
    if not name or provider not in (*_SERVED, *IN_PROCESS):
        raise InputError(
            f"'{spec}' names no provider. For a server such as vLLM, write openai/{spec}. The "
            "forms are openai/NAME, azure/DEPLOYMENT, anthropic/NAME, google/NAME, hf/NAME and "
            "python/package.module:object."
        )
    if provider in IN_PROCESS:
        if base_url or key_variable:
            flag = "--base-url" if base_url else "--api-key-env"
            raise InputError(f"{spec} runs in this process and has no server. Drop {flag}.")
        return ModelSpec(provider, name, (provider,))
    addresses = base_url or usual_address(provider)
    if not addresses:
        variable = _SERVED[provider][0]
        raise InputError(f"{provider}/ models need an address. Give --base-url or set {variable}.")
    servers = (_checked(address.strip()) for address in addresses.strip(", ").split(","))
    return ModelSpec(provider, name, tuple(dict.fromkeys(servers)), key_variable)


def weights_folder(name: str) -> tuple[Path, ...]:
    """The folder that a model's name stands for, if it is no hub name."""
    folder = Path(name).expanduser()
    return (folder,) if folder.is_dir() else ()


def uses_vertex() -> bool:
    """Whether `google/` means Vertex AI, by the variables that Google's SDK reads."""
    names = ("GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_ENTERPRISE")
    return any(os.environ.get(name, "").lower() in ("true", "1") for name in names)


def usual_address(provider: str) -> str | None:
    """The address in the provider's own variable, or else the provider's."""
    variable, default = _SERVED[provider]
    if provider == "google" and uses_vertex():
        variable, default = "GOOGLE_VERTEX_BASE_URL", _vertex_address()
    return os.environ.get(variable) or default


def _vertex_address() -> str:
    match os.environ.get("GOOGLE_CLOUD_LOCATION") or "global":
        case "global":
            return "https://aiplatform.googleapis.com"
        case "us" | "eu" as area:
            return f"https://aiplatform.{area}.rep.googleapis.com"
        case region:
            return f"https://{region}-aiplatform.googleapis.com"


def _checked(address: str) -> str:
    if any(mark in address for mark in "@?#\\"):  # not echoed, as it may hold a key
        raise InputError(
            "The server's address holds a login or a query, which would be saved with the run. "
            "Give the plain address, and put the key in a variable that --api-key-env names."
        )
    try:
        parts = urlsplit(address)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return address.rstrip("/").removesuffix("/chat/completions")
    except ValueError:
        pass
    raise InputError(
        f"'{address}' is not a server's address. Write it as http://127.0.0.1:8000/v1."
    )
