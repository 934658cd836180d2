"""Sorting scored runs into the parts of a report: one for each benchmark."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

from icubench.core.errors import InputError
from icubench.core.files import digest
from icubench.realicu.matching.calibration import LabelledPair
from icubench.realicu.probes.scoring import ProbeScores
from icubench.realicu.scoring import Scores as RealIcuScores
from icubench.report.blocks import Part
from icubench.report.entrants import Scored
from icubench.report.probes import probe_part
from icubench.report.realicu import realicu_part
from icubench.report.sharing import SMALLEST_GROUP, Sharing
from icubench.report.supmimic import supmimic_part
from icubench.supmimic.scoring import Scores as SupMimicScores

_ORDER = (RealIcuScores, SupMimicScores, ProbeScores)


def shareable(
    runs: Sequence[Scored[Any]], *, with_cases: bool
) -> tuple[list[Scored[Any]], list[str]]:
    """The runs that cover enough patients to be reported on, and a note on each of the others."""
    kept, notes = [], []
    for scored in runs:
        if Sharing.of([scored.run], with_cases).shows(_patients(scored)):
            kept.append(scored)
        else:
            notes.append(
                f"{scored.run.folder} is left out: it covers fewer than {SMALLEST_GROUP} patients "
                "of restricted data. `icubench report --with-cases` shows it, in a file that "
                "holds patient data."
            )
    if not kept:
        raise InputError(notes[0])
    return kept, notes


def _patients(scored: Scored[Any]) -> int:
    results = (result for own in scored.scores.results.values() for result in own)
    if isinstance(scored.scores, RealIcuScores):
        return len({window.span.stay for window in results})
    if isinstance(scored.scores, ProbeScores):
        return len({probed.case.source for probed in results})
    return len({result.item.stay_id for result in results})


def compose(
    runs: Sequence[Scored[Any]], *, with_cases: bool, pairs: Sequence[LabelledPair] | None = None
) -> list[Part]:
    groups: dict[Hashable, list[Scored[Any]]] = defaultdict(list)
    for scored in runs:
        groups[_leaderboard_of(scored)].append(scored)
    parts = []
    for group in sorted(groups.values(), key=lambda runs: _ORDER.index(type(runs[0].scores))):
        if isinstance(group[0].scores, RealIcuScores):
            parts.append(realicu_part(group, with_cases=with_cases, pairs=pairs))
        elif isinstance(group[0].scores, ProbeScores):
            parts.append(probe_part(group, with_cases=with_cases))
        else:
            parts.append(supmimic_part(group, with_cases=with_cases))
    return [_told_apart(part, parts) for part in parts]


def _leaderboard_of(scored: Scored[Any]) -> Hashable:
    """Runs share a leaderboard only if the same questions had the same right answers."""
    scores = scored.scores
    if isinstance(scores, RealIcuScores):
        labels, matcher = scores.labels, scores.matcher
        how = (labels.folder.resolve(), scores.protocol, matcher.name, matcher.threshold)
        return scores.benchmark.fingerprint, how
    if isinstance(scores, ProbeScores):
        return scores.benchmark.fingerprint, tuple(scores.matcher_notes)
    manifest = scores.benchmark.manifest
    any_k = {**manifest.settings, "top_features": None}  # a sweep over K stays together
    return manifest.input_fingerprint, manifest.seed, digest(any_k)


def _told_apart(part: Part, parts: Sequence[Part]) -> Part:
    alike = [other for other in parts if other.title == part.title]
    if len(alike) == 1:
        return part
    number = next(number for number, other in enumerate(alike, start=1) if other is part)
    warning = (
        f"The {len(alike)} {part.title} leaderboards are not comparable: their runs differ in "
        "benchmark, labels or scoring."
    )
    return replace(part, title=f"{part.title} {number}", warnings=[warning, *part.warnings])
