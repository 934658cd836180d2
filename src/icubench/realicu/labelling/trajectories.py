"""Mean status along the stay, for those who died and those who did not (the paper's Figure 6)."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from icubench.core.stats import Estimate, estimate, mean_of_ratios, measure
from icubench.realicu.dataset.folder import RealIcuDataset
from icubench.realicu.dataset.hindsight import read_outcomes
from icubench.realicu.dataset.label_sets import LabelSet

_SCORES = {"deteriorating": -1, "stable": 0, "improving": 1}


@dataclass(frozen=True)
class StatusPoint:
    """`status` runs from -1 (deteriorating) to 1 (improving); each stay weighs the same."""

    died: bool
    start: float  # as a share of the time from ICU entry to the end of the last window
    end: float
    status: Estimate
    by_stay: Mapping[str, float]  # the means that `status` averages


def status_by_outcome(
    benchmark: RealIcuDataset, labels: LabelSet, parts: int = 5
) -> list[StatusPoint]:
    """A point for each outcome and each of `parts` equal parts of a stay that has labels."""
    outcomes = read_outcomes(benchmark)
    rows = defaultdict(list)
    for labelled in labels.stays:
        stay, died = benchmark.stay(labelled.stay), outcomes[labelled.stay].died
        for window in labelled.windows:
            if died is not None and window.status in _SCORES:
                middle = window.start + (window.end - window.start) / 2
                part = min(int(parts * (middle - stay.enter) / (stay.end - stay.enter)), parts - 1)
                row = (labelled.span(window).name, stay.name, (_SCORES[window.status], 1))
                rows[died, part].append(row)
    return [
        StatusPoint(
            died,
            part / parts,
            (part + 1) / parts,
            estimate(
                measure("patient_status", "mean", mean_of_ratios, rows[died, part], bounds=None)
            ),
            _means_by_stay(rows[died, part]),
        )
        for died, part in sorted(rows)
    ]


def _means_by_stay(rows: Sequence[tuple[str, str, tuple[int, int]]]) -> dict[str, float]:
    scores = defaultdict(list)
    for _, stay, (score, _) in rows:
        scores[stay].append(score)
    return {stay: fmean(of_stay) for stay, of_stay in scores.items()}
