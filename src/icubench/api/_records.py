"""Records: `fetch`, `ingest` and `timeline`."""

import getpass
import os
import sys
from datetime import timedelta
from typing import TYPE_CHECKING, Literal

from icubench.api._arguments import StrPath, as_path, command
from icubench.core.errors import InputError
from icubench.core.garbage_collection import rare_garbage_collection
from icubench.core.result import Cell, Result, Table
from icubench.records.events import Clock

if TYPE_CHECKING:
    from icubench.core.manifest import Manifest

_PASSWORD_VARIABLE = "PHYSIONET_PASSWORD"
_HOURS_BEFORE_ENTRY = 48


@command
def fetch(
    dataset: Literal["open-demo", "mimic-iv", "eicu-demo", "eicu"],
    folder: StrPath,
    /,
    *,
    user: str | None = None,
    url: str | None = None,
) -> Result:
    """Download MIMIC-IV or eICU from PhysioNet and verify its checksums.

    Args:
        dataset: open-demo (100 patients of MIMIC-IV) or eicu-demo (2,520 stays), which need no
            account; or mimic-iv (3.1) or eicu (2.0), which need wget and a credentialed account.
        folder: Where to put it. Repeating an interrupted command resumes it.
        user: For mimic-iv and eicu, your PhysioNet user name. The password is asked for, or read
            from PHYSIONET_PASSWORD.
        url: The address of another version, or of a mirror.
    """
    from icubench.records.download import Account
    from icubench.records.fetch import RELEASES, fetch_release

    target, release = as_path(folder), RELEASES[dataset]
    if user and not release.needs_account:
        raise InputError(f"{release.title} needs no account. Leave out --user.")
    if release.needs_account and not user:
        raise InputError(f"{release.title} needs a PhysioNet account. Give its name with --user.")
    account = Account(user, _password(user)) if user else None
    files = fetch_release(release._replace(url=url or release.url), target, account)
    size = sum(file.stat().st_size for file in files)
    return Result(
        data={"dataset": dataset, "folder": str(target), "file_count": len(files), "bytes": size},
        text=(
            f"{target} holds {len(files)} verified files ({size / 1e6:,.1f} MB). "
            f"Next: icubench ingest {target} --out store"
        ),
        notes=[release.terms],
    )


def _password(user: str) -> str:
    if password := os.environ.get(_PASSWORD_VARIABLE):
        return password
    if not (sys.stdin.isatty() or "ipykernel" in sys.modules):
        raise InputError(f"There is no terminal to ask for the password. Set {_PASSWORD_VARIABLE}.")
    return getpass.getpass(f"PhysioNet password for {user}: ")


@command
def ingest(
    source: StrPath,
    /,
    *,
    out: StrPath,
    subjects: StrPath | None = None,
    patients: int | None = None,
    seed: int = 0,
    dictionary: StrPath | None = None,
    mapping: StrPath | None = None,
    memory: str = "3GB",
    threads: int | None = None,
) -> Result:
    """Read raw ICU records into a store, which both benchmarks are built from.

    Args:
        source: The folder or zip file of MIMIC-IV 2.2 or 3.1 (csv.gz, csv or Parquet, with any of
            its modules), of MIMIC-IV as a MEDS dataset, of eICU-CRD, of CLIF 2.1, or of your own
            stays and events tables.
        out: The folder for the store. Repeating an interrupted command resumes it.
        subjects: A file that lists the subject_id of each patient to keep.
        patients: Keep only this many ICU patients, drawn at random, with all their stays.
        seed: Seed for that draw.
        dictionary: Names for a MEDS dataset's item ids: the folder of MIMIC-IV or its open demo, or
            one table with itemid, label and category.
        mapping: For your own tables, the file that maps their names and units to concepts.
        memory: The memory to plan for, at least 1GB.
        threads: The most worker threads to use. By default, one for each core.
    """
    with rare_garbage_collection():  # loading libraries makes many lasting objects
        from icubench.records.ingest.pipeline import write_store
        from icubench.records.ingest.readers import open_source
        from icubench.records.ingest.resources import plan_resources
        from icubench.records.ingest.subjects import Sample, read_subjects

    resources = plan_resources(memory, threads)
    if seed and patients is None:
        raise InputError("--seed draws the sample of --patients. Give that too, or drop --seed.")
    sample = None if patients is None else Sample(patients, seed)
    listed = None if subjects is None else read_subjects(as_path(subjects))
    records = open_source(
        as_path(source),
        dictionary=None if dictionary is None else as_path(dictionary),
        mapping=None if mapping is None else as_path(mapping),
    )
    manifest = write_store(records, as_path(out), resources, listed, sample)
    return _result(manifest, str(as_path(out)))


