"""Packing cases into the page, within a size that a browser and a mail server accept."""

import base64
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from isal import igzip

from icubench.core.files import json_bytes
from icubench.core.progress import progress
from icubench.report.cases import Cases

_MEGABYTES = 16.0
"""Of the page, for all its parts together. With the index and figures it stays under 25 MB."""

_WHOLE, _ANSWERS = ("answers", "record", "prompts"), ("answers",)
_STEPS = ((_WHOLE, 0.4), (_ANSWERS, 1.0), (_WHOLE, 1.0))
"""What is added of each subject in turn, and how full the page may get by that."""
_MOST_PASSED_OVER = 3  # subjects that are too large, before a part gives up a step


@dataclass
class Embedded:
    cases: Cases
    chunks: dict[str, str] = field(default_factory=dict)  # gzip in base64, by `<kind>/<subject>`
    size: int = 0
    _made: dict[str, str] = field(default_factory=dict)  # whether or not they found room

    def lacking(self, kinds: Sequence[str]) -> list[str]:
        """In a seeded order, so that what fits is a fair sample and not the lowest ids."""
        subjects = random.Random(0).sample(self.cases.subjects, len(self.cases.subjects))
        return [s for s in subjects if any(f"{kind}/{s}" not in self.chunks for kind in kinds)]

    def add(self, subject: str, kinds: Sequence[str], room: float) -> bool:
        """All of these chunks, or none if they need more room."""
        new: dict[str, str] = {}
        for kind in kinds:
            if (name := f"{kind}/{subject}") not in self.chunks:
                if name not in self._made:
                    self._made[name] = _packed(self.cases.chunks[kind](subject))
                new[name] = self._made[name]
                if sum(map(len, new.values())) > room:
                    return False
        self.chunks |= new
        self.size += sum(map(len, new.values()))
        return True

    @property
    def left_out(self) -> str:
        total = len(self.cases.subjects)
        whole, answered = (total - len(self.lacking(kinds)) for kinds in (_WHOLE, _ANSWERS))
        if whole == total:
            return ""
        more = f", and only the answers of {answered - whole:,} more" if answered > whole else ""
        return (
            f"To stay small, this file holds {whole:,} of the {total:,} {self.cases.subjects_are} "
            f"whole, drawn at random{more}. The scores count them all."
        )


def embed(parts: Mapping[int, Cases]) -> dict[int, Embedded]:
    """Each part's index of all its cases, and the chunks that fit."""
    embedded = {number: Embedded(cases) for number, cases in parts.items()}
    if not embedded:
        return embedded
    with progress("Packing cases", len(_STEPS)) as advance:
        for kinds, fullness in _STEPS:
            _fill(list(embedded.values()), kinds, fullness * _MEGABYTES * 1e6)
            advance(1)
    for part in embedded.values():
        gaps = {"partial": part.lacking(_WHOLE), "absent": part.lacking(_ANSWERS)}
        index = {"view": part.cases.view, "cases": part.cases.index(), **gaps}
        part.chunks["index"] = _packed(index)
    return embedded


def _fill(parts: Sequence[Embedded], kinds: Sequence[str], most: float) -> None:
    """The part that has least goes next, so that room which one leaves passes to the others."""
    waiting = {place: part.lacking(kinds)[::-1] for place, part in enumerate(parts)}
    passed_over = dict.fromkeys(waiting, 0)
    while going := [n for n in waiting if waiting[n] and passed_over[n] < _MOST_PASSED_OVER]:
        place = min(going, key=lambda place: parts[place].size)
        room = most - sum(part.size for part in parts)
        if not parts[place].add(waiting[place].pop(), kinds, room):
            passed_over[place] += 1


def _packed(value: object) -> str:
    content = json_bytes(value, nan="null")  # a browser reads no other
    return base64.b64encode(igzip.compress(content, compresslevel=2, mtime=0)).decode()
