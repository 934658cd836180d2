"""OpenAI's chat protocol, as OpenAI, Azure, vLLM, llama.cpp, Ollama and gateways speak it."""

import os
import re
from typing import TYPE_CHECKING, Any

from icubench.models.exchange import Json, Reply, Request
from icubench.models.interface import Outcome
from icubench.models.providers.base import finished, messages, outcome_of, overlaid, token_count
from icubench.models.providers.http_provider import HttpProvider, Post
from icubench.models.rewordings import Rewording, Rewordings, worded
from icubench.models.schemas import reply_schema

if TYPE_CHECKING:
    import httpx2
    import openai

_AZURE_API_VERSION = "2025-03-01-preview"  # takes structured output and a reasoning effort
_REASONING_FIELD = re.compile("reason|think|thought")


class OpenAI(HttpProvider):
    key_variables: tuple[str, ...] = ("OPENAI_API_KEY",)
    own_domains: tuple[str, ...] = ("api.openai.com",)

    def may_cut_prompts(self, server: str) -> bool:
        return not self.is_hosted(server)  # OpenAI and Azure refuse a long prompt

    def body(self, request: Request, rewordings: Rewordings) -> Json:
        limit = (
            "max_completion_tokens" if Rewording.COMPLETION_TOKENS in rewordings else "max_tokens"
        )
        # Without `store: false`, OpenAI may keep the prompt. A gateway passes it on.
        refuses_store = Rewording.NO_STORE in rewordings and not any(
            map(self.is_hosted, self.spec.servers)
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
            "store": None if refuses_store else False,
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
        outcome = outcome_of(ending)
        if outcome is Outcome.OK and message.get("refusal"):
            outcome = Outcome.REFUSED
        text = message.get("content") or message.get("refusal") or ""
        if isinstance(text, list):
            text = "".join(part["text"] for part in text if part["type"] == "text")
        return finished(
            outcome,
            ending,
            text=text,
            reasoning=_reasoning(message),
            model=received.get("model"),
            **_tokens(received.get("usage") or {}, received.get("timings") or {}),
        )


class Azure(OpenAI):
    key_variables = ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN")
    own_domains = (
        *("openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com"),
        *("api.cognitive.microsoft.com", "openai.azure.us"),
    )

    def known_weights(self) -> str:
        return ""  # a deployment's name is its owner's choice

    def sdk(self, server: str, http: "httpx2.AsyncClient") -> "openai.AsyncOpenAI":
        from openai import AsyncAzureOpenAI

        key = self.key(server)
        is_token = key == os.environ.get("AZURE_OPENAI_AD_TOKEN", "").strip()
        return AsyncAzureOpenAI(
            azure_endpoint=re.sub(r"/openai(/.*)?$", "", server),
            api_version=os.environ.get("OPENAI_API_VERSION") or _AZURE_API_VERSION,
            api_key=None if is_token else key,
            azure_ad_token=key if is_token else None,
            # The SDK would send a token from its variables in place of the key.
            default_headers=None if is_token else {"api-key": key},
            http_client=http,
            timeout=self.timeout,
            max_retries=0,
        )


def _reasoning(message: Json) -> str | None:
    """Servers name the field in many ways, and some give it as a list of parts."""
    for name, said in message.items():
        if said and _REASONING_FIELD.search(name):
            parts = said if isinstance(said, list) else [said]
            texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
            if reasoning := "".join(text for text in texts if isinstance(text, str)):
                return reasoning
    return None


def _tokens(usage: Json, timings: Json) -> dict[str, int]:
    of_input = usage.get("prompt_tokens_details") or {}
    of_output = usage.get("completion_tokens_details") or {}
    read, written, total = (
        token_count(usage.get(f"{part}_tokens")) for part in ("prompt", "completion", "total")
    )
    cached = token_count(of_input.get("cached_tokens") or timings.get("cache_n"))
    kept = of_input.get("cache_write_tokens") or usage.get("cache_creation_input_tokens")
    return {
        "input_tokens": read + cached if cached > read else read,  # it counted the uncached alone
        # xAI and some gateways bill reasoning, but count it in the total alone.
        "output_tokens": max(written, total - read) if read else written,
        "cached_tokens": cached,
        "cache_write_tokens": token_count(kept),
        "reasoning_tokens": token_count(of_output.get("reasoning_tokens")),
    }


def _response_format(request: Request, rewordings: Rewordings) -> Json | None:
    if Rewording.NO_SCHEMA in rewordings:
        return None if Rewording.NO_JSON_MODE in rewordings else {"type": "json_object"}
    schema = reply_schema(request.reply_type, limits=Rewording.NO_LIMITS not in rewordings)
    name = re.sub(r"\W", "_", request.reply_type.__name__)
    return {"type": "json_schema", "json_schema": {"name": name, "strict": True, "schema": schema}}
