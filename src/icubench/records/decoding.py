"""A store's rows as `Event`s. Decoding each distinct value once is several times faster."""

from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from icubench.core.garbage_collection import rare_garbage_collection
from icubench.records.events import Event, Kind, Relevance

_SLICE = 1024
_KINDS, _RELEVANCES = {kind: kind for kind in Kind}, {level: level for level in Relevance}
_EVENT_FIELDS = {"available_time": "available", "numeric_value": "value", "text_value": "text"}


def as_events(rows: pa.Table, codes: pa.Table) -> list[Event]:
    """`codes` has the description, kind and relevance of each code of `rows`."""
    fields = {}
    for name in rows.drop_columns("subject_id").column_names:
        values, places = distinct(rows[name].combine_chunks())
        fields[_EVENT_FIELDS.get(name, name)] = _as_objects(values), places
        if name == "code":
            described = codes.take(pc.index_in(values, codes["code"])).to_pydict()
            fields["name"] = described["description"], places
            fields["kind"] = map(_KINDS.get, described["kind"]), places
            fields["relevance"] = map(_RELEVANCES.get, described["relevance"]), places
    columns = [_in_slices(*fields[name]) for name in Event._fields if name != "id"]
    events: list[Event] = []
    with rare_garbage_collection():
        for slices in zip(*columns, strict=True):
            events += map(tuple.__new__, repeat(Event), zip(*slices, repeat(None)))
    return events


def distinct(column: pa.Array) -> tuple[pa.Array, NDArray[np.int32]]:
    """The column's distinct values, null included, and each row's place among them."""
    if isinstance(column, pa.DictionaryArray):
        used, places = distinct(column.indices)
        return column.dictionary.take(used), places
    encoded = column.dictionary_encode(null_encoding="encode")
    return encoded.dictionary, as_numpy(encoded.indices)


def _in_slices(values: Iterable[object], places: NDArray[np.int32]) -> Iterator[list[object]]:
    """The value at each place, in lists short enough to stay in the processor's cache."""
    objects = np.fromiter(values, object)
    for start in range(0, len(places), _SLICE):
        yield objects.take(places[start : start + _SLICE]).tolist()


def _as_objects(values: pa.Array) -> Any:
    if pa.types.is_timestamp(values.type):
        return as_numpy(values).tolist()
    if values.type == pa.float32():  # through text, so that 36.6 does not become 36.59999847
        values = values.cast(pa.string()).cast(pa.float64())
    return values.to_pylist()


def as_numpy(values: pa.Array) -> NDArray[Any]:
    """Numbers or times without nulls. Arrow's `to_numpy` imports pandas, which takes 0.2 s."""
    if pa.types.is_timestamp(values.type):
        return np.from_dlpack(values.view(pa.int64())).view("datetime64[us]")
    return np.from_dlpack(values)