def _result(manifest: "Manifest", store: str) -> Result:
    from icubench.records.ingest.own import split_unmapped

    details = dict(manifest.details)
    notes = details.pop("notes")
    details.pop("dataset", None)
    rows: list[list[Cell]] = []
    unmapped: dict[str, int] = {}
    for table, fates in details["rows"].items():
        fates["dropped"], names = split_unmapped(fates["dropped"])
        unmapped |= names
        reasons = "; ".join(f"{why}: {count:,}" for why, count in fates["dropped"].items())
        rows.append([table, fates["read"], fates["kept"], fates["read"] - fates["kept"], reasons])
    tables = [Table("Rows", ["table", "read", "kept", "dropped", "why"], rows)]
    if unmapped:
        tables.append(Table("Unmapped, so left out", ["name [unit]", "rows"], [*unmapped.items()]))
    return Result(
        data={"store": store, "access": manifest.access.value, **details, "unmapped": unmapped},
        text=(
            f"{store} holds {details['events']:,} events of {details['patients']:,} patients "
            f"with {details['stays']:,} ICU stays. Data access: {manifest.access.value}.\n"
            f"Next: icubench realicu build {store} --out realicu, "
            f"or icubench supmimic build {store} --out supmimic"
        ),
        tables=tables,
        notes=[*notes, *manifest.access.notices],
    )


@command
def timeline(
    store: StrPath,
    /,
    *,
    stay: str | int,
    until: float | None = None,
    clock: Clock = "available",
    routine: bool = False,
) -> Result:
    """Print what could be known about an ICU stay by some hour, from 48 hours before entry.

    Args:
        store: The folder made by `icubench ingest`.
        stay: The stay's stay_id, or its subject_id and stay_id joined by an underscore.
        until: The hour since ICU entry to stop before. By default, up to and including ICU exit.
        clock: Show an event once it could be known (available), or as it happened (charted).
        routine: Also show routine charting, such as alarm limits and care plans.
    """
    from icubench.records.render import describe, elapsed, heading
    from icubench.records.store import open_store

    if until is not None and not -_HOURS_BEFORE_ENTRY <= until < 1e6:
        raise InputError(f"--until is {until:g}. Give an hour since ICU entry, such as 12.5.")
    opened = open_store(as_path(store))
    found = opened.stay(stay)
    start = found.enter - timedelta(hours=_HOURS_BEFORE_ENTRY)
    end = (
        found.leave + timedelta.resolution
        if until is None
        else found.enter + timedelta(hours=until)
    )
    events = [
        event
        for event in opened.events(found.subject_id, routine=routine)
        if start <= event.known_at(clock) < end
    ]
    events.sort(key=lambda event: event.known_at(clock))

    lines, rows = [f"Stay {found.stay_id}, in hours:minutes since ICU entry ({clock} clock)."], []
    for event in events:
        known, happened = (elapsed(t, found.enter) for t in (event.known_at(clock), event.time))
        delay = "" if known == happened else f" (happened at {happened})"
        lines.append(f"{known:>7}  {heading(event)}: {describe(event)}{delay}")
        rows.append(
            {
                "hour": round((event.known_at(clock) - found.enter) / timedelta(hours=1), 6),
                "time": event.time.isoformat(),
                "available_time": event.available.isoformat(),
                "kind": event.kind.value,
                **{
                    key: getattr(event, key) for key in ("name", "value", "unit", "text", "concept")
                },
            }
        )
    return Result(
        data={"stay_id": found.stay_id, "clock": clock, "until": until, "events": rows},
        text="\n".join(lines),
        notes=opened.manifest.access.notices,
    )
