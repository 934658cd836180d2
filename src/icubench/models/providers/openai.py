"""OpenAI's chat protocol, as OpenAI, Azure, vLLM, llama.cpp, Ollama and gateways speak it."""

import json
import os
import re
from typing import TYPE_CHECKING, Any

from icubench.models.exchange import Json, Reply, Request
from icubench.models.faults import classify
from icubench.models.interface import Outcome
from icubench.models.providers.base import finished, messages, outcome_of, overlaid, token_count
from icubench.models.providers.http_provider import HttpProvider, Post
from icubench.models.rewordings import Rewording, Rewordings, worded
from icubench.models.schemas import reply_schema

if TYPE_CHECKING:
    import httpx2
    import openai

_AZURE_API_VERSION = "2025-03-01-preview"  # takes structured output and a reasoning effort
_REASONING = re.compile("reason|think|thought", re.IGNORECASE)
_NOT_ITS_TEXT = re.compile("signature|encrypted|opaque|effort", re.IGNORECASE)
_TEXT_FIELDS = ("text", "content", "thinking", "summary")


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
        if error := choice.get("error"):  # a gateway passes its provider's on like this
            raise classify(200, {}, json.dumps(error))
        message, ending = choice.get("message") or {}, choice.get("finish_reason")
        text, reasoning = _text_and_reasoning(message)
        outcome = outcome_of(ending)
        if outcome is Outcome.OK and message.get("refusal"):
            outcome = Outcome.REFUSED
        if outcome is Outcome.TRUNCATED and "context" in str(ending) and not (text or reasoning):
            outcome = Outcome.OVERFLOW
        return finished(
            outcome,
            ending,
            text=text,
            reasoning=reasoning,
            model=str(received.get("model") or ""),
            **_tokens(_part(received, "usage"), _part(received, "timings")),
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


def _text_and_reasoning(message: Json) -> tuple[str, str]:
    """Servers file reasoning in a field of their own naming, or among the parts of the content."""
    text = message.get("content") or message.get("refusal") or ""
    fields = {**message, **_part(message, "provider_specific_fields")}
    reasonings = [said for name, said in fields.items() if _names_reasoning(name)]
    if isinstance(text, list):
        reasonings.append([part for part in text if _names_reasoning(part["type"])])
        text = _text_in([part for part in text if part["type"] in ("text", "output_text")])
    return text, next(filter(None, map(_text_in, reasonings)), "")


def _names_reasoning(name: str) -> bool:
    return bool(_REASONING.search(name)) and not _NOT_ITS_TEXT.search(name)


def _text_in(said: object) -> str:
    if isinstance(said, list):
        return "".join(map(_text_in, said))
    if isinstance(said, dict):
        return _text_in(next(filter(None, map(said.get, _TEXT_FIELDS)), None))
    return said if isinstance(said, str) else ""


def _part(whole: Json, name: str) -> Json:
    """Empty unless it is an object: a paid answer is never lost to what comes beside it."""
    return part if isinstance(part := whole.get(name), dict) else {}


def _tokens(usage: Json, timings: Json) -> dict[str, int]:
    of_input = _part(usage, "prompt_tokens_details")
    of_output = _part(usage, "completion_tokens_details")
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
