"""Reading what only labellers and reports may know of a stay."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

import pyarrow as pa

from icubench.realicu.dataset.folder import BenchmarkStay, RealIcuDataset, reveals_outcome
from icubench.realicu.dataset.layout import EVENTS, LATER_EVENTS, OUTCOMES, STAYS, read_events
from icubench.realicu.dataset.parquet_rows import read_rows, row_of_stay
from icubench.realicu.windows import Hindsight
from icubench.records.events import Event, Kind

_STAY_ID = {"stay_id": pa.string()}
_AUTHORS_ENDINGS = ["META_DEATH", "LEAVE_ICU"]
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
    rows = read_rows(benchmark.file(OUTCOMES), _STAY_ID)
    return {row["stay_id"]: StayOutcome(row["died"], row["disease_group"]) for row in rows}


def read_hindsight(benchmark: RealIcuDataset, name: BenchmarkStay | str | int) -> Hindsight:
    stay = benchmark.stay(name)
    if benchmark.manifest is None:
        events = read_events(benchmark.folder / EVENTS, stay.name)
        later = [
            event._replace(id=None)
            for event in events
            if stay.enter <= event.available <= stay.leave + _SUMMARY_WITHIN
            and (event.available >= stay.end or reveals_outcome(event))
        ]
        row = row_of_stay(benchmark.folder / STAYS, stay.name)
        endings = [(event.code, event.time) for event in events if event.code in _AUTHORS_ENDINGS]
        outcome = _authors_outcome(stay, row.get("survived"), endings)
    else:
        later = read_events(benchmark.file(LATER_EVENTS), stay.name)
        row = row_of_stay(benchmark.file(OUTCOMES), stay.name)
        outcome = StayOutcome(row["died"], row["disease_group"])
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
    rows = read_rows(benchmark.folder / STAYS, _STAY_ID)
    survived = {row["stay_id"]: row.get("survived") for row in rows}
    endings = defaultdict(list)
    columns = {**_STAY_ID, "code": pa.string(), "time": pa.timestamp("us")}
    for row in read_rows(benchmark.folder / EVENTS, columns, where=("code", _AUTHORS_ENDINGS)):
        endings[row["stay_id"]].append((row["code"], row["time"]))
    return {
        stay.name: _authors_outcome(stay, survived[stay.name], endings[stay.name])
        for stay in benchmark.stays
    }


def _authors_outcome(
    stay: BenchmarkStay, survived: bool | None, endings: Iterable[tuple[str, datetime]]
) -> StayOutcome:
    """From the `survived` column if there is one, else from the events that end the stay."""
    if survived is not None:
        return StayOutcome(not survived, None)
    codes = {code for code, time in endings if stay.enter <= time <= stay.leave}
    return StayOutcome("META_DEATH" in codes if codes else None, None)
