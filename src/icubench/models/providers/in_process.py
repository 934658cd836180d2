"""Models that run in this process: Hugging Face weights, and a user's own Python object."""

import asyncio
import inspect
import json
import sys
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from icubench.core.errors import InputError
from icubench.core.own_code import source_digest
from icubench.core.progress import note
from icubench.core.user_code import load_object
from icubench.models.exchange import Json, Reply, Request
from icubench.models.faults import FaultError, Kind
from icubench.models.interface import Outcome
from icubench.models.providers.base import Provider, finished, messages, overlaid, require_extra
from icubench.models.rewordings import Rewording, Rewordings, worded
from icubench.models.schemas import reply_schema
from icubench.models.servers import ServerFacts
from icubench.models.spec import weights_folder


class PythonObject(Provider):
    """A function of the chat messages, plain or async, that returns text or a JSON answer."""

    def body(self, request: Request, rewordings: Rewordings) -> Json:
        body = {
            "messages": messages(worded(request, frozenset())),
            "schema": reply_schema(request.reply_type),
            "max_tokens": self.settings.max_tokens,
            "temperature": self.settings.temperature,
            "reasoning": self.settings.reasoning,
        }
        return overlaid(body, self.settings.extra_body)

    def author(self) -> str:
        return self._author

    @cached_property
    def _author(self) -> str:
        return f"{self.spec.name} (code {source_digest(self.spec.name)})"

    def check(self) -> None:
        _ = self._function

    def prepare(self) -> None:
        _ = self._function, self._author  # the author now, since its files may be edited later

    async def post(self, server: str, body: Json) -> Any:
        wanted = self._parameters
        takes_all = any(p.kind is p.VAR_KEYWORD for p in wanted.values())
        named = {k: v for k, v in body.items() if k != "messages" and (takes_all or k in wanted)}
        # Copies, since the function may change what it is given, and a retry must ask the same.
        said, named = [*map(dict, body["messages"])], json.loads(json.dumps(named))
        try:
            call = partial(self._function, said, **named)
            is_async = inspect.iscoroutinefunction(self._function)
            answer = call() if is_async else await asyncio.to_thread(call)
            answer = await answer if inspect.isawaitable(answer) else answer
            if isinstance(answer, BaseModel):
                return answer.model_dump_json()
            return answer if isinstance(answer, str) else json.dumps(answer)
        except Exception as error:
            passing = isinstance(error, ConnectionError | TimeoutError)
            kind = Kind.BROKEN if passing else Kind.INVALID
            raise FaultError(kind, f"{type(error).__name__}: {error}") from error

    def read(self, received: Any) -> Reply:
        return Reply(Outcome.OK, received, model=self.spec.name)

    @cached_property
    def _function(self) -> Callable[..., Any]:
        function = load_object(self.spec.name)
        if inspect.isclass(function) or not callable(function):
            raise InputError(f"{self.spec} is not a function. Name one that takes the messages.")
        return function

    @cached_property
    def _parameters(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self._function).parameters


class HuggingFace(Provider):
    """One prompt at a time, with free decoding. A server such as vLLM is far faster."""

    one_at_a_time = True

    def body(self, request: Request, rewordings: Rewordings) -> Json:
        sampled = self.settings.temperature > 0
        body = {
            "messages": messages(worded(request, rewordings | {Rewording.NO_SCHEMA})),
            "max_new_tokens": self.settings.max_tokens,
            "do_sample": sampled,
            "temperature": self.settings.temperature if sampled else None,
            "chat_template_kwargs": overlaid({"reasoning_effort": self.settings.reasoning}, {}),
        }
        return overlaid(body, self.settings.extra_body)

    def check(self) -> None:
        require_extra(self.spec, "torch", "transformers")

    def prepare(self) -> None:
        _ = self._loaded

    async def post(self, server: str, body: Json) -> Any:
        try:
            return await asyncio.to_thread(self._generate, **body)
        except FaultError:
            raise
        except Exception as error:  # a template that takes no system text, or a full GPU
            said = f"{type(error).__name__}: {error}"
            raise FaultError(Kind.INVALID, said, said) from error

    async def facts(self, server: str, earlier: ServerFacts | None = None) -> ServerFacts:
        """The revision that was loaded, since a hub name follows its newest."""
        if earlier or weights_folder(self.spec.name):
            return earlier or ServerFacts()
        from huggingface_hub import try_to_load_from_cache

        config = try_to_load_from_cache(self.spec.name, "config.json")
        return ServerFacts(weights_file=Path(config).parent.name if isinstance(config, str) else "")

    def read(self, received: Any) -> Reply:
        outcome = Outcome.TRUNCATED if received["ending"] == "length" else Outcome.OK
        return finished(outcome, **received)

    def _generate(self, messages: Any, chat_template_kwargs: Json, **decoding: Any) -> Json:
        tokenizer, model = self._loaded
        inputs = tokenizer.apply_chat_template(
            messages,
            add_generation_prompt=True,
            return_dict=True,
            return_tensors="pt",
            **chat_template_kwargs,
        ).to(model.device)
        length = inputs["input_ids"].shape[1]
        context = getattr(model.config.get_text_config(), "max_position_embeddings", sys.maxsize)
        if length >= context:
            raise FaultError(Kind.OVERFLOW, f"{length:,} tokens do not fit in {context:,}.")
        room = min(decoding["max_new_tokens"], context - length)
        written = model.generate(**inputs, **decoding | {"max_new_tokens": room})[0, length:]
        return {
            "text": tokenizer.decode(written, skip_special_tokens=True),
            "ending": "length" if len(written) == room else "stop",
            "input_tokens": length,
            "output_tokens": len(written),
        }

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        self.check()
        import torch
        from transformers import AutoModelForCausalLM, AutoTokenizer

        note(f"Loading {self.spec.name}; it is downloaded first unless it is on this machine.")
        device = torch.accelerator.current_accelerator(check_available=True)
        try:
            tokenizer: Any = AutoTokenizer.from_pretrained(self.spec.name, trust_remote_code=False)
            model: Any = AutoModelForCausalLM.from_pretrained(
                self.spec.name, dtype="auto" if device else "float32", trust_remote_code=False
            )
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot load {self.spec}: {error}") from error
        return tokenizer, model.to(device or "cpu")
