"""The sort engine. `sorted_events` is all that the rest of ingest knows of it.

`benchmarks/sorting.py` does the same job in a few lines of SQL, and measures the two.
"""

from icubench.records.ingest.sorting.queries import sorted_events

__all__ = ["sorted_events"]
