"""Packing cases into the page, within a size that a browser and a mail server accept."""

import base64
import json
import random
from collections.abc import Mapping
from dataclasses import dataclass

from isal import igzip

from icubench.core.progress import progress
from icubench.report.blocks import listed
from icubench.report.cases import Cases

_MEGABYTES = {"answers": 9.5, "record": 2.5, "prompts": 4.0}
"""Of the page, for all its parts together. With the index and figures it stays under 25 MB."""

_CONTENTS = {"answers": "answers", "record": "records", "prompts": "prompts"}
_SUBJECTS = {"window": "stays", "pair": "diagnoses", "probe": "edited stays"}


@dataclass(frozen=True)
class Embedded:
    chunks: Mapping[str, str]  # gzip in base64, by `index` or `<kind>/<subject>`
    left_out: str


def embed(cases: Cases, share: float) -> Embedded:
    """The index of all cases, and the chunks that fit in this part's `share` of the page."""
    chunks, gaps, room = {}, [], 0.0
    # A seeded order, so that what fits is a fair sample and not the lowest ids.
    subjects = answered = random.Random(0).sample(cases.subjects, len(cases.subjects))
    with progress(f"Packing {cases.view} cases", len(_MEGABYTES)) as advance:
        for kind, megabytes in _MEGABYTES.items():
            room, included = room + megabytes * share * 1e6, 0  # what is left over passes on
            for subject in answered:
                chunk = _packed(cases.chunks[kind](subject))
                if len(chunk) > room:
                    break
                room -= len(chunk)
                chunks[f"{kind}/{subject}"] = chunk
                included += 1
            if included < len(subjects):
                gaps.append(f"the {_CONTENTS[kind]} of {included}")
            if kind == "answers":  # a record or a prompt is of no use without them
                answered = subjects[:included]
            advance(1)
    absent = subjects[len(answered) :]
    chunks["index"] = _packed({"view": cases.view, "cases": cases.index(), "absent": absent})
    left_out = (
        f"To stay small, this file holds only {listed(gaps)} of the {len(subjects)} "
        f"{_SUBJECTS[cases.view]}, drawn at random. The scores count them all."
    )
    return Embedded(chunks, left_out if gaps else "")


def _packed(value: object) -> str:
    text = json.dumps(value, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(igzip.compress(text.encode(), compresslevel=2, mtime=0)).decode()
