"""OpenAI's chat protocol, as OpenAI, Azure, vLLM, llama.cpp, Ollama and gateways speak it."""

import os
import re
from typing import TYPE_CHECKING, Any

from icubench.models.exchange import Json, Reply, Request
from icubench.models.faults import FaultError, Kind
from icubench.models.interface import Outcome
from icubench.models.policy import host_of
from icubench.models.providers.base import finished, messages, overlaid
from icubench.models.providers.http_provider import HttpProvider, Post
from icubench.models.rewordings import Rewording, Rewordings, worded
from icubench.models.schemas import reply_schema

if TYPE_CHECKING:
    import httpx2
    import openai

_AZURE_API_VERSION = "2025-03-01-preview"  # takes structured output and a reasoning effort
_NEVER_CUT = ("api.openai.com", ".azure.com")  # these refuse a prompt that is too long
_ENDINGS = {
    "length": Outcome.TRUNCATED,
    "model_length": Outcome.TRUNCATED,
    "content_filter": Outcome.FILTERED,
}


class OpenAI(HttpProvider):
    key_variables: tuple[str, ...] = ("OPENAI_API_KEY",)
    hosted_at = "api.openai.com"

    @property
    def may_cut_prompts(self) -> bool:
        return not all(host_of(server).endswith(_NEVER_CUT) for server in self.spec.servers)

    def body(self, request: Request, rewordings: Rewordings) -> Json:
        limit = (
            "max_completion_tokens" if Rewording.COMPLETION_TOKENS in rewordings else "max_tokens"
        )
        body = {
            "model": self.spec.name,
            "messages": messages(worded(request, rewordings)),
            limit: self.settings.max_tokens,
            "temperature": None
            if Rewording.NO_TEMPERATURE in rewordings
            else self.settings.temperature,
            "reasoning_effort": self.settings.reasoning,
            "response_format": _response_format(request, rewordings),
        }
        return overlaid(body, self.settings.extra_body)

    def connect(self, server: str, http: "httpx2.AsyncClient") -> Post:
        sdk = self.sdk(server, http)

        async def post(body: Json) -> str:
            path = "/chat/completions" if "messages" in body else "/embeddings"
            return await sdk.post(path, body=body, cast_to=str)

        return post

    def sdk(self, server: str, http: "httpx2.AsyncClient") -> "openai.AsyncOpenAI":
        from openai import AsyncOpenAI

        return AsyncOpenAI(
            base_url=server,
            api_key=self.key(server),
            http_client=http,
            timeout=self.timeout,
            max_retries=0,
        )

    def read(self, received: Any) -> Reply:
        choice = received["choices"][0]
        message, ending = choice.get("message") or {}, choice.get("finish_reason")
        if ending in ("error", "abort"):
            raise FaultError(Kind.BROKEN, "The server gave up in the middle of a reply.")
        outcome = _ENDINGS.get(ending, Outcome.REFUSED if message.get("refusal") else Outcome.OK)
        text = message.get("content") or message.get("refusal") or ""
        if isinstance(text, list):
            text = "".join(part["text"] for part in text if part["type"] == "text")
        usage = received.get("usage") or {}
        return finished(
            outcome,
            ending,
            text=text,
            reasoning=message.get("reasoning_content") or message.get("reasoning"),
            input_tokens=usage.get("prompt_tokens"),
            output_tokens=_output_tokens(usage),
            cached_tokens=(usage.get("prompt_tokens_details") or {}).get("cached_tokens"),
        )


class Azure(OpenAI):
    key_variables = ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN")
    hosted_at = ".azure.com"

    def sdk(self, server: str, http: "httpx2.AsyncClient") -> "openai.AsyncOpenAI":
        from openai import AsyncAzureOpenAI

        key = self.key(server)
        is_token = key == os.environ.get("AZURE_OPENAI_AD_TOKEN", "").strip()
        return AsyncAzureOpenAI(
            azure_endpoint=re.sub(r"/openai(/.*)?$", "", server),
            api_version=os.environ.get("OPENAI_API_VERSION") or _AZURE_API_VERSION,
            api_key=None if is_token else key,
            azure_ad_token=key if is_token else None,
            http_client=http,
            timeout=self.timeout,
            max_retries=0,
        )


def _output_tokens(usage: Json) -> int:
    """xAI and some gateways bill reasoning, but count it in the total alone."""
    written: int = usage.get("completion_tokens") or 0
    read, total = usage.get("prompt_tokens"), usage.get("total_tokens")
    return max(written, total - read) if read and total else written


def _response_format(request: Request, rewordings: Rewordings) -> Json | None:
    if Rewording.NO_SCHEMA in rewordings:
        return None if Rewording.NO_JSON_MODE in rewordings else {"type": "json_object"}
    schema = reply_schema(request.reply_type, limits=Rewording.NO_LIMITS not in rewordings)
    name = re.sub(r"\W", "_", request.reply_type.__name__)
    return {"type": "json_schema", "json_schema": {"name": name, "strict": True, "schema": schema}}
