"""The features as a Parquet file that says how it was made."""

import errno
import json
from collections import Counter
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from icubench.core.errors import InputError, StoppedError
from icubench.core.files import replacing
from icubench.core.manifest import FORMAT_VERSION
from icubench.records.first_day.conventions import Conventions
from icubench.records.first_day.extract import first_day_batches, schema
from icubench.records.first_day.features import catalogue
from icubench.records.store import Store

_METADATA_KEY = b"icubench.first_day"  # it holds what a folder's manifest would


@dataclass(frozen=True)
class GroupCoverage:
    group: str
    features: int
    filled: float  # the share of its cells that hold a value


def write_features(store: Store, conventions: Conventions, out: Path) -> list[GroupCoverage]:
    """Write every stay. Only an earlier features file is ever replaced."""
    _check_target(store, out)
    access = store.manifest.access
    origin = {
        "format_version": FORMAT_VERSION,
        "icubench_version": version("icubench"),
        "access": access,
        "input_fingerprint": store.manifest.fingerprint,
        "settings": asdict(conventions),
        "notes": [*access.notices, *conventions.warnings],
    }
    columns = schema().with_metadata({_METADATA_KEY: json.dumps(origin)})
    filled: Counter[str] = Counter()
    try:
        with replacing(out) as scratch, pq.ParquetWriter(scratch, columns) as writer:
            for batch in first_day_batches(store, conventions):
                writer.write_batch(batch)
                for feature in catalogue():
                    filled[feature.group] += len(batch) - batch[feature.name].null_count
    except OSError as error:
        kind = StoppedError if error.errno == errno.ENOSPC else InputError
        raise kind(f"Cannot write {out}: {error.strerror}. Give another --out.") from error
    sizes = Counter(feature.group for feature in catalogue())
    return [
        GroupCoverage(group, size, round(filled[group] / (size * len(store.stays) or 1), 3))
        for group, size in sizes.items()
    ]


def _check_target(store: Store, out: Path) -> None:
    if out.suffix.lower() != ".parquet" or out.is_dir():
        raise InputError(f"--out is {out}. Give the name of a file that ends in .parquet.")
    if out.resolve().is_relative_to((store.folder / "data").resolve()):
        raise InputError(f"{out} would be read as part of the store. Give another --out.")
    if not out.exists():
        return
    if (found := _format_version(out)) is None:
        raise InputError(f"{out} exists and holds something else. Give another --out.")
    if found > FORMAT_VERSION:
        raise InputError(
            f"{out} has format version {found}, and this icubench writes {FORMAT_VERSION}. "
            "Upgrade icubench, or give another --out."
        )


def _format_version(path: Path) -> int | None:
    """None unless the file holds features."""
    try:
        return int(json.loads(pq.read_schema(path).metadata[_METADATA_KEY])["format_version"])
    except (pa.ArrowException, OSError, KeyError, TypeError, ValueError):
        return None
