"""The one place where the three kinds of scores are told apart."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from icubench.core.files import digest
from icubench.realicu.matching.choice import JUDGE
from icubench.realicu.matching.interface import Matcher
from icubench.realicu.probes.scoring import ProbeScores
from icubench.realicu.report.cases import window_cases
from icubench.realicu.report.part import realicu_part
from icubench.realicu.report.probe_cases import probe_cases
from icubench.realicu.report.probe_part import probe_part
from icubench.realicu.scoring import TRIVIAL
from icubench.realicu.scoring import Scores as RealIcuScores
from icubench.report.blocks import Part
from icubench.report.cases import Cases
from icubench.report.entrants import Entrant, Scored, Scores
from icubench.report.sharing import Sharing
from icubench.supmimic.report.cases import pair_cases
from icubench.supmimic.report.part import supmimic_part
from icubench.supmimic.scoring import Scores as SupMimicScores

_Scores = TypeVar("_Scores", bound=Scores)


@dataclass(frozen=True)
class Kind(Generic[_Scores]):
    part: Callable[[Sequence[Scored[_Scores]], Sharing], Part]
    cases: Callable[[Sequence[Entrant[_Scores]]], Cases]
    patients: Callable[[_Scores], int]
    questions: Callable[[_Scores], Hashable]  # equal for the same questions and right answers
    flags: Callable[[_Scores], Mapping[str, str]]  # those that give these scores again


def _matcher_flags(matcher: Matcher) -> dict[str, str]:
    if matcher.choice == JUDGE:
        return {"--matcher": JUDGE}
    return {"--matcher": matcher.choice, "--threshold": str(matcher.threshold)}


def _but_for_k(scores: SupMimicScores) -> Hashable:
    """A sweep over K stays together."""
    manifest = scores.benchmark.manifest
    settings = digest({**manifest.settings, "top_features": None})
    return manifest.input_fingerprint, manifest.seed, settings


KINDS: Mapping[type, Kind[Any]] = {
    RealIcuScores: Kind[RealIcuScores](
        part=realicu_part,
        cases=window_cases,
        patients=lambda s: len({window.span.stay for window in s.results[TRIVIAL]}),
        questions=lambda s: (
            *(s.benchmark.fingerprint, s.labels.folder.resolve()),
            *(s.protocol, s.matcher.description),
        ),
        flags=lambda s: {
            **{"--labels": s.labels.name, "--protocol": s.protocol.name},
            **_matcher_flags(s.matcher),
        },
    ),
    SupMimicScores: Kind[SupMimicScores](
        part=supmimic_part,
        cases=pair_cases,
        patients=lambda s: len({one.item.stay_id for own in s.results.values() for one in own}),
        questions=_but_for_k,
        flags=lambda _: {},
    ),
    ProbeScores: Kind[ProbeScores](
        part=probe_part,
        cases=probe_cases,
        patients=lambda s: len({probed.case.source for probed in s.results[TRIVIAL]}),
        questions=lambda s: (s.benchmark.fingerprint, s.matcher.description),
        flags=lambda s: _matcher_flags(s.matcher),
    ),
}
"""In the order of the report."""


def kind_of(scored: Scored[Any]) -> Kind[Any]:
    return KINDS[type(scored.scores)]
