"""The Observation Agent's trend memory: a piecewise aggregate approximation of each signal."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from icubench.realicu.bedside.filing import is_total_peep
from icubench.realicu.windows import WINDOW, Window
from icubench.records.concepts import concepts
from icubench.records.events import Event
from icubench.records.render import elapsed, quantity

_VITALS = ("heart_rate", "sbp", "dbp", "mbp", "resp_rate", "spo2", "temperature", "icp", "rass")
_GASES = ("ph", "pco2", "po2")  # a venous sample would look like a sudden change in these
_CHEMISTRY = ("lactate", "sodium", "potassium", "bicarbonate", "aniongap", "glucose", "osmolality")
_ORGANS = ("creatinine", "bun", "bilirubin_total", "alt", "troponin_t")
_BLOOD = ("hemoglobin", "wbc", "platelets", "inr", "ptt")
MEASURED = (*_VITALS, *_GASES, *_CHEMISTRY, *_ORGANS, *_BLOOD)
_SETTINGS = ("fio2", "peep")
_DERIVED_LABELS = {
    "vasopressors": "Vasopressors, as norepinephrine (mcg/kg/min)",
    "urine": "Urine (mL/h)",
    "gcs": "GCS",
    "gcs_intubated": "GCS eyes and motor, with a tube (2 to 10)",
}
TRACKED = (*_VITALS, *_DERIVED_LABELS, *_SETTINGS, *MEASURED[len(_VITALS) :])
_GCS_PARTS = ("gcs_eyes", "gcs_motor", "gcs_verbal")

_MOST_PIECES, _OUTLINE_PIECES = 12, 4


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
    span: timedelta = WINDOW  # from `start` to the end of the last window
    signals: dict[str, dict[int, Piece]] = field(default_factory=dict)

    @classmethod
    def of(
        cls, windows: Sequence[Window], vasopressors: Mapping[int, float] | None = None
    ) -> "Trends":
        """`vasopressors` holds the dose at the end of a window, by its index."""
        trends = cls(windows[0].start)
        for window in windows:
            trends.add(window, vasopressors.get(window.index) if vasopressors else None)
        return trends

    def add(self, window: Window, vasopressors: float | None) -> None:
        self.span = window.start + WINDOW - self.start
        self._merge_down_to(_MOST_PIECES)
        dose = [] if vasopressors is None else [("vasopressors", window.start, vasopressors)]
        for name, time, value in (*_values(window.events), *dose):
            # A late result belongs to the time it was drawn.
            place = max(0, (time - self.start) // self.width)
            _merge_into(self.signals.setdefault(name, {}), place, Piece(1, value, value, value))

    def outline(self, entered: datetime) -> str:
        """The course alone, in few periods and without ranges."""
        merged = replace(self, signals=dict(self.signals))
        merged._merge_down_to(_OUTLINE_PIECES)
        return merged.render(entered, ranges=False)

    def render(
        self, entered: datetime, names: Iterable[str] = TRACKED, *, ranges: bool = True
    ) -> str:
        """A line for each signal that has a value; blank if none has."""
        lines = [self._line(name, ranges) for name in names if name in self.signals]
        if lines and self.length > 1:
            hours, start = self.width / timedelta(hours=1), elapsed(self.start, entered)
            legend = f"Means of successive {hours:g} h periods from {start} (- is no value):"
            lines.insert(0, legend)
        return "\n".join(lines)

    def _line(self, name: str, ranges: bool) -> str:
        pieces = self.signals[name]
        if name != "urine":
            return _signal_line(name, tuple(pieces.items()), self.length, ranges)
        if self.span > WINDOW:
            rates = {place: self._urine_an_hour(place, piece) for place, piece in pieces.items()}
            return f"{_label(name)}: {_by_period(rates, self.length)}"
        volume = max(0, _merged(pieces.values()).total)  # it collects for longer than one window
        return f"Urine (mL): {_by_period({0: volume}, self.length)}"

    def _urine_an_hour(self, place: int, piece: Piece) -> float:
        """A volume is spread over the time since the period with the one before, or an hour."""
        before = max((other for other in self.signals["urine"] if other < place), default=place - 1)
        end = min(self.span, (place + 1) * self.width)
        hours = (end - (before + 1) * self.width) / timedelta(hours=1)
        return max(0, piece.total) / max(1, hours)

    def _merge_down_to(self, most_pieces: int) -> None:
        while self.span > most_pieces * self.width:
            self._double_width()
        self.length = -(-self.span // self.width)

    def _double_width(self) -> None:
        self.width *= 2
        for name, narrow in self.signals.items():
            self.signals[name] = {}
            for place, piece in narrow.items():
                _merge_into(self.signals[name], place // 2, piece)


def _values(events: Iterable[Event]) -> Iterator[tuple[str, datetime, float]]:
    """Each value of a tracked signal, with the signal's name and the value's time."""
    scores: dict[datetime, dict[str, Event]] = {}
    for event in events:
        if event.concept in _GCS_PARTS:
            scores.setdefault(event.time, {})[event.concept] = event
        elif event.concept and event.value is not None and _is_tracked(event):
            yield event.concept, event.time, event.value
    for time, parts in scores.items():
        eyes, motor, verbal = (parts[part].value if part in parts else None for part in _GCS_PARTS)
        if eyes and motor and verbal:
            yield "gcs", time, eyes + motor + verbal
        elif eyes and motor and "gcs_verbal" in parts:
            yield "gcs_intubated", time, eyes + motor


def _is_tracked(event: Event) -> bool:
    not_arterial = event.concept in _GASES and event.specimen_type not in (None, "arterial")
    return event.concept in TRACKED and not (not_arterial or is_total_peep(event))


@lru_cache(maxsize=1024)  # most signals are unchanged from one prediction to the next
def _signal_line(
    name: str, pieces: tuple[tuple[int, Piece], ...], length: int, ranges: bool
) -> str:
    line = f"{_label(name)}: {_by_period({place: piece.mean for place, piece in pieces}, length)}"
    whole = _merged(piece for _, piece in pieces)
    if ranges and whole.values > 1:
        return f"{line}; range {_short(whole.lowest)} to {_short(whole.highest)}, n={whole.values}"
    return line


def _by_period(values: Mapping[int, float], length: int) -> str:
    return " ".join([_short(values[place]) if place in values else "-" for place in range(length)])


def _label(name: str) -> str:
    if name in _DERIVED_LABELS:
        return _DERIVED_LABELS[name]
    concept = concepts()[name]
    return f"{concept.label} ({concept.unit})" if concept.unit else concept.label


def _merge_into(pieces: dict[int, Piece], place: int, piece: Piece) -> None:
    pieces[place] = _merged((pieces[place], piece)) if place in pieces else piece


def _merged(pieces: Iterable[Piece]) -> Piece:
    values, totals, lowest, highest = zip(*pieces, strict=True)
    return Piece(sum(values), sum(totals), min(lowest), max(highest))


@lru_cache(maxsize=4096)  # the means of past periods are shown at window after window
def _short(value: float) -> str:
    return quantity(float(f"{value:.3g}"), None)
