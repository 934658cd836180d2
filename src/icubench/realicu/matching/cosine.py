"""The paper's matcher (Equation 1): two phrases match if their embeddings are close enough."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from icubench.core.coded import Coded
from icubench.core.progress import progress
from icubench.core.resampling import Floats
from icubench.models.encoders import Encoder
from icubench.models.interface import Vectors
from icubench.realicu.matching.interface import Pair, Verdict
from icubench.realicu.matching.kept_vectors import KeptVectors

_TEXTS_PER_STEP = 1000
_PAIRS_PER_STEP = 256  # whose vectors fit in a processor's cache
_DECIMALS = 6  # rounding lets a phrase match itself at a threshold of 1


@dataclass(frozen=True)
class CosineMatcher:
    encoder: Encoder
    threshold: float
    notes: tuple[str, ...] = ()
    _vectors: dict[str, Vectors] = field(default_factory=dict, init=False)

    @property
    def name(self) -> str:
        return self.encoder.name

    @property
    def choice(self) -> str:
        return self.name

    @property
    def description(self) -> str:
        return f"{self.name} at threshold {self.threshold:g}"

    @property
    def fingerprint(self) -> str:
        return f"{self.encoder.fingerprint} at {self.threshold}"

    def compare(self, pairs: Sequence[Pair]) -> list[Verdict]:
        cosines = self.cosines(Coded.of([p[0] for p in pairs]), Coded.of([p[1] for p in pairs]))
        return list(map(self._of_rounded, cosines.tolist()))

    def cosines(self, predicted: Coded, references: Coded) -> Floats:
        """Row by row, rounded. Skill has millions of rows, and few distinct phrases in them."""
        if not predicted:
            return np.empty(0)
        vectors = self.vectors({*predicted.distinct, *references.distinct})
        (ours, rows), (theirs, columns) = (
            (np.array([vectors[text] for text in side.distinct]), side.places_in(side.distinct))
            for side in (predicted, references)
        )
        steps = (slice(n, n + _PAIRS_PER_STEP) for n in range(0, len(rows), _PAIRS_PER_STEP))
        products = [np.vecdot(ours[rows[step]], theirs[columns[step]]) for step in steps]
        return np.concatenate(products, dtype=np.float64).round(_DECIMALS)

    def verdict(self, cosine: float) -> Verdict:
        return self._of_rounded(round(cosine, _DECIMALS))

    def _of_rounded(self, cosine: float) -> Verdict:
        return Verdict(cosine, cosine >= self.threshold, f"cosine {cosine:.2f}")

    def vectors(self, texts: set[str]) -> Mapping[str, Vectors]:
        """The embeddings of at least these texts. None is worked out twice."""
        self._embed(texts)
        return self._vectors

    def _embed(self, texts: set[str]) -> None:
        if not (unknown := texts - self._vectors.keys()):
            return
        kept = KeptVectors(self.encoder)
        self._vectors.update(kept.find(unknown))
        if not (new := sorted(unknown - self._vectors.keys())):
            return
        with progress(f"Embedding {len(new):,} new phrases", len(new)) as advance:
            for start in range(0, len(new), _TEXTS_PER_STEP):
                step = new[start : start + _TEXTS_PER_STEP]
                kept.add(step, vectors := self.encoder.encode(step))
                self._vectors.update(zip(step, vectors, strict=True))
                advance(len(step))
        kept.trim()
