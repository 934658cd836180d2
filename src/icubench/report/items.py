"""Each item's counts, from which a reader can work out every score again."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from icubench.core.stats import (
    LessFloor,
    Measure,
    mean_of_ratios,
    pooled_ratio,
    ratio,
    weighted_mean_of_ratios,
)
from icubench.report.columns import Anyone

_NAMES = ["system", "task", "metric", "item", "cluster"]
_COUNTS = ["numerator", "denominator", "floor_numerator", "floor_denominator"]


def item_tables(
    entrants: Sequence[Anyone], more_skill: Mapping[str, Sequence[Measure]] | None = None
) -> dict[str, pa.Table]:
    """`items` and `skill`, for the measures that are ratios. `more_skill` is by entrant."""
    scores = [(e.name, measure) for e in entrants for measure in (*e.measures, *e.extra)]
    skills = [
        (e.name, measure)
        for e in entrants
        for measure in (*e.scores.skill.get(e.system, ()), *(more_skill or {}).get(e.name, ()))
    ]
    tables = {"items": _ratios(scores), "skill": _ratios(skills)}
    return {name: pa.concat_tables(found) for name, found in tables.items() if found}


def _ratios(measures: Iterable[tuple[str, Measure]]) -> list[pa.Table]:
    def is_ratio(measure: Measure) -> bool:
        formula = measure.formula
        share = formula.formula if isinstance(formula, LessFloor) else formula
        return share in (pooled_ratio, mean_of_ratios)

    plain = ((name, _unweighted(measure)) for name, measure in measures if measure.items)
    return [_table(name, measure) for name, measure in plain if is_ratio(measure)]


def _unweighted(skill: Measure) -> Measure:
    """The same value as a plain mean of ratios, with the items' weights in their numerators."""
    if skill.formula != LessFloor(weighted_mean_of_ratios):
        return skill
    real, counted, whole, swapped, *_ = skill.counts.T
    unit = skill.units.places_in(skill.units.distinct)
    usual = np.mean(np.bincount(unit, counted) / np.bincount(unit, whole))
    counts = np.column_stack([real / usual, whole, swapped / usual, whole])
    return replace(skill, formula=LessFloor(mean_of_ratios), counts=counts)


def _table(system: str, measure: Measure) -> pa.Table:
    counts = _COUNTS[: measure.counts.shape[1]]
    same = [pa.repeat(text, len(measure.items)) for text in (system, measure.task, measure.metric)]
    columns = [*same, [*measure.items], [*measure.units], *measure.counts.T]
    table = pa.table(columns, names=[*_NAMES, *counts])
    if not isinstance(measure.formula, LessFloor):
        values = ratio(measure.counts[:, 0], measure.counts[:, 1])
        return table.append_column("value", pa.array(values, from_pandas=True))
    # An item may have a row for each patient who lent it an answer.
    summed = table.group_by(_NAMES, use_threads=False).aggregate([(n, "sum") for n in counts])
    rounded = [pc.round(summed[f"{name}_sum"], 12) for name in counts]
    return pa.table([*summed.select(_NAMES).columns, *rounded], names=[*_NAMES, *counts])
