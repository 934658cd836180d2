"""`Model.embed`: a local encoder or an embeddings endpoint, with every vector kept.

Vectors differ in their last digits from one batch to the next. Keeping them makes a resumed run
retrieve the same memories, and so ask the same questions.
"""

import asyncio
import base64
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from icubench.core.files import digest
from icubench.models.client import Client
from icubench.models.encoders import WORDS, is_on_this_machine, load_encoder
from icubench.models.exchange import Json
from icubench.models.interface import Vectors, estimate_tokens
from icubench.models.policy import host_of
from icubench.models.spec import ModelSpec, parse_spec
from icubench.runs.keys import shared_key
from icubench.runs.log import EMBEDDINGS, Cache, Log
from icubench.runs.summary import Forecast

_TEXTS_A_REQUEST = 64
_ALWAYS_FITS = 64  # characters. A server that refuses so few has another reason
_WIDEST = 4096
_TEXTS_TIMED = 20
# For a model that is still to be downloaded: measured on one core, at PubMedBERT's size.
_SECONDS_A_TOKEN, _MOST_TOKENS = 0.0017, 512
_ENDPOINTS = ("openai", "azure")


def endpoint_of(retriever: str, model: ModelSpec | None) -> ModelSpec | None:
    """`openai/NAME@URL`, or `openai/NAME` beside the run's model; None for a local encoder."""
    spec, _, address = retriever.partition("@")
    provider = spec.partition("/")[0]
    if provider not in _ENDPOINTS:
        return None
    if not model or model.provider != provider:
        return parse_spec(spec, address or None)
    endpoint = parse_spec(spec, address or ",".join(model.servers))
    is_beside = {*map(host_of, endpoint.servers)} <= {*map(host_of, model.servers)}
    return replace(endpoint, key_variable=model.key_variable) if is_beside else endpoint


def retriever_name(retriever: str) -> str:
    """Without an endpoint's address, which may change between attempts as a model's may."""
    is_endpoint = retriever.partition("/")[0] in _ENDPOINTS
    return retriever.partition("@")[0] if is_endpoint else retriever


class Embeddings:
    def __init__(self, retriever: str, client: Client | None, folder: Path, cache: Cache) -> None:
        self.client, self._retriever, self._cache = client, retriever, cache
        self._log = Log(folder / EMBEDDINGS)
        self._weights: str | None = None  # runs share vectors only under this
        self._one_at_a_time = asyncio.Lock()
        self._put_off: set[str] = set()  # the texts that a dry run made up a vector for

    def prepare(self) -> None:
        if self.client:
            self.client.provider.prepare()
        else:
            _ = self._encode

    async def embed(self, texts: Sequence[str], *, offline: bool) -> Vectors:
        if self._retriever == WORDS:  # exact, and quicker to make than to read
            return self._encode(texts)
        if not texts:
            return np.zeros((0, 0), np.float32)
        async with self._one_at_a_time:
            if self._weights is None and not all(self._log.get(self._key(text)) for text in texts):
                self._weights = await self._known_weights(offline=offline)
            vectors = {text: self._kept(text, copy=not offline) for text in texts}
            missing = [text for text, vector in vectors.items() if vector is None]
            if offline:
                self._put_off.update(missing)
                return np.stack([_stand_in(text, vectors[text]) for text in texts])
            for start in range(0, len(missing), _TEXTS_A_REQUEST):
                batch = missing[start : start + _TEXTS_A_REQUEST]
                for text, vector in zip(batch, await self._made(batch), strict=True):
                    record = {"vector": base64.b64encode(vector.astype("<f4").tobytes()).decode()}
                    self._log.add(self._key(text), record)
                    if self._weights:
                        self._cache.add(self._shared_key(text), record)
                    vectors[text] = vector
        return np.array([vectors[text] for text in texts], np.float32)

    def forecast(self) -> Forecast | None:
        """After a dry run: what is still to be embedded. A local model is timed on a sample."""
        if not (texts := sorted(self._put_off)):
            return None
        name = retriever_name(self._retriever)
        if self.client:
            return Forecast(name, len(texts), seconds=None, timed=False)
        if not is_on_this_machine(name):
            return Forecast(name, len(texts), round(_tokens(texts) * _SECONDS_A_TOKEN, 1), False)
        sample, encode = random.Random(0).sample(texts, min(len(texts), _TEXTS_TIMED)), self._encode
        started = time.perf_counter()
        encode(sample)
        seconds = (time.perf_counter() - started) * _tokens(texts) / _tokens(sample)
        return Forecast(name, len(texts), round(seconds, 1), timed=True)

    @property
    def _encode(self) -> Callable[[Sequence[str]], Vectors]:
        return load_encoder(self._retriever, "--retriever").encode

    async def _made(self, texts: Sequence[str]) -> Vectors:
        if self.client is None:
            return await asyncio.to_thread(self._encode, texts)
        body = {"model": self.client.provider.spec.name, "input": list(texts)}
        longest = max(map(len, texts))
        vectors = await self.client.send(
            body, lambda received: _read(received, len(texts)), may_refuse=longest > _ALWAYS_FITS
        )
        if vectors is not None:
            return vectors
        # Halving finds the text that is too long. Its start is kept, as a local encoder does.
        if len(texts) == 1:
            return await self._made([texts[0][: longest * 3 // 4]])
        middle = len(texts) // 2
        return np.concatenate([await self._made(texts[:middle]), await self._made(texts[middle:])])

    def _kept(self, text: str, *, copy: bool) -> Vectors | None:
        if (vector := _vector_in(self._log.get(self._key(text)))) is not None:
            return vector
        record = (self._cache.get(self._shared_key(text)) if self._weights else None) or {}
        if (vector := _vector_in(record)) is not None and copy:
            self._log.add(self._key(text), record)
        return vector

    def _key(self, text: str) -> str:
        return digest([retriever_name(self._retriever), text])

    def _shared_key(self, text: str) -> str:
        servers = self.client.provider.spec.servers if self.client else ()
        return shared_key(self._key(text), (*servers, f"weights {self._weights}"))

    async def _known_weights(self, *, offline: bool) -> str:
        """A dry run asks no server and downloads nothing."""
        if self.client:
            return "" if offline else await self.client.known_weights()
        if offline and not is_on_this_machine(self._retriever):
            return ""
        return load_encoder(self._retriever, "--retriever").fingerprint


def _tokens(texts: Sequence[str]) -> int:
    return sum(min(estimate_tokens(text) + 2, _MOST_TOKENS) for text in texts)  # 2 mark its ends


def _vector_in(record: Json | None) -> Vectors | None:
    try:
        return np.frombuffer(base64.b64decode((record or {})["vector"], validate=True), "<f4")
    except (KeyError, TypeError, ValueError):  # missing, or garbled in a log without seals
        return None


def _read(received: Any, count: int) -> Vectors:
    by_index = {row["index"]: row["embedding"] for row in received["data"]}
    vectors = np.array([by_index[index] for index in range(count)], np.float32)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return vectors


def _stand_in(text: str, kept: Vectors | None) -> Vectors:
    """The kept vector or a made-up one, padded with zeros so that both kinds can be compared."""
    vector = np.zeros(_WIDEST, np.float32)
    if kept is None:
        vector[int(digest(text), 16) % _WIDEST] = 1
    else:
        vector[: len(kept)] = kept[:_WIDEST]
    return vector
