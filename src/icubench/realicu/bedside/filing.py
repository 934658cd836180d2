"""The topics under which the bedside files an event, besides those of `realicu.chart`."""

import re
from collections.abc import Iterator
from functools import lru_cache

from icubench.realicu import chart
from icubench.realicu.bedside.fluids import is_volume
from icubench.realicu.bedside.medicines import is_dose
from icubench.records.events import Event, Kind

# Bedside charting without a concept, by the item's name.
_CHARTED = {
    "pressure_support": r"psv level|pressure support",
    "left pupil": r"pupil response left",
    "right pupil": r"pupil response right",
    "diet": r"diet type",
    "pacing": r"temporary pacemaker (mode|rate)",
    "circulatory device": r"iabp mean|(?=.*flow).*\b(ecmo|impella|lvad)\b.*",
    "cooling": r"cooling device",
    "gcs total": r"gcs total",
    "fluid out": r"ultrafiltrate output|hemodialysis output",
}
_BY_KIND = {
    Kind.CULTURE_SENT: "culture sent",
    Kind.CULTURE_RESULT: "culture result",
    Kind.NOTE: "report",
    Kind.STUDY: "report",
}
_ARRIVAL_KINDS = (Kind.ADMISSION, Kind.SERVICE, Kind.ICU_ENTRY)
_ON_ARRIVAL = re.compile(
    r"chief complaint|admission diagnosis|reason for admission|problem list|^or received$"
    r"|past (medical )?history|^dialysis patient$|^elective surgery$",
    re.IGNORECASE,
)
_STATEMENTS = {
    "allergy": re.compile(r"allerg(y|ies|ic to)|anaphyla", re.IGNORECASE),
    "baseline": re.compile(r"\bbaseline\b.{0,60}\d|\d.{0,30}\bat baseline", re.IGNORECASE),
}
_PASSAGE_END = re.compile(r"\n\s*\n|(?<=\.)\s")


def topics(event: Event) -> Iterator[str]:
    if event.concept and not is_total_peep(event):
        # An off-scale result is filed as if it had a value, so that it can be the latest.
        yield from chart.topics(event._replace(value=0) if chart.is_off_scale(event) else event)
    if event.concept == "po2" and event.specimen_type == "arterial":
        yield "arterial po2"
    if topic := _BY_KIND.get(event.kind):
        yield topic
    elif event.kind in (Kind.CHART, Kind.OTHER) and not event.concept:
        yield from _charted(event.name)
    elif event.kind is Kind.PROCEDURE and "cultur" not in event.name.lower():
        yield "procedure"
    elif event.kind in (Kind.BOLUS, Kind.INTAKE) and is_volume(event):
        yield "fluid in"
    # A feed's residual is measured and then put back.
    elif event.kind is Kind.OUTPUT and is_volume(event) and not event.name.endswith("Residual"):
        yield "fluid out"
    if is_dose(event):
        yield "dose"


def is_total_peep(event: Event) -> bool:
    """A measurement, which beside the set PEEP would look like a change of it."""
    return event.concept == "peep" and event.name.lower().startswith("total")


@lru_cache(maxsize=10_000)
def _charted(name: str) -> tuple[str, ...]:
    return tuple(topic for topic, words in _CHARTED.items() if re.fullmatch(words, name.lower()))


def tells_of_admission(event: Event) -> bool:
    """Whether it says how or why the patient came, or with which conditions."""
    if event.kind in (Kind.DIAGNOSIS, Kind.HOME_MEDICATION):
        return event.id is not None  # entered in this stay: what came before is in the summary
    # Physiotherapists share the problem list, with entries such as "Balance, Impaired".
    is_news = event.text != "no" and not (event.text or "").endswith(", Impaired")
    is_answer = not event.concept and is_news and _ON_ARRIVAL.search(event.name)
    return event.kind in _ARRIVAL_KINDS or bool(is_answer)


def statements(event: Event) -> Iterator[tuple[str, Event]]:
    """The passages that speak of an `allergy` or a `baseline`, each as an event of that name."""
    if not event.concept:
        for topic, passage in _passages(
            f"{event.name}: {event.text}" if event.text else event.name
        ):
            yield topic, event._replace(name=passage, value=None, text=None)


@lru_cache(maxsize=10_000)
def _passages(text: str) -> tuple[tuple[str, str], ...]:
    passages = (" ".join(passage.split()) for passage in _PASSAGE_END.split(text))
    return tuple(
        (topic, passage[max(0, found.start() - 60) : found.end() + 200])
        for passage in passages
        for topic, pattern in _STATEMENTS.items()
        if (found := pattern.search(passage))
    )
