"""Reading what only labellers and reports may know of a stay."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta

import pyarrow as pa

from icubench.realicu.dataset.folder import BenchmarkStay, RealIcuDataset, reveals_outcome
from icubench.realicu.dataset.layout import (
    EVENTS,
    LATER_EVENTS,
    OUTCOMES,
    STAYS,
    read_events,
    read_rows,
)
from icubench.realicu.windows import Hindsight
from icubench.records.events import Event, Kind

_SUMMARY_WITHIN = timedelta(days=7)  # of leaving the ICU: the authors' rule for their dataset


@dataclass(frozen=True)
class StayOutcome:
    """None where the benchmark does not say."""

    died: bool | None  # in the ICU
    disease_group: str | None


def read_outcomes(benchmark: RealIcuDataset) -> Mapping[str, StayOutcome]:
    """Every stay's outcome and disease group by name, without reading its course."""
    if benchmark.manifest is None:
        return _authors_outcomes(benchmark)
    rows = read_rows(benchmark.file(OUTCOMES), {"stay_id": pa.string()})
    return {row["stay_id"]: StayOutcome(row["died"], row["disease_group"]) for row in rows}


def read_hindsight(benchmark: RealIcuDataset, name: BenchmarkStay | str | int) -> Hindsight:
    stay = benchmark.stay(name)
    if benchmark.manifest is None:
        later = [
            event._replace(id=None)
            for event in read_events(benchmark.folder / EVENTS, stay.name)
            if stay.enter <= event.available <= stay.leave + _SUMMARY_WITHIN
            and (event.available >= stay.end or reveals_outcome(event))
        ]
    else:
        later = read_events(benchmark.file(LATER_EVENTS), stay.name)
    outcome = read_outcomes(benchmark)[stay.name]
    return Hindsight(
        course=benchmark.course(stay),
        died=outcome.died,
        hours=(stay.leave - stay.enter) / timedelta(hours=1),
        disease_group=outcome.disease_group,
        discharge_summary=discharge_summary(later),
        later_events=tuple(later),
    )


def discharge_summary(later_events: Iterable[Event]) -> str | None:
    return next((e.text for e in later_events if e.kind is Kind.DISCHARGE_SUMMARY), None)


def _authors_outcomes(benchmark: RealIcuDataset) -> Mapping[str, StayOutcome]:
    """From the `survived` column if there is one, else from the events that end each stay."""
    survived = {
        row["stay_id"]: row.get("survived")
        for row in read_rows(benchmark.folder / STAYS, {"stay_id": pa.string()})
    }
    endings = read_rows(
        benchmark.folder / EVENTS,
        {"code": pa.string(), "time": pa.timestamp("us")},
        where=("code", ["META_DEATH", "LEAVE_ICU"]),
    )
    outcomes = {}
    for stay in benchmark.stays:
        codes = {
            row["code"]
            for row in endings
            if row["stay_id"] == stay.name and stay.enter <= row["time"] <= stay.leave
        }
        died = "META_DEATH" in codes if codes else None
        stated = survived[stay.name]
        outcomes[stay.name] = StayOutcome(died if stated is None else not stated, None)
    return outcomes
