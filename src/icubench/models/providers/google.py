"""Gemini, through Google's own API or Vertex AI. Bodies are kept in the SDK's spelling."""

import os
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from icubench.core.errors import InputError
from icubench.core.manifest import first_problem
from icubench.models.exchange import Json, Reply, Request
from icubench.models.faults import FaultError, Kind
from icubench.models.interface import Outcome
from icubench.models.providers.base import finished, outcome_of, overlaid
from icubench.models.providers.http_provider import HttpProvider, Post
from icubench.models.rewordings import Rewording, Rewordings, worded
from icubench.models.schemas import reply_schema
from icubench.models.spec import uses_vertex

if TYPE_CHECKING:
    import httpx2

_ENDINGS = {  # those whose meaning their name does not show
    "CONTINUATION": Outcome.TRUNCATED,
    "LANGUAGE": Outcome.FILTERED,
    "SPII": Outcome.FILTERED,
    "ESCALATION": Outcome.FILTERED,
    "MODEL_ARMOR": Outcome.FILTERED,
}


class Google(HttpProvider):
    key_variables = ("GOOGLE_API_KEY", "GEMINI_API_KEY")
    own_domains = ("googleapis.com",)
    extra_module = "google.genai"

    @property
    def needs_key(self) -> bool:
        return _vertex_project() is None or self.spec.key_variable is not None

    def body(self, request: Request, rewordings: Rewordings) -> Json:
        prompt, level = worded(request, rewordings), self.settings.reasoning
        schema = reply_schema(request.reply_type, limits=Rewording.NO_LIMITS not in rewordings)
        config = {
            "system_instruction": prompt.system or None,
            "max_output_tokens": self.settings.max_tokens,
            "temperature": None
            if Rewording.NO_TEMPERATURE in rewordings
            else self.settings.temperature,
            "thinking_config": {"thinking_level": level} if level else None,
            "response_mime_type": None
            if Rewording.NO_JSON_MODE in rewordings
            else "application/json",
            "response_json_schema": None if Rewording.NO_SCHEMA in rewordings else schema,
        }
        config = overlaid(config, self.settings.extra_body)
        return {"model": self.spec.name, "contents": prompt.user, "config": config}

    def connect(self, server: str, http: "httpx2.AsyncClient") -> Post:
        from google.auth.exceptions import GoogleAuthError, TransportError
        from google.genai import Client, types

        options = types.HttpOptions(
            base_url=server, httpx_async_client=http, timeout=int(self.timeout * 1000)
        )
        if not (uses_vertex() or os.environ.get("GOOGLE_GENAI_API_VERSION")):
            options.api_version = "v1beta"  # the SDK's own default lacks the preview models
        if (project := _vertex_project()) and self.gets_own_key(server):
            location = os.environ.get("GOOGLE_CLOUD_LOCATION") or "global"
            sdk = Client(vertexai=True, project=project, location=location, http_options=options)
        else:
            sdk = Client(vertexai=uses_vertex(), api_key=self.key(server), http_options=options)

        async def post(body: Json) -> str:
            config = _config(body["config"])
            try:
                reply = await sdk.aio.models.generate_content(**{**body, "config": config})
            except GoogleAuthError as error:
                kind = Kind.UNREACHABLE if isinstance(error, TransportError) else Kind.FATAL
                raise FaultError(kind, f"Signing in to Vertex AI failed: {error}") from None
            return reply.model_dump_json(exclude_none=True, exclude={"sdk_http_response", "parsed"})

        return post

    def read(self, received: Any) -> Reply:
        usage = received.get("usage_metadata", {})
        about = {
            "model": received.get("model_version"),
            "reasoning_tokens": usage.get("thoughts_token_count"),
            "input_tokens": usage.get("prompt_token_count"),
            "output_tokens": usage.get("candidates_token_count", 0)
            + usage.get("thoughts_token_count", 0),
            "cached_tokens": usage.get("cached_content_token_count"),
        }
        if blocked := received.get("prompt_feedback", {}).get("block_reason"):
            return finished(Outcome.FILTERED, blocked, **about)
        candidate = received["candidates"][0]
        parts = candidate.get("content", {}).get("parts", [])
        if (ending := candidate.get("finish_reason")) == "PUP_LIMITED_DISABLED":
            raise FaultError(Kind.FATAL, "Google has limited this account under its use policy.")
        return finished(
            _ENDINGS.get(ending) or outcome_of(ending),
            ending,
            text="".join(part.get("text", "") for part in parts if not part.get("thought")),
            reasoning="".join(part.get("text", "") for part in parts if part.get("thought")),
            **about,
        )


def _vertex_project() -> str | None:
    """With a project, Vertex AI signs in with the user's default credentials."""
    return (os.environ.get("GOOGLE_CLOUD_PROJECT") or None) if uses_vertex() else None


def _config(config: Json) -> Any:
    from google.genai.types import GenerateContentConfig

    try:
        no_tools = {"automatic_function_calling": {"disable": True}}
        return GenerateContentConfig.model_validate(config | no_tools)
    except ValidationError as error:
        raise InputError(
            f"--extra-body does not fit Google's GenerateContentConfig ({first_problem(error)})."
        ) from None
