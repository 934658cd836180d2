"""Parts that the queries of several readers share."""

import pyarrow as pa

from icubench.records.concepts import concepts
from icubench.records.ingest.source import read_sql


def concept_lookup() -> pa.Table:
    """Each concept's group, label, unit and bounds, for values that come without an item id."""
    return pa.Table.from_pylist(
        [
            {
                "concept": concept.name,
                "concept_group": concept.group,
                "label": concept.label,
                "concept_unit": concept.unit,
                "low": concept.bounds and float(concept.bounds[0]),
                "high": concept.bounds and float(concept.bounds[1]),
            }
            for concept in concepts().values()
        ]
    )


def query_over(query: str, **tables: str) -> str:
    """`query`, with each of `tables` defined by a query of its own."""
    definitions = ", ".join(f"{name} AS ({sql}\n)" for name, sql in tables.items())
    return f"WITH {definitions} SELECT * FROM ({query}\n)"


def with_partial_fluids(query: str) -> str:
    """The query of a source's admissions, with the event `PARTIAL_FLUIDS` for each."""
    return f"FROM ({query}\n) UNION ALL BY NAME FROM ({read_sql(__package__, 'partial_fluids')}\n)"
