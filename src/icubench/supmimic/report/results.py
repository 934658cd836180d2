"""How the systems did on SUP-MIMIC: the paper's Tables 1 and 2, and its figures."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from icubench.core.result import Cell
from icubench.core.stats import Estimate
from icubench.report import charts
from icubench.report.blocks import Grid, Section, section
from icubench.report.charts import Labels, Point, Series, exact
from icubench.report.columns import score_grid
from icubench.report.entrants import Entrant, Scored
from icubench.report.sharing import Sharing
from icubench.supmimic.dataset import TASKS
from icubench.supmimic.report.columns import (
    ACCURACIES,
    AUC_BY_TASK,
    CONFIDENCE,
    DEGRADATIONS,
    FROM_ACCURACY,
    HEADLINES,
    HEALTHY,
    SICK,
    SRS,
)
from icubench.supmimic.report.gains import relative_gains
from icubench.supmimic.scoring import OVERALL, Scores
from icubench.supmimic.sweep import SweepRow, sweep_rows, sweep_table
from icubench.supmimic.systems import TRIVIAL

Entrants = Sequence[Entrant[Scores]]

TASKS_IN_WORDS = (
    "BA asks about single patients. DDT pairs look alike and differ in the diagnosis; DCT pairs "
    "look unlike and share it."
)


def top_features(scored: Scored[Scores]) -> int:
    return max(len(about.features) for about in scored.scores.benchmark.diagnoses.values())


def main_table(entrants: Entrants) -> list[Section]:
    recalls = charts.points(
        Labels(
            "Sick against healthy recall", "Healthy recall", "Sick recall", "Top right is best."
        ),
        [
            Point(e.name, _look(e, entrants), e.estimate(HEALTHY.key), e.estimate(SICK.key))
            for e in entrants
            if e.system not in TRIVIAL
        ],
        xlim=(0, 1),
        ylim=(0, 1),
    )
    degradation = charts.dots(
        Labels("Degradation", "Accuracy lost from BA", "", "Right of zero, pairs are harder."),
        TASKS[1:],
        [
            Series(e.name, _look(e, entrants), (0, 1), [e.estimate(c.key) for c in DEGRADATIONS])
            for e in rivals_among(entrants)
        ],
    )
    basic, *paired = ACCURACIES
    against_basic = [
        charts.points(
            Labels(f"{column.title} against BA accuracy", basic.title, column.title),
            [
                Point(e.name, _look(e, entrants), e.estimate(basic.key), e.estimate(column.key))
                for e in rivals_among(entrants)
            ],
        )
        for column in paired
        if len(rivals_among(entrants)) > 1
    ]
    caption = "The paper's Table 1 prints the two scores from accuracies, not from its equations."
    return section(
        "Scores by task",
        TASKS_IN_WORDS,
        recalls,
        degradation,
        *against_basic,
        score_grid("Accuracy", entrants, [*ACCURACIES, *DEGRADATIONS, *FROM_ACCURACY], caption),
    )


def thresholds(entrants: Entrants) -> list[Section]:
    roc, precision, missed, fitted = [], [], [], []
    for entrant in rivals_among(entrants):
        curves = entrant.scores.analyses[entrant.system].curves.get(OVERALL)
        if curves and entrant.measure(SICK.key).items:  # a curve would give hidden recalls away
            named = entrant.name, _look(entrant, entrants)
            fitted.append((entrant.name, curves.equal_error_threshold))
            sick, healthy = curves.sick_recall, curves.healthy_recall
            roc.append(Series(*named, list(1 - healthy), list(map(exact, sick))))
            precision.append(Series(*named, list(sick), list(map(exact, curves.precision))))
            missed.append(Series(*named, list(curves.thresholds), list(map(exact, 1 - sick))))
    square: dict[str, Any] = {"xlim": (0, 1), "ylim": (0, 1.02)}
    threshold = Labels("Missed diagnoses", "Probability from which to say yes", "Share of the sick")
    return section(
        "Probabilities and thresholds",
        "What the stated probabilities are worth, and what moving the threshold does.",
        charts.lines(Labels("ROC", "1 − healthy recall", "Sick recall"), roc, **square),
        charts.lines(
            Labels("Precision and recall", "Sick recall", "Precision"), precision, **square
        ),
        charts.lines(threshold, missed, **square),
        score_grid(
            "Threshold effects",
            rivals_among(entrants),
            CONFIDENCE,
            "Each diagnosis is judged at the equal-error threshold fitted on the others.",
        ),
        score_grid(
            "ROC AUC by task", rivals_among(entrants), AUC_BY_TASK, "DCT has only one class."
        ),
        Grid("Equal-error threshold", ["System", "Probability"], fitted, "Fitted on all items."),
    )


def scaling(entrants: Entrants) -> list[Section]:
    models = [entrant for entrant in entrants if entrant.model]
    sized = [entrant for entrant in models if entrant.run.model_size]
    by_size = [
        charts.points(
            Labels(f"{column.title} against model size", "Parameters (billions)", column.title),
            [
                Point(e.name, _look(e, entrants), exact(e.run.model_size), e.estimate(column.key))
                for e in sized
            ],
            xscale="log",
        )
        for column in (SRS, *ACCURACIES)
        if len(sized) > 1
    ]
    columns = [*HEADLINES, *DEGRADATIONS]
    groups: dict[str, list[Entrant[Scores]]] = defaultdict(list)
    for entrant in models:
        if entrant.run.model_group:
            groups[entrant.run.model_group].append(entrant)
    rows = [
        [name, len(members), *(_mean([e.estimate(c.key) for e in members]) for c in columns)]
        for name, members in groups.items()
    ]
    header = ["Group", "Models", *(column.title for column in columns)]
    return section(
        "Size and training",
        "Sizes and groups are those of the experiment file.",
        *by_size,
        *relative_gains(entrants),
        Grid("Mean score by group of models", header, rows),
    )


def _mean(estimates: Sequence[Estimate]) -> float | None:
    values = [estimate.value for estimate in estimates if estimate.value is not None]
    return fmean(values) if values else None


def failure_modes(entrants: Entrants, sharing: Sharing) -> list[Section]:
    judged = {e: e.scores.attributions for e in entrants if e.model and e.scores.attributions}
    errors = {
        e: [(found.mode(r.prediction), str(r.item.stay_id)) for r in wrong]
        for e, found in judged.items()
        if (wrong := [r for r in e.scores.results[e.system] if not r.correct])
    }
    pooled = Counter(mode for found in errors.values() for mode, _ in found)
    modes = [mode for mode, _ in pooled.most_common()]
    tallies = {e: sharing.counts(found) for e, found in errors.items()}
    counts = {e: [tally.get(mode, 0) for mode in modes] for e, tally in tallies.items()}
    names = [mode.replace("_", " ") for mode in modes]
    places = range(len(modes))
    series = [
        Series(e.name, _look(e, entrants), places, [exact(n and n / len(errors[e])) for n in row])
        for e, row in counts.items()
    ]
    rows: list[list[Cell]] = [[e.name, *row] for e, row in counts.items()]
    if len(rows) > 1 and not any(None in row for row in rows):  # sums would give those away
        rows.append(["All models", *(pooled[mode] for mode in modes)])
    return section(
        "Failure modes",
        f"Model-labelled by {', '.join(sorted({found.judge for found in judged.values()}))}.",
        charts.dots(Labels("Errors by failure mode", "Share of errors", ""), names, series),
        Grid("Errors by failure mode", ["System", *map(str.capitalize, names)], rows),
    )


def sweep(runs: Sequence[Scored[Scores]]) -> list[Section]:
    if len(set(map(top_features, runs))) < 2:
        return []
    by_system: dict[str, dict[int, SweepRow]] = defaultdict(dict)
    for scored in sorted(runs, key=top_features):
        for row in sweep_rows(scored.scores):
            name = (scored.run.model if row.system == "model" else None) or row.system
            if row.system not in TRIVIAL:
                by_system[name][row.top_features] = row._replace(system=name)
    rows = [row for by_k in by_system.values() for row in by_k.values()]
    series = [
        Series(
            name,
            look,
            list(by_k),
            [Estimate(r.accuracy, r.low, r.high, 0, 0) for r in by_k.values()],
        )
        for look, (name, by_k) in enumerate(by_system.items())
    ]
    chart = charts.lines(Labels("Accuracy by K", "Features used for mining, K", "Accuracy"), series)
    lead = "Each K has its own pairs, so scores are compared within one K only."
    return section("The sweep over K", lead, chart, Grid.of(sweep_table(rows)))


def rivals_among(entrants: Entrants) -> list[Entrant[Scores]]:
    return [entrant for entrant in entrants if entrant.system not in TRIVIAL]


def _look(entrant: Entrant[Scores], entrants: Entrants) -> int:
    return rivals_among(entrants).index(entrant)
