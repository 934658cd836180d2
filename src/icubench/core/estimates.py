"""Any benchmark's scores with their intervals, by system and as text."""

from collections.abc import Iterable, Mapping

from icubench.core.result import Table
from icubench.core.stats import Estimate, Measure, estimate

Estimates = Mapping[str, Mapping[tuple[str, str], Estimate]]
"""By system, then by (task, metric)."""


def estimates_of(measures: Mapping[str, Iterable[Measure]]) -> Estimates:
    return {
        system: {(scored.task, scored.metric): estimate(scored) for scored in own}
        for system, own in measures.items()
    }


def metric_table(estimates: Estimates) -> Table:
    """A row for each metric that some system has a value for."""
    keys = dict.fromkeys(key for own in estimates.values() for key in own)
    tasks, rows = [task for task, _ in keys], []
    for key in sorted(keys, key=lambda key: tasks.index(key[0])):
        scores = [own.get(key) for own in estimates.values()]
        if any(cells := list(map(estimate_text, scores))):
            rows.append([*key, *cells, max(score.n for score in scores if score)])
    return Table("Scores, with 95% intervals", ["task", "metric", *estimates, "n"], rows)


def estimate_text(score: Estimate | None) -> str | None:
    if score is None or score.value is None:
        return None
    interval = "" if score.low is None else f" [{score.low:.2f}, {score.high:.2f}]"
    return f"{score.value:.3f}{interval}"
