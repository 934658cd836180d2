"""What a benchmark tells of a run for a shared file, beside its scores."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from icubench.core.files import digest
from icubench.core.stats import Measure
from icubench.report.entrants import Key

Value = bool | int | float | str | None

LONGEST_NAME = 200
_HUB_NAME = re.compile(r"\w[\w.-]*/[^/\\]+")


@dataclass(frozen=True, kw_only=True)
class Facts:
    """All of it leaves the hospital, so name each field: never pass on a manifest's keys.

    A text is the benchmark's own wording, a `public_name` or a fingerprint.
    """

    title: str
    content: str  # a fingerprint of what the systems are shown, the same on every machine
    origins: Sequence[str] = ()  # see `records.origin`; with none, the run is never pooled
    labels: str = ""  # a fingerprint of the right answers
    is_whole: bool = False  # whether every labelled item was asked, as the open track requires
    method: Mapping[str, Value] = field(default_factory=dict)  # pooled only where all are equal
    extent: Mapping[str, Value] = field(default_factory=dict)  # these may differ between sites
    cautions: Sequence[str] = ()
    harms: Mapping[Key, str] = field(default_factory=dict)  # shares to pool beside the headline
    template_package: str | None = None  # the one that holds `prompts/`
    grader: str | None = None
    grades: Mapping[str, Sequence[Measure]] = field(default_factory=dict)  # by system
    graded_harms: Mapping[Key, str] = field(default_factory=dict)  # the grades to pool


def public_name(name: str) -> str:
    """A model's name without any folders. A hub's `owner/model` stays whole."""
    is_hub_name = len(name) <= LONGEST_NAME and _HUB_NAME.fullmatch(name)
    if is_hub_name and not Path(name).exists():
        return name
    return re.split(r"[/\\]", name.rstrip("/\\"))[-1][:LONGEST_NAME]


def model_name(spec: str) -> str:
    """Without the provider too, since several may serve one model."""
    return public_name(spec.partition("/")[2] or spec)


def encoder_name(name: str) -> str:
    """An encoder in a folder is named by its weights, as a folder's name says nothing of them."""
    from icubench.models.encoders import MINILM, PUBMEDBERT, WORDS, load_encoder

    if name in (MINILM, PUBMEDBERT, WORDS):
        return name
    if Path(name).expanduser().is_dir():
        return f"an encoder with the weights {load_encoder(name).fingerprint[:12]}"
    return name if _HUB_NAME.fullmatch(name) else f"an encoder in the folder {digest(name)[:12]}"
