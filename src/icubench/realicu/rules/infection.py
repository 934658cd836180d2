"""Whether antibiotics treat an infection, or only guard against one."""

from collections.abc import Mapping

from icubench.realicu.rules.moment import HOUR, YES_NO, Derived, Moment, Reading, whether
from icubench.realicu.rules.tables import table
from icubench.records.drugs import drugs_in
from icubench.records.events import Event

_AFTER_SURGERY_HOURS = 48
_SHORTEST_COURSE = 48 * HOUR


def is_prophylaxis(dose: Event, now: Moment) -> bool:
    listed, drug = table("interventions")["prophylaxis"], drugs_in(dose.name)[0].name
    if drug not in listed["around_surgery"]:
        return drug in listed["always"]
    # Cefazolin tells of an operation where the record does not.
    signs = ("theatre", "cefazolin dose")
    return any(now.chart.before(s, dose.time + HOUR, _AFTER_SURGERY_HOURS + 1) for s in signs)


def _treatment(now: Moment, hours: float) -> list[Event]:
    doses = now.chart.before("antibiotic dose", now.time, hours)
    return [dose for dose in doses if not is_prophylaxis(dose, now)]


def _suspected(now: Moment) -> Reading:
    """Antibiotics and a culture close together, as in Sepsis-3."""
    doses, culture = _treatment(now, 24), now.last("culture", 96)
    return whether([doses[-1], culture] if doses and culture else [])


def _abandoned(now: Moment) -> Reading | None:
    """The team gave up the antibiotics within two days, so it found no infection."""
    if now.afterwards is None:
        return None
    doses = _treatment(Moment(now.chart, now.time + 96 * HOUR), 192)
    if not doses or now.afterwards.record_ends - doses[-1].time < _SHORTEST_COURSE:
        return None
    return Reading(doses[-1].time - doses[0].time < _SHORTEST_COURSE, doses[-1:])


INFECTION: Mapping[str, Derived] = {
    "on_antibiotics": Derived("antibiotics", YES_NO, lambda now: whether(_treatment(now, 24)[-1:])),
    "suspected_infection": Derived("antibiotics with cultures", YES_NO, _suspected),
    "antibiotics_abandoned": Derived("antibiotics given up", YES_NO, _abandoned),
}
