"""The second pass: each shard's rows become one sorted file of events."""

import base64
import json
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from icubench.core.files import write_text
from icubench.records.ingest.sorting import sorted_events
from icubench.records.ingest.source import ENCODED_SCHEMA, Source, Tally
from icubench.records.ingest.spill import Spill
from icubench.records.store import EVENT_SCHEMA, TEXT_COLUMNS, shard_path


@dataclass(frozen=True)
class Shards:
    source: Source  # its stays have the column `shard`
    spills: Sequence[Spill]
    store: Path
    scratch: Path
    rows_at_once: int

    def finish(self, shard: int) -> tuple[Tally, list[list[str | None]]]:
        """The shard's counts of dropped rows, and its codes. A receipt marks it as written."""
        receipt = self.scratch / f"shard-{shard}.json"
        if not receipt.exists():
            tally, codes = self._write(shard)
            write_text(receipt, json.dumps([list(tally.items()), codes]))
        counts, codes = json.loads(receipt.read_text(encoding="utf-8"))
        return Tally({tuple(key): count for key, count in counts}), codes

    def _write(self, shard: int) -> tuple[Tally, list[tuple[str | None, ...]]]:
        stays = self.source.stays.filter(pc.equal(self.source.stays["shard"], shard))
        subjects = np.unique(stays["subject_id"].to_numpy())
        source = replace(self.source, stays=stays.drop_columns("shard"))
        turns = math.ceil(sum(spill.count(shard) for spill in self.spills) / self.rows_at_once)
        tally, codes = Tally(), list[tuple[str | None, ...]]()
        with shard_path(self.store, shard).open("wb") as file:
            with _parquet_writer(file) as writer:
                # A shard too large for its share of the memory is sorted a few patients at a time.
                for some in np.array_split(subjects, np.clip(turns, 1, len(subjects))):
                    only = None if len(some) == len(subjects) else pa.array(some)
                    part = sorted_events(
                        source, {s.feed.name: s.rows_of(shard, only) for s in self.spills}
                    )
                    for group in part.events:
                        writer.write_table(group)
                    tally.update(part.dropped)
                    codes += zip(*part.codes.to_pydict().values(), strict=True)
            file.flush()
            os.fsync(file.fileno())
        return tally, codes


def _parquet_writer(file: object) -> pq.ParquetWriter:
    writer = pq.ParquetWriter(
        file,
        ENCODED_SCHEMA,
        compression="zstd",
        use_dictionary=list(TEXT_COLUMNS),
        write_statistics=["subject_id", "time"],
        store_schema=False,
        write_batch_size=1 << 16,
        max_rows_per_page=1 << 16,
    )
    # Readers are given the MEDS types, not the encoded ones that are written.
    writer.add_key_value_metadata({"ARROW:schema": base64.b64encode(EVENT_SCHEMA.serialize())})
    return writer
