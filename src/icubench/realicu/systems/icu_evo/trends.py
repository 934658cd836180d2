"""The Observation Agent's trend memory: a piecewise aggregate approximation of each signal."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from icubench.realicu.windows import WINDOW, Window
from icubench.records.concepts import concepts
from icubench.records.events import Event
from icubench.records.render import elapsed, quantity

_VITALS = ("heart_rate", "sbp", "dbp", "mbp", "resp_rate", "spo2", "temperature", "icp", "rass")
_GASES = ("ph", "pco2", "po2")  # a venous sample would look like a sudden change in these
_CHEMISTRY = ("lactate", "sodium", "potassium", "bicarbonate", "aniongap", "glucose", "osmolality")
_ORGANS = ("creatinine", "bun", "bilirubin_total", "alt", "troponin_t")
_BLOOD = ("hemoglobin", "wbc", "platelets", "inr", "ptt")
LABS = (*_GASES, *_CHEMISTRY, *_ORGANS, *_BLOOD)
TRACKED = (*_VITALS, *LABS)

_MOST_PIECES = 12


class Piece(NamedTuple):
    """The values of one signal in one stretch of time."""

    values: int
    total: float
    lowest: float
    highest: float

    @property
    def mean(self) -> float:
        return self.total / self.values


@dataclass
class Trends:
    """Equal pieces from `start` on. When they get too many, neighbours merge in pairs."""

    start: datetime
    width: timedelta = WINDOW
    length: int = 1  # in pieces
    signals: dict[str, dict[int, Piece]] = field(default_factory=dict)

    @classmethod
    def of(cls, windows: Sequence[Window]) -> "Trends":
        trends = cls(windows[0].start)
        for window in windows:
            trends.add(window)
        return trends

    def add(self, window: Window) -> None:
        while (window.start - self.start) // self.width >= _MOST_PIECES:
            self._double_width()
        self.length = (window.start - self.start) // self.width + 1
        for event in window.events:
            if event.value is not None and event.concept and _is_tracked(event):
                # A late result belongs to the time it was drawn.
                place = max(0, (event.time - self.start) // self.width)
                piece = Piece(1, event.value, event.value, event.value)
                _merge_into(self.signals.setdefault(event.concept, {}), place, piece)

    def render(self, entered: datetime) -> str:
        """A line for each signal that has a value; blank if none has."""
        lines = [self._line(name) for name in TRACKED if name in self.signals]
        if lines and self.length > 1:
            hours, start = self.width / timedelta(hours=1), elapsed(self.start, entered)
            legend = f"Means of successive {hours:g} h periods from {start} (- is no value):"
            lines.insert(0, legend)
        return "\n".join(lines)

    def _line(self, name: str) -> str:
        concept, pieces = concepts()[name], self.signals[name]
        means = " ".join(
            _short(pieces[place].mean) if place in pieces else "-" for place in range(self.length)
        )
        whole = _merged(pieces.values())
        spread = f"; range {_short(whole.lowest)} to {_short(whole.highest)}, n={whole.values}"
        label = f"{concept.label} ({concept.unit})" if concept.unit else concept.label
        return f"{label}: {means}{spread if whole.values > 1 else ''}"

    def _double_width(self) -> None:
        self.width *= 2
        for name, narrow in self.signals.items():
            self.signals[name] = {}
            for place, piece in narrow.items():
                _merge_into(self.signals[name], place // 2, piece)


def _is_tracked(event: Event) -> bool:
    not_arterial = event.concept in _GASES and event.specimen_type not in (None, "arterial")
    return event.concept in TRACKED and not not_arterial


def _merge_into(pieces: dict[int, Piece], place: int, piece: Piece) -> None:
    pieces[place] = _merged([pieces[place], piece]) if place in pieces else piece


def _merged(pieces: Iterable[Piece]) -> Piece:
    values, totals, lowest, highest = zip(*pieces, strict=True)
    return Piece(sum(values), sum(totals), min(lowest), max(highest))


def _short(value: float) -> str:
    return quantity(float(f"{value:.3g}"), None)
