"""One class for each way to reach a model. An SDK is imported only when a call needs it."""

from icubench.models.policy import Policy
from icubench.models.providers.anthropic import Anthropic
from icubench.models.providers.base import Provider
from icubench.models.providers.google import Google
from icubench.models.providers.in_process import HuggingFace, PythonObject
from icubench.models.providers.openai import Azure, OpenAI
from icubench.models.spec import ModelSpec, Settings

_PROVIDERS: dict[str, type[Provider]] = {
    "openai": OpenAI,
    "azure": Azure,
    "anthropic": Anthropic,
    "google": Google,
    "hf": HuggingFace,
    "python": PythonObject,
}


def provider_for(spec: ModelSpec, settings: Settings, policy: Policy, timeout: float) -> Provider:
    return _PROVIDERS[spec.provider](spec, settings, policy, timeout)
