"""Phrases' embeddings in the cache, so that another threshold, label set or run reuses them."""

import hashlib
import io
from collections.abc import Collection, Sequence
from contextlib import suppress
from zipfile import BadZipFile

import numpy as np

from icubench.models.encoders import Encoder
from icubench.models.interface import Vectors
from icubench.runs.log import Cache

_MOST_BYTES = 4 * 2**30  # over a million phrases of PubMedBERT
_DAMAGED = (OSError, ValueError, LookupError, EOFError, RuntimeError, BadZipFile)


class KeptVectors:
    """A file for each batch, since a study has too many phrases for a file each.

    A file is a zip archive, whose checksums show damage. It names its phrases by their digests.
    """

    def __init__(self, encoder: Encoder) -> None:
        self._cache = Cache("phrases", enabled=encoder.weights is not None)
        self._group = encoder.fingerprint

    def find(self, texts: Collection[str]) -> dict[str, Vectors]:
        wanted, found = {_digest(text): text for text in texts}, dict[str, Vectors]()
        for path in self._cache.files(self._group):
            with suppress(*_DAMAGED), path.open("rb") as file:
                batch = np.load(file)
                digests = batch["digests"].tolist()
                if rows := [row for row, digest in enumerate(digests) if digest in wanted]:
                    vectors = zip(rows, batch["vectors"][rows], strict=True)
                    found |= {wanted.pop(digests[row]): vector for row, vector in vectors}
        return found

    def add(self, texts: Sequence[str], vectors: Vectors) -> None:
        digests, content = [*map(_digest, texts)], io.BytesIO()
        np.savez(content, digests=np.array(digests), vectors=vectors)
        self._cache.add_file(self._group, _digest(repr(digests)).decode(), content.getvalue())

    def trim(self) -> None:
        self._cache.trim(_MOST_BYTES)


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:24].encode()
