"""Who a simulated patient is, and the outline of each ICU stay."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from random import Random

from icubench.records.simulation.knowledge import Condition, conditions

Curve = tuple[tuple[float, float], ...]
"""(hour, severity) corners. 1 is critically ill."""

# (dies, stays over 96 hours), dealt in turn so that a small cohort has every stratum too.
_FATES = (
    (False, False),
    (True, False),
    (False, True),
    (True, True),
    (False, False),
    (False, True),
    (False, False),
)
_FATAL_SEVERITY = 1.7


@dataclass(frozen=True)
class Stay:
    """One ICU stay and the hospital admission around it."""

    stay_id: int
    hadm_id: int
    arrived: datetime  # at the emergency department
    enter: datetime
    hours: int
    discharged: datetime
    dies: bool
    comfort_care_from: int | None  # hour
    illnesses: Mapping[str, Curve]  # the reason for admission comes first
    icd_version: int

    @property
    def reason(self) -> Condition:
        return conditions("acute")[next(iter(self.illnesses))]

    @property
    def leave(self) -> datetime:
        return self.at(self.hours)

    def at(self, hour: float, minutes: float = 0) -> datetime:
        """The time, to the minute. Hour 0 is entry, and later hours fall on the clock's hours."""
        start = self.enter if hour == 0 else self.enter.replace(minute=0)
        return start + timedelta(minutes=round(hour * 60 + minutes))


@dataclass(frozen=True)
class Patient:
    subject_id: int
    sex: str
    age: int  # at the first stay
    weight: float
    height: float
    chronic: tuple[Condition, ...]
    stays: tuple[Stay, ...]


def draw_patient(number: int, random: Random) -> Patient:
    acute = list(conditions("acute").values())
    reason = acute[number % len(acute)]
    dies, long = _FATES[number % len(_FATES)]
    enter = datetime(random.randint(2120, 2190), 1, 1) + timedelta(days=random.randrange(365))
    stays = []
    if number % 10 == 9:  # was in the ICU before, some too briefly for any cohort
        hours = 3 if number % 20 == 19 else random.randint(14, 40)
        stays.append(_draw_stay(10 * number, random.choice(acute), enter, hours, False, random))
        enter += timedelta(days=random.randint(60, 700))
    hours = random.randint(100, 150) if long else random.randint(26, 80)
    stays.append(_draw_stay(10 * number + 1, reason, enter, hours, dies, random))
    sex = random.choice("FM")
    height = random.gauss(163 if sex == "F" else 177, 7)
    return Patient(
        subject_id=90_000_000 + number,  # outside MIMIC-IV's range, so never a real patient's
        sex=sex,
        age=round(random.triangular(25, 99, 70)),
        weight=round(random.triangular(19, 38, 25) * (height / 100) ** 2, 1),
        height=round(height),
        chronic=tuple(
            condition
            for name, condition in conditions("chronic").items()
            if random.random() < reason.history.get(name, condition.prevalence)
        ),
        stays=tuple(stays),
    )


def severity_at(curve: Curve, hour: float) -> float:
    for (start, low), (end, high) in pairwise(curve):
        if start <= hour <= end:
            return low + (high - low) * (hour - start) / (end - start)
    return 0


def _draw_stay(
    serial: int, reason: Condition, day: datetime, hours: int, dies: bool, random: Random
) -> Stay:
    enter = day + timedelta(hours=random.randrange(24), minutes=random.randrange(1, 50))
    illnesses = {reason.name: _draw_curve(0, hours, dies, random)}
    for name, chance in reason.complications.items():
        if random.random() < chance + 0.2 * dies:
            onset = random.choice((0, 0, random.uniform(0.1, 0.5) * hours))
            curve = _draw_curve(onset, hours, dies, random)
            illnesses[name] = tuple((hour, 0.75 * severity) for hour, severity in curve)
    on_the_ward = timedelta(hours=0 if dies else random.randint(30, 150))
    return Stay(
        stay_id=70_000_000 + serial,
        hadm_id=80_000_000 + serial,
        arrived=enter - timedelta(minutes=random.randint(200, 420)),
        enter=enter,
        hours=hours,
        discharged=enter.replace(minute=0) + timedelta(hours=hours) + on_the_ward,
        dies=dies,
        comfort_care_from=hours - random.randint(2, 5) if dies and random.random() < 0.5 else None,
        illnesses=illnesses,
        icd_version=random.choice((9, 10)),
    )


def _draw_curve(onset: float, end: float, dies: bool, random: Random) -> Curve:
    """A rise to a peak and a partial recovery; then decline, relapse or further recovery."""
    peak = random.uniform(0.65, 1.15)
    corners = [
        (0, 0 if onset else peak * random.uniform(0.55, 0.9)),
        (random.uniform(0.08, 0.25), peak),
        (random.uniform(0.4, 0.55), peak * random.uniform(0.4, 0.75)),
    ]
    if dies:
        corners += [(random.uniform(0.8, 0.9), 1.15), (1, _FATAL_SEVERITY)]
    elif end - onset > 72 and random.random() < 0.6:
        corners += [(random.uniform(0.62, 0.7), peak), (0.88, 0.2), (1, 0.1)]
    else:
        corners += [(0.85, 0.2), (1, 0.1)]
    return tuple((onset + share * (end - onset), severity) for share, severity in corners)
