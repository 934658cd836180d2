"""Any benchmark's scores with their intervals, by system and as text."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

from icubench.core.result import Table
from icubench.core.stats import Estimate, Measure, estimate

Estimates = Mapping[str, Mapping[tuple[str, str], Estimate]]
"""By system, then by (task, metric)."""


def estimates_of(measures: Mapping[str, Iterable[Measure]]) -> Estimates:
    return {
        system: {(scored.task, scored.metric): estimate(scored) for scored in of_system}
        for system, of_system in measures.items()
    }


def score_records(estimates: Estimates) -> list[dict[str, Any]]:
    """The `scores` of `--json`."""
    return [
        {"system": system, "task": task, "metric": metric, **asdict(estimate)}
        for system, by_metric in estimates.items()
        for (task, metric), estimate in by_metric.items()
    ]


def ceiling_records(measures: Iterable[Measure]) -> list[dict[str, Any]]:
    """Rows as in `score_records`, without a system."""
    return [{"task": m.task, "metric": m.metric, **asdict(estimate(m))} for m in measures]


def skill_table(
    skill: Estimates,
    scores: Estimates,
    ceiling: Iterable[Measure],
    titles: Mapping[tuple[str, str], str],
) -> Table:
    """A row for each system on each of the measures in `titles` that has a score."""
    best = {(measure.task, measure.metric): value_text(estimate(measure)) for measure in ceiling}
    rows = [
        [title, system, estimate_text(found[key]), value_text(scores[system][key]), best.get(key)]
        for key, title in titles.items()
        for system, found in skill.items()
        if key in found and scores[system][key].value is not None
    ]
    columns = ["Measure", "System", "Skill", "Score", *(["Ceiling"] if best else [])]
    title = "Skill: the score less that of the same answers, given to other patients"
    return Table(title, columns, [row[: len(columns)] for row in rows])


def metric_table(estimates: Estimates) -> Table:
    """A row for each metric that some system has a value for."""
    keys = dict.fromkeys(key for by_metric in estimates.values() for key in by_metric)
    tasks, rows = [task for task, _ in keys], []
    for key in sorted(keys, key=lambda key: tasks.index(key[0])):
        scores = [by_metric.get(key) for by_metric in estimates.values()]
        if any(cells := list(map(estimate_text, scores))):
            rows.append([*key, *cells, max(score.n for score in scores if score)])
    return Table("Scores, with 95% intervals", ["task", "metric", *estimates, "n"], rows)


def estimate_text(score: Estimate | None) -> str | None:
    """Such as `0.625 [0.51, 0.74]`; None for a score that is undefined."""
    if score is None or score.value is None:
        return None
    return f"{value_text(score)} {interval_text(score)}".strip()


def value_text(score: Estimate) -> str:
    return "" if score.value is None else f"{score.value:z.3f}"


def interval_text(score: Estimate) -> str:
    return "" if score.low is None else f"[{score.low:z.2f}, {score.high:z.2f}]"
