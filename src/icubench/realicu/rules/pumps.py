"""How the vasopressors and inotropes changed between two moments, in points of dysfunction.

Doses that convert to norepinephrine are added up. Any other drug is compared with itself, in the
unit that it is charted in: to start or double it is a point, and to stop or halve it one less.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from math import log2
from typing import NamedTuple

from icubench.realicu.bedside.fluids import weight_kg
from icubench.realicu.bedside.infusions import has_dose, total_norepinephrine
from icubench.realicu.chart import INFUSION_KINDS
from icubench.realicu.rules.changes import NOTICEABLE, Change, change_of
from icubench.realicu.rules.moment import HOUR, Moment, Reading, value_of, whether
from icubench.realicu.rules.organs import inotropes, vasopressors
from icubench.realicu.rules.tables import table
from icubench.records.drugs import drugs_in
from icubench.records.events import Event

_NEW_DRIP = 2 * HOUR
_MOST_DOUBLINGS = 3  # a rate that only keeps the line open makes any ratio possible

_Running = Callable[[Moment], list[Event]]


class PumpChanges(NamedTuple):
    changes: list[Change]
    is_known: bool  # False if the support may have gone either way


class _Pump(NamedTuple):
    """All that runs of one drug."""

    events: list[Event]
    norepinephrine: float | None  # the equivalent, in mcg/kg/min

    @property
    def rate(self) -> float:
        return sum(map(value_of, self.events))

    @property
    def scale(self) -> tuple[str, str] | None:
        """What two rates must share to be compared. A rate in mL depends on the bag's strength."""
        if any(event.value is None or event.kind not in INFUSION_KINDS for event in self.events):
            return None
        scales = {((e.unit or "").lower(), "" if has_dose(e) else e.name) for e in self.events}
        return scales.pop() if len(scales) == 1 else None


_OFF = _Pump([], 0.0)


def pump_changes(before: Moment, after: Moment) -> PumpChanges:
    classes = (("vasopressor", vasopressors), ("inotrope", inotropes))
    found = [_of_class(drug_class, running, before, after) for drug_class, running in classes]
    changes = [change for of_class in found for change in of_class.changes]
    return PumpChanges(changes, all(of_class.is_known for of_class in found))


def _of_class(drug_class: str, running: _Running, before: Moment, after: Moment) -> PumpChanges:
    old, new = _as_begun(drug_class, running, before), _pumps(running, after)
    # A rate that is no longer charted is not a stop, and one that is charted again is no start.
    lapsed_then, lapsed_now = (
        {_drug(event) for event in moment.lapsed(drug_class)} - pumps.keys()
        for moment, pumps in ((before, old), (after, new))
    )
    in_doubt = (lapsed_now - lapsed_then) | (lapsed_then & new.keys())
    pairs = {
        drug: (old.get(drug, _OFF), new.get(drug, _OFF))
        for drug in sorted((old.keys() | new.keys()) - in_doubt)
    }
    converted = {
        drug: pair
        for drug, pair in pairs.items()
        if all(pump.norepinephrine is not None for pump in pair)
    }
    others = [_by_itself(drug, *pair) for drug, pair in pairs.items() if drug not in converted]
    changes = [*_added_up(list(converted.values())), *filter(None, others)]
    # Without a common dose, more of one drug cannot be weighed against less of another.
    directions = {change.points > 0 for change in changes if abs(change.points) >= NOTICEABLE}
    if len(directions) > 1:
        return PumpChanges([], is_known=False)
    return PumpChanges(changes, is_known=not in_doubt and None not in others)


def _added_up(pairs: Sequence[tuple[_Pump, _Pump]]) -> Iterator[Change]:
    if pairs:
        old, new = (
            Reading(
                sum(pump.norepinephrine or 0 for pump in pumps),
                [event for pump in pumps for event in pump.events],
            )
            for pumps in zip(*pairs, strict=True)
        )
        yield change_of("vasopressors", old, new, table("organ_function")["pumps"]["vasopressors"])


def _by_itself(drug: str, old: _Pump, new: _Pump) -> Change | None:
    """None if its rate is missing, or is in another unit than it was."""
    if not (old.events and new.events):
        points, said = (1.0, f"{drug} started") if new.events else (-1.0, f"{drug} stopped")
        return Change(
            drug, whether(old.events), whether(new.events), points, support=True, said=said
        )
    if old.scale is None or old.scale != new.scale:
        return None
    doublings = min(max(log2(new.rate / old.rate), -_MOST_DOUBLINGS), _MOST_DOUBLINGS)
    said = f"{drug} {old.rate:.3g} to {new.rate:.3g} {new.events[-1].unit or ''}".strip()
    points = round(doublings, 1)  # a rate is a volume over a time, and may double a hair short
    readings = Reading(old.rate, old.events), Reading(new.rate, new.events)
    return Change(drug, *readings, points, support=True, said=said)


def _as_begun(drug_class: str, running: _Running, then: Moment) -> dict[str, _Pump]:
    """A new drip at its first rate, so that a climb while the patient settles counts."""
    pumps = _pumps(running, then)
    news = then.chart.before(f"{drug_class} infusion", then.time, _NEW_DRIP / HOUR)
    if not (pumps and news) or Moment(then.chart, then.time - _NEW_DRIP).running(drug_class):
        return pumps
    first = _pumps(running, Moment(then.chart, news[0].time + timedelta(seconds=1)))
    return first if first and _is_less(first, pumps) else pumps


def _is_less(first: dict[str, _Pump], later: dict[str, _Pump]) -> bool:
    doses = [[pump.norepinephrine for pump in pumps.values()] for pumps in (first, later)]
    if None not in (*doses[0], *doses[1]):
        return sum(filter(None, doses[0])) < sum(filter(None, doses[1]))
    return all(
        drug in later and pump.scale == later[drug].scale and pump.rate <= later[drug].rate
        for drug, pump in first.items()
    )


def _pumps(running: _Running, now: Moment) -> dict[str, _Pump]:
    by_drug = defaultdict(list)
    for event in running(now):
        if event.value is None or event.value > 0:
            by_drug[_drug(event)].append(event)
    weight = weight_kg(now.chart, now.time)
    return {
        drug: _Pump(rates, total_norepinephrine(rates, weight)) for drug, rates in by_drug.items()
    }


def _drug(event: Event) -> str:
    return drugs_in(event.name)[0].name
