"""Fingerprints of what a benchmark and its labels say, whatever files they were made from.

A manifest's fingerprint follows the bytes of the source, so it changes when they are packed anew.
"""

import hashlib

import pyarrow as pa
import pyarrow.parquet as pq

from icubench.core.files import digest
from icubench.core.integrity import reading_parquet
from icubench.realicu.dataset.folder import RealIcuDataset
from icubench.realicu.dataset.label_sets import LabelSet
from icubench.realicu.dataset.layout import EVENTS

# The authors' dataset has only the first six.
_SHOWN = (
    *("stay_id", "time", "code", "code_specifics", "numeric_value", "text_value"),
    *("charted_time", "kind", "name", "unit", "concept", "relevance"),
)


def content_fingerprint(benchmark: RealIcuDataset) -> str:
    """Of the stays, and of every event that a system may see. Numbers count to five digits."""
    stays = [
        (stay.name, str(stay.enter), str(stay.end), _rounded(stay.age)) for stay in benchmark.stays
    ]
    path = benchmark.file(EVENTS)
    with reading_parquet(path), pq.ParquetFile(path) as file:
        hashes = {name: hashlib.sha256() for name in _SHOWN if name in file.schema_arrow.names}
        for batch in file.iter_batches(columns=list(hashes)):
            for name, running in hashes.items():
                running.update("".join(f"{cell}\0" for cell in _cells(batch[name])).encode())
    return digest([stays, {name: running.hexdigest() for name, running in hashes.items()}])


def label_fingerprint(labels: LabelSet) -> str:
    """Of what is scored: neither the set's name nor the reasons for a label."""
    return digest(
        [
            (
                span.name,
                label.status,
                label.problems and [problem.name for problem in label.problems],
                label.actions and [(action.name, action.grade) for action in label.actions],
                label.red_flags and [flag.name for flag in label.red_flags],
            )
            for span, label in sorted(labels.windows.items())
        ]
    )


def _cells(column: pa.Array) -> list[object]:
    if pa.types.is_floating(column.type):
        return list(map(_rounded, column.to_pylist()))
    is_time = pa.types.is_timestamp(column.type)
    return list((column.cast(pa.int64()) if is_time else column).to_pylist())


def _rounded(number: float | None) -> str | None:
    """The last digits of a converted value depend on the processor, and on how it was saved."""
    return None if number is None else f"{number:z.5g}"
