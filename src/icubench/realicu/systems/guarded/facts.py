"""What is always in view, copied from the record by rule so that no summary can lose it."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from icubench.realicu.bedside.state import BedsideState
from icubench.realicu.bedside.text import as_lines, state_lines
from icubench.realicu.windows import Window
from icubench.records.concepts import concepts
from icubench.records.render import quantity

_USUAL_VITALS = ("spo2", "heart_rate", "sbp", "mbp", "resp_rate")


class Facts:
    """The bedside state, and what is usual for this patient. Its size does not grow."""

    def __init__(self) -> None:
        self.vitals: dict[str, Counter[int]] = defaultdict(Counter)

    def add(self, window: Window) -> None:
        for event in window.events:
            if event.concept in _USUAL_VITALS and event.value is not None:
                self.vitals[event.concept][round(event.value)] += 1

    def render(self, state: BedsideState) -> str:
        lines = state_lines(state)
        lines["Allergies"] = lines["Allergies"] or "not recorded, which does not rule them out"
        lines["Usual in this stay (10th to 90th centile)"] = "; ".join(self._usual())
        return as_lines(lines)

    def _usual(self) -> Iterator[str]:
        for name in _USUAL_VITALS:
            if counts := self.vitals.get(name):
                weights, concept = list(counts.values()), concepts()[name]
                low, high = np.percentile(
                    [*counts], [10, 90], method="inverted_cdf", weights=weights
                )
                yield f"{concept.label} {low} to {quantity(float(high), concept.unit)}"
