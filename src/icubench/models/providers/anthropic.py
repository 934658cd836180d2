"""Anthropic's Messages API."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from icubench.models.exchange import Json, Reply, Request
from icubench.models.interface import Prompt
from icubench.models.prefixes import Prefixes
from icubench.models.providers.base import finished, outcome_of, overlaid, token_count
from icubench.models.providers.http_provider import HttpProvider, Post
from icubench.models.rewordings import Rewording, Rewordings, worded
from icubench.models.schemas import reply_schema

if TYPE_CHECKING:
    import httpx2

_KEEP = {"cache_control": {"type": "ephemeral"}}


class Anthropic(HttpProvider):
    key_variables = ("ANTHROPIC_API_KEY",)
    own_domains = ("api.anthropic.com",)
    writes_cache = True
    extra_module = "anthropic"

    def body(self, request: Request, rewordings: Rewordings) -> Json:
        prompt, effort = worded(request, rewordings), self.settings.reasoning
        output: Json = {"effort": effort} if effort else {}
        if Rewording.NO_SCHEMA not in rewordings:
            schema = reply_schema(request.reply_type, limits=False)  # the API takes none
            output["format"] = {"type": "json_schema", "schema": schema}
        with_temperature = not effort and Rewording.NO_TEMPERATURE not in rewordings
        system, user = prompt.system, prompt.user
        is_marked = Rewording.NO_CACHE_MARKS not in rewordings
        body = {
            "model": self.spec.name,
            "system": _marked([system], "") if is_marked and system else system or None,
            "messages": [
                {"role": "user", "content": self._user(prompt, output) if is_marked else user}
            ],
            "max_tokens": self.settings.max_tokens,
            "temperature": self.settings.temperature if with_temperature else None,
            "thinking": {"type": "adaptive"} if effort else None,
            "output_config": output or None,
        }
        return overlaid(body, self.settings.extra_body)

    def _user(self, prompt: Prompt, output: Json) -> str | list[Json]:
        """Keeping a prefix costs extra, so only one that has come before is marked."""
        blocks = self._prefixes.seen_before(f"{output}{prompt.system}", prompt.user)
        return _marked(blocks, prompt.user[sum(map(len, blocks)) :]) if blocks else prompt.user

    @cached_property
    def _prefixes(self) -> Prefixes:
        return Prefixes()

    def connect(self, server: str, http: "httpx2.AsyncClient") -> Post:
        from anthropic import AsyncAnthropic

        sdk = AsyncAnthropic(
            base_url=server.removesuffix("/v1"),
            api_key=self.key(server),
            http_client=http,
            timeout=self.timeout,
            max_retries=0,
            open_telemetry=False,  # a variable can make its spans carry prompts to a collector
        )
        return lambda body: sdk.post("/v1/messages", body=body, cast_to=str)

    def read(self, received: Any) -> Reply:
        blocks, ending = received["content"], received.get("stop_reason")
        usage = received.get("usage") or {}
        inputs = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        return finished(
            outcome_of(ending),
            ending,
            text="".join(block.get("text", "") for block in blocks),
            reasoning="".join(block.get("thinking", "") for block in blocks),
            input_tokens=sum(token_count(usage.get(name)) for name in inputs),
            output_tokens=usage.get("output_tokens"),
            cached_tokens=usage.get("cache_read_input_tokens"),
            cache_write_tokens=usage.get("cache_creation_input_tokens"),
            reasoning_tokens=(usage.get("output_tokens_details") or {}).get("thinking_tokens"),
            model=received.get("model"),
        )


def _marked(shared: list[str], rest: str) -> list[Json]:
    """Text blocks, of which the service is to keep those that are `shared`."""
    blocks: list[Json] = [{"type": "text", "text": text} for text in filter(None, (*shared, rest))]
    blocks[len(shared) - 1] |= _KEEP
    return blocks
