"""From the counts of windows to a `Measure`, whose intervals resample patients."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from icubench.core.coded import Coded, Places
from icubench.core.stats import Floats, Formula, Measure, sums_by_place
from icubench.realicu.dataset.label_files import Span
from icubench.realicu.names import patient_of

Counts = Sequence[float] | None
"""What a window adds to a metric; None if the metric does not apply there."""


class WindowNames(NamedTuple):
    """For each of some windows. Intervals resample a patient's stays together."""

    items: Coded
    stays: Coded
    patients: Coded

    @classmethod
    def of(cls, spans: Sequence[Span]) -> "WindowNames":
        stays = [span.stay for span in spans]
        return cls._make(map(Coded.of, ([s.name for s in spans], stays, map(patient_of, stays))))

    def measure(
        self, task: str, metric: str, formula: Formula, windows: Places, counts: Floats
    ) -> Measure:
        """With a row of `counts` for each of these `windows`."""
        items, stays, patients = (column.rows(windows) for column in self)
        return Measure(task, metric, formula, items, patients, counts, stays=stays)


def window_measure(
    task: str,
    metric: str,
    formula: Formula,
    rows: Iterable[tuple[Span, Sequence[float]]],
    *,
    higher_is_better: bool = True,
) -> Measure:
    """From each window's counts."""
    listed = list(rows)
    names = WindowNames.of([span for span, _ in listed])
    found = added_up(task, metric, formula, names, [counts for _, counts in listed])
    return replace(found, higher_is_better=higher_is_better)


def added_up(
    task: str, metric: str, formula: Formula, names: WindowNames, counts: Sequence[Counts]
) -> Measure:
    """An item is a window (`Span.name`) that has counts, and a window's repeats add up."""
    windows = np.flatnonzero(np.frombuffer(bytes(map(bool, counts)), np.bool_))
    rows = np.fromiter(chain.from_iterable(filter(None, counts)), np.float64)
    if len(windows):
        _, firsts, item = np.unique(
            names.items.codes[windows], return_index=True, return_inverse=True
        )
        sums = sums_by_place(rows.reshape(len(windows), -1), item, len(firsts))
        windows, rows = windows[np.sort(firsts)], sums[firsts.argsort()]
    return names.measure(task, metric, formula, windows, rows)
