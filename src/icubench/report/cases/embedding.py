"""Packing cases into the page, within a size that a browser and a mail server accept."""

import base64
import json
import random
from collections.abc import Mapping
from dataclasses import dataclass

from isal import igzip

from icubench.core.progress import progress
from icubench.report.cases.source import Cases

_MEGABYTES = {"answers": 9.5, "record": 2.5, "prompts": 4.0}
"""Of the page, for all its parts together. With the index and figures it stays under 25 MB."""

_CONTENTS = {"answers": "answers and labels", "record": "patient data", "prompts": "prompts"}
_SUBJECTS = {"window": "stays", "pair": "diagnoses"}


@dataclass(frozen=True)
class Embedded:
    chunks: Mapping[str, str]  # gzip in base64, by `index` or `<kind>/<subject>`
    left_out: str


def embed(cases: Cases, share: float) -> Embedded:
    """The index of all cases, and the chunks that fit in this part's `share` of the page."""
    chunks = {"index": _packed({"view": cases.view, "cases": cases.index()})}
    # A seeded order, so that what fits is a fair sample and not the lowest ids.
    subjects = random.Random(0).sample(cases.subjects, len(cases.subjects))
    gaps, room = [], 0.0
    with progress("Packing cases", len(_MEGABYTES)) as advance:
        for kind, megabytes in _MEGABYTES.items():
            room, included = room + megabytes * share * 1e6, 0  # what is left over passes on
            for subject in subjects:
                chunk = _packed(cases.chunks[kind](subject))
                if len(chunk) > room:
                    break
                room -= len(chunk)
                chunks[f"{kind}/{subject}"] = chunk
                included += 1
            if included < len(subjects):
                gaps.append(f"{_CONTENTS[kind]} of {len(subjects) - included}")
            advance(1)
    left_out = (
        f"To keep this file small, it leaves out the {', and the '.join(gaps)} of "
        f"{len(subjects)} {_SUBJECTS[cases.view]}, drawn at random. All are in the scores, and "
        "`icubench review RUN` shows every case."
    )
    return Embedded(chunks, left_out if gaps else "")


def _packed(value: object) -> str:
    text = json.dumps(value, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(igzip.compress(text.encode(), compresslevel=2, mtime=0)).decode()
