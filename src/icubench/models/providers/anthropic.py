"""Anthropic's Messages API."""

from typing import TYPE_CHECKING, Any

from icubench.models.exchange import Json, Reply, Request
from icubench.models.interface import Outcome
from icubench.models.providers.base import finished, overlaid
from icubench.models.providers.http_provider import HttpProvider, Post
from icubench.models.rewordings import Rewording, Rewordings, worded
from icubench.models.schemas import reply_schema

if TYPE_CHECKING:
    import httpx2

_ENDINGS = {
    "max_tokens": Outcome.TRUNCATED,
    "model_context_window_exceeded": Outcome.TRUNCATED,  # the prompt fitted, the reply did not
    "refusal": Outcome.REFUSED,
}


class Anthropic(HttpProvider):
    key_variables = ("ANTHROPIC_API_KEY",)
    hosted_at = "api.anthropic.com"
    extra_module = "anthropic"

    def body(self, request: Request, rewordings: Rewordings) -> Json:
        prompt, effort = worded(request, rewordings), self.settings.reasoning
        output: Json = {"effort": effort} if effort else {}
        if Rewording.NO_SCHEMA not in rewordings:
            schema = reply_schema(request.reply_type, limits=False)  # the API takes none
            output["format"] = {"type": "json_schema", "schema": schema}
        with_temperature = not effort and Rewording.NO_TEMPERATURE not in rewordings
        body = {
            "model": self.spec.name,
            "system": prompt.system or None,
            "messages": [{"role": "user", "content": prompt.user}],
            "max_tokens": self.settings.max_tokens,
            "temperature": self.settings.temperature if with_temperature else None,
            "thinking": {"type": "adaptive"} if effort else None,
            "output_config": output or None,
        }
        return overlaid(body, self.settings.extra_body)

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
            _ENDINGS.get(ending, Outcome.OK),
            ending,
            text="".join(block.get("text", "") for block in blocks),
            reasoning="".join(block.get("thinking", "") for block in blocks),
            input_tokens=sum(usage.get(name) or 0 for name in inputs),
            output_tokens=usage.get("output_tokens"),
            cached_tokens=usage.get("cache_read_input_tokens"),
        )
