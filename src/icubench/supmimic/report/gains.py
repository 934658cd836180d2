"""What a larger model of the same family gains (the bars of the paper's Figure 7)."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from icubench.core.stats import Floats, Measure, estimate, measure, ratio
from icubench.report import charts
from icubench.report.blocks import Chart, Grid, Row, Score
from icubench.report.charts import Labels, Series
from icubench.report.entrants import Entrant
from icubench.supmimic.dataset import TASKS
from icubench.supmimic.scoring import Scores

_SIZE_IN_NAME = re.compile(r"(?<![\d.])\d+(\.\d+)?b(?![a-z])")  # the 7b of qwen2.5-7b
_TITLE = "Relative gain in accuracy with size"
_CAPTION = (
    "From a family's smallest model to its largest, on the items that both were asked. A family's "
    "names differ only in the size."
)


def relative_gains(entrants: Sequence[Entrant[Scores]]) -> list[Chart | Grid | None]:
    series: list[Series] = []
    rows: list[Row] = []
    for look, (small, large) in enumerate(_extremes(entrants)):
        gains = [estimate(_gain(small, large, task)) for task in TASKS]
        series.append(Series(f"{small.name} → {large.name}", look, range(len(TASKS)), gains))
        rows.append([small.name, large.name, *map(Score, gains)])
    return [
        charts.bars(Labels(_TITLE, "", "Relative gain (%)", _CAPTION), TASKS, series),
        Grid(_TITLE, ["From", "To", *(f"{task} (%)" for task in TASKS)], rows, _CAPTION),
    ]


def _extremes(
    entrants: Sequence[Entrant[Scores]],
) -> Iterator[tuple[Entrant[Scores], Entrant[Scores]]]:
    """Across families, size would be mixed up with design and training."""
    families: dict[str, dict[float, Entrant[Scores]]] = defaultdict(dict)
    for entrant in entrants:
        if entrant.model and (size := entrant.run.model_size):
            families[_SIZE_IN_NAME.sub("", entrant.model.lower())].setdefault(size, entrant)
    return ((sizes[min(sizes)], sizes[max(sizes)]) for sizes in families.values() if len(sizes) > 1)


def _gain(small: Entrant[Scores], large: Entrant[Scores], task: str) -> Measure:
    before, after = (entrant.measure((task, "accuracy")) for entrant in (small, large))
    later = dict(zip(after.items, after.counts, strict=True))
    rows = (
        (item, diagnosis, [*counts, *later[item]])
        for item, diagnosis, counts in zip(
            before.items, before.clusters, before.counts, strict=True
        )
        if item in later
    )
    return measure(task, "relative_gain", _percent_gain, rows, bounds=None)


def _percent_gain(totals: Floats, weights: Floats) -> Floats:
    pooled = weights @ totals
    before, after = ratio(pooled[:, 0::2], pooled[:, 1::2]).T
    return 100 * ratio(after - before, before)
