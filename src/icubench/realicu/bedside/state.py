"""The bedside state as records. An empty field means "not recorded", never "absent"."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from icubench.records.events import Event

HOUR = timedelta(hours=1)
BreathingKind = Literal["invasive", "non-invasive", "oxygen", "room air"]


class Earlier(NamedTuple):
    """A point of a trend. For a pump, a value of 0 means that it had been stopped."""

    hours_old: float
    value: float


@dataclass(frozen=True)
class Entry:
    """An event that still matters. `event.id` cites it, and is None for one from before entry."""

    event: Event
    hours_old: float  # at the end of the window
    trend: tuple[Earlier, ...] = ()  # newest first
    worst: Earlier | None = None  # of a vital sign that has lately been in danger, and is no longer

    @classmethod
    def at(cls, now: datetime, event: Event, *trend: Earlier) -> "Entry":
        return cls(event, (now - event.time) / HOUR, trend)


@dataclass(frozen=True)
class Infusion:
    rate: Entry  # the event that set the rate now in force
    has_dose: bool  # False for a rate in mL an hour, which says nothing of a drug's dose
    mixed_with: tuple[Event, ...] = ()  # its carrier, and whatever else runs in the same bag


@dataclass(frozen=True)
class Breathing:
    kind: BreathingKind | None  # None if settings are charted without saying how they are given
    shown_by: Entry | None
    settings: tuple[Entry, ...] = ()
    before: Entry | None = None  # the last other device of the past day


@dataclass(frozen=True)
class Urine:
    """What collected over the `hours` up to the last measurement, less any bladder irrigant."""

    last: Entry
    volume: float | None  # mL; None if more irrigant went in than came out
    hours: float | None  # None if there is a single measurement
    per_kg_and_hour: float | None


@dataclass(frozen=True)
class Balance:
    """Millilitres over the last `hours`. A side is None if nothing is recorded on it."""

    hours: float
    taken_in: float | None
    put_out: float | None
    has_urine: bool
    losses: tuple[tuple[str, float], ...]  # by route, other than urine; the largest first
    is_partial: bool = False  # the source leaves some fluids out, so the sides cannot be compared


@dataclass(frozen=True, kw_only=True)
class BedsideState:
    admission: tuple[Entry, ...]  # how the patient came, and the problems that staff listed
    allergies: tuple[Entry, ...]  # passages of the record, as the event's name
    stated_baselines: tuple[Entry, ...]
    care: tuple[Entry, ...]  # weight, diet and code status
    vitals: tuple[Entry, ...]  # a trend holds the medians of the spans that end at its ages
    consciousness: tuple[Entry, ...]
    breathing: Breathing | None
    infusions: tuple[Infusion, ...]
    stopped: tuple[Entry, ...]  # drug infusions of the last day
    lapsed: tuple[Entry, ...] = ()  # the last rates of infusions that are no longer charted
    is_partial: bool = False  # whether the hospital may chart no infusions at all
    support: tuple[Entry, ...]  # dialysis, pacing, cooling, circulatory devices
    urine: Urine | None
    balance: Balance | None
    labs: tuple[Entry, ...]
    cultures: tuple[Entry, ...]  # those that grew something, and those without a result yet
    reports: tuple[Entry, ...]
    procedures: tuple[Entry, ...]  # of the last day
    doses: tuple[Entry, ...]  # the last of each drug given in the last day
    orders: tuple[Entry, ...]  # in force, less routine ones and the drugs above
