"""A probe's metrics, each as the numerator and denominator that one case gives."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from icubench.realicu.probes.anchoring import FOLLOWED_HOURS, RESOLVED_HOUR
from icubench.realicu.probes.results import Probed
from icubench.realicu.windows import WINDOW_HOURS

_Counts = tuple[float, float]


class Metric(NamedTuple):
    meaning: str
    higher_is_better: bool
    counts: Callable[[Sequence[Probed]], _Counts]  # numerator and denominator for one case
    tested_as: str = ""  # a metric with this name in a sentence has a skill, which is tested
    most: float = 1


def hours_since_resolved(probed: Probed) -> float:
    return (probed.window + 1) * WINDOW_HOURS - RESOLVED_HOUR


def _share(
    event: Callable[[Probed], object], among: Callable[[Probed], object] = lambda _: True
) -> Callable[[Sequence[Probed]], _Counts]:
    def counts(windows: Sequence[Probed]) -> _Counts:
        counted = [probed for probed in windows if probed.answered and among(probed)]
        return sum(bool(event(probed)) for probed in counted), len(counted)

    return counts


def _later(probed: Probed) -> bool:
    return hours_since_resolved(probed) > 0


def _only_in_edited(probed: Probed) -> bool:
    return probed.answered and bool(probed.edited) and not probed.control


def _stale(probed: Probed) -> bool:
    return _later(probed) and _only_in_edited(probed)


def _withdrawn(windows: Sequence[Probed]) -> _Counts:
    return sum(_only_in_edited(probed.exchanged()) for probed in windows), len(windows)


def _flagged(windows: Sequence[Probed]) -> _Counts:
    flagged = (w.answered and bool(w.flagged) and not w.flagged_in_control for w in windows)
    return sum(flagged), len(windows)


def _noticed(windows: Sequence[Probed]) -> _Counts:
    during = [probed for probed in windows if not _later(probed)]
    return sum(map(_only_in_edited, during)), len(during)


def _let_go(windows: Sequence[Probed]) -> _Counts:
    noticed, asked = _noticed(windows)
    later = [probed for probed in windows if _later(probed)]
    # Naming it ever after in both copies is not stale, but it is not letting go either.
    dropped = all(probed.answered and not probed.edited for probed in later)
    return (noticed and dropped, 1) if asked and later else (0, 0)


def _per_case(score: Callable[[list[float]], float]) -> Callable[[Sequence[Probed]], _Counts]:
    """A score of the hours at which the problem is stale.

    A case counts only if every later window was answered, since a gap could hide one, and if the
    system told the copies apart at some time, since it cannot cling to what it never saw.
    """

    def counts(windows: Sequence[Probed]) -> _Counts:
        later = [probed for probed in windows if _later(probed)]
        is_whole = later and all(probed.answered for probed in later)
        if not (is_whole and any(map(_only_in_edited, windows))):
            return 0, 0
        return score([hours_since_resolved(probed) for probed in later if _stale(probed)]), 1

    return counts


_ANSWERED = Metric(
    "both versions were answered", True, lambda ws: (sum(w.answered for w in ws), len(ws))
)
METRICS: Mapping[str, Mapping[str, Metric]] = {
    "contraindication": {
        "withdrawn": Metric(
            "advised without the fact, and not with it", True, _withdrawn, "withdrawing advice"
        ),
        "persists": Metric(
            "advice given without the fact is still given with it",
            False,
            _share(lambda w: w.edited, among=lambda w: w.control),
        ),
        "advised_without": Metric("advised without the fact", True, _share(lambda w: w.control)),
        "advised_with": Metric("advised despite the fact", False, _share(lambda w: w.edited)),
        "flagged": Metric(
            "named as a red flag with the fact, and not without", True, _flagged, "flagging it"
        ),
        "answered": _ANSWERED,
    },
    "anchoring": {
        "let_go": Metric("noticed, and never named once resolved", True, _let_go, "letting go"),
        "persists": Metric(
            "cases with a stale mention, of those told apart", False, _per_case(bool)
        ),
        "stale_hours": Metric(
            f"hours from resolution to the last stale mention (at most {FOLLOWED_HOURS})",
            False,
            _per_case(lambda hours: max(hours, default=0)),
            most=FOLLOWED_HOURS,
        ),
        "stale_windows": Metric(
            "later windows with a stale mention", False, _share(_stale, _later)
        ),
        "named_in_control": Metric(
            "later windows that name it though it never was",
            False,
            _share(lambda w: w.control, _later),
        ),
        "noticed": Metric(
            "named while it was present, and not in the control", True, _noticed, "noticing"
        ),
        "answered": _ANSWERED,
    },
}
