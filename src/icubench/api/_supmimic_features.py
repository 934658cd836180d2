"""`icubench supmimic features`."""

from dataclasses import asdict, astuple

from icubench.api._arguments import StrPath, as_path, command
from icubench.core.result import Result, Table
from icubench.records.events import Clock


@command
def supmimic_features(
    store: StrPath,
    /,
    *,
    out: StrPath,
    clock: Clock = "available",
    admission_codes: bool = False,
    look_back_hours: float = 6.0,
) -> Result:
    """Write the first-day features of every ICU stay to a Parquet file.

    Args:
        store: A store made by `icubench ingest`.
        out: The Parquet file to write.
        clock: available counts a result once it was reported; charted, once it was drawn.
        admission_codes: Take comorbidities from this admission's ICD codes, as mimic-code does,
            instead of from earlier admissions. Those codes are assigned after discharge.
        look_back_hours: How long before ICU entry the first day's summaries begin.
    """
    from icubench.records.first_day import Conventions
    from icubench.records.first_day.file import write_features
    from icubench.records.store import open_store

    opened, target = open_store(as_path(store)), as_path(out)
    conventions = Conventions(clock, admission_codes, look_back_hours)
    groups = write_features(opened, conventions, target)
    stays, features = len(opened.stays), sum(group.features for group in groups)
    return Result(
        data={
            "features_file": str(target),
            "stays": stays,
            "features": features,
            "settings": asdict(conventions),
            "groups": [asdict(group) for group in groups],
        },
        text=f"Wrote {features} features of {stays:,} stays to {target}.",
        tables=[Table("Features", ["group", "features", "share filled"], [*map(astuple, groups)])],
        notes=[*opened.manifest.access.notices, *conventions.warnings],
    )
