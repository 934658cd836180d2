"""`Model.embed`: a local encoder or an embeddings endpoint, with every vector kept.

Vectors differ in their last digits from one batch to the next. Keeping them makes a resumed run
retrieve the same memories, and so ask the same questions.
"""

import asyncio
import base64
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from icubench.core.files import digest
from icubench.models.client import Client
from icubench.models.encoders import WORDS, load_encoder
from icubench.models.exchange import Json
from icubench.models.interface import Vectors
from icubench.models.policy import host_of
from icubench.models.spec import ModelSpec, parse_spec
from icubench.runs.keys import shared_key
from icubench.runs.log import EMBEDDINGS, Cache, Log

_TEXTS_A_REQUEST = 64
_ALWAYS_FITS = 64  # characters. A server that refuses so few has another reason
_WIDEST = 4096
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
        if self.client and not offline:
            return await self.client.known_weights()
        return "" if offline else load_encoder(self._retriever, "--retriever").fingerprint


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
