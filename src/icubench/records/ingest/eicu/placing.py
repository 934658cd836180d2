"""Giving eICU's rows what the store needs and they lack: a patient, an admission and times.

A row names only its unit stay, and counts minutes from that stay's start.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from icubench.core.tables.layout import TIME
from icubench.records.ingest.eicu.tables import STAY
from icubench.records.ingest.source import ENCODED

_MICROSECONDS_A_MINUTE = 60_000_000
_FARTHEST_MINUTES = 100 * 365 * 24 * 60  # so that a mistyped offset still gives a date
_KEYS = ("subject_id", "hadm_id", "stay_id")


class Placer:
    def __init__(self, units: pa.Table) -> None:
        """`units` has the ids of every unit stay, and its `enter`."""
        self._units = units.select([*_KEYS, "enter"]).sort_by("stay_id").combine_chunks()
        self._stay_ids = self._units["stay_id"].to_numpy()

    def placed(self, rows: pa.Table) -> pa.Table:
        """The rows with their ids, and a column `<x>time` in place of each `<x>offset`.

        A row of an unknown stay has no patient.
        """
        stay_ids = rows[STAY].fill_null(self._stay_ids[0] - 1).to_numpy()
        places = np.searchsorted(self._stay_ids, stay_ids).clip(max=len(self._stay_ids) - 1)
        units = self._units.take(pa.array(places, mask=self._stay_ids[places] != stay_ids))
        columns = {name: units[name] for name in _KEYS}
        for name in rows.drop_columns(STAY).column_names:
            if name.endswith("offset"):
                columns[name.replace("offset", "time")] = _after(units["enter"], rows[name])
            else:
                columns[name] = rows[name]
        return pa.table(columns)


def _after(start: pa.ChunkedArray, minutes: pa.ChunkedArray) -> pa.ChunkedArray:
    bounded = pc.min_element_wise(pc.abs(minutes), _FARTHEST_MINUTES, skip_nulls=False)
    passed = pc.multiply(pc.multiply(bounded, pc.sign(minutes)), _MICROSECONDS_A_MINUTE)
    return pc.add(start.cast(pa.int64()), passed.cast(pa.int64(), safe=False)).cast(TIME)


def one_value_a_row(rows: pa.Table) -> pa.Table:
    """A monitor's placed rows, with `item` and `value` in place of a column for each item."""
    occasion = [*_KEYS, "observationtime"]
    measured = rows.drop_columns(occasion)
    values = np.column_stack([column.to_numpy() for column in measured.columns])
    filled_rows, filled_columns = np.nonzero(~np.isnan(values))
    items = pa.DictionaryArray.from_arrays(filled_columns.astype(np.int32), measured.column_names)
    return (
        rows.select(occasion)
        .take(filled_rows)
        .append_column(pa.field("item", ENCODED), [items])
        .append_column("value", [values[filled_rows, filled_columns]])
    )
