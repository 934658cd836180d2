"""What RealICU's scores rest on: the cohort, its labels and the matcher (Figures 6 to 10)."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import timedelta
from math import ceil
from statistics import fmean, quantiles
from typing import Any

import pyarrow.parquet as pq

from icubench.core.errors import InputError
from icubench.core.result import Cell
from icubench.realicu.answers import WindowLabel
from icubench.realicu.dataset.folder import RealIcuDataset
from icubench.realicu.dataset.hindsight import read_outcomes
from icubench.realicu.dataset.layout import EVENTS
from icubench.realicu.labelling.trajectories import StatusPoint, status_by_outcome
from icubench.realicu.matching.calibration import LabelledPair, calibrate, shipped_pairs
from icubench.realicu.names import patient_of
from icubench.realicu.scoring import Scores
from icubench.realicu.scoring.breakdowns import stated_sexes
from icubench.realicu.scoring.protocols import recommended_actions
from icubench.realicu.scoring.results import WindowResult
from icubench.realicu.windows import WINDOW
from icubench.report import charts
from icubench.report.blocks import Chart, Grid, Section, section
from icubench.report.charts import Labels, Series, exact
from icubench.report.entrants import Scored
from icubench.report.sharing import SUPPRESSED, Sharing

_COMMONEST = 5
_OUTCOMES = {True: "Died in the ICU", False: "Survived the ICU", None: "Outcome not stated"}


def cohort(scores: Scores, scored: Iterable[WindowResult], sharing: Sharing) -> list[Section]:
    benchmark, names = scores.benchmark, {window.span.stay for window in scored}
    outcomes = {name: found for name, found in read_outcomes(benchmark).items() if name in names}
    stays = [stay for stay in benchmark.stays if stay.name in names]
    stated, busy = stated_sexes(benchmark), _events_per_window(benchmark)
    hours = {stay.name: (stay.leave - stay.enter) / timedelta(hours=1) for stay in stays}
    ages = {stay.name: min(stay.age, 90) for stay in stays if stay.age is not None}

    def counts(kind_of: Callable[[str], str]) -> dict[str, int | None]:
        return sharing.counts((kind_of(stay), patient_of(stay)) for stay in hours)

    sexes = counts(lambda stay: stated.get(stay, "Sex not stated"))
    ended = counts(lambda stay: _OUTCOMES[outcomes[stay].died])
    groups = counts(lambda stay: outcomes[stay].disease_group or "Unknown")
    age = None if _is_small(ages, sharing) else _quartiles(ages.values())
    rows: list[Sequence[Cell]] = [
        ("Stays", len(stays)),
        ("Age, years: median (quartiles)", age),
        ("ICU stay, hours: median (quartiles)", _quartiles(hours.values())),
        *((name, count or SUPPRESSED) for name, count in (sexes | ended).items()),
    ]
    by_outcome = [
        (name, count, _quartiles(hours[s] for s in stays), _quartiles((busy[s] for s in stays), 1))
        for name, count in ended.items()
        if count
        for stays in [[stay for stay in hours if _OUTCOMES[outcomes[stay].died] == name]]
    ]
    by_disease = [
        (name, count) for name, count in groups.items() if count and [*groups] != ["Unknown"]
    ]
    return section(
        "Cohort",
        f"The {len(stays):,} stays that were scored, of {len(benchmark.stays):,} in the benchmark.",
        Grid("Cohort", ["Feature", "Value"], rows),
        Grid(
            "Stays by outcome",
            ["Outcome", "Stays", "Hours in the ICU", "Events per window"],
            by_outcome,
            "Medians over whole stays, with quartiles.",
        ),
        Grid("Disease groups", ["Group", "Stays"], by_disease),
    )


def _is_small(stays: Iterable[str], sharing: Sharing) -> bool:
    return sharing.is_small(list(map(patient_of, stays)))


def _events_per_window(benchmark: RealIcuDataset) -> dict[str, float]:
    """By stay, from one column: reading every course would double a large report's time."""
    table = pq.read_table(benchmark.file(EVENTS), columns=["stay_id", "icu_event_index"])
    numbered = table.group_by("stay_id").aggregate([("icu_event_index", "count")]).to_pylist()
    counts = {row["stay_id"]: row["icu_event_index_count"] for row in numbered}
    return {
        stay.name: counts.get(stay.name, 0) / max(1, ceil((stay.end - stay.enter) / WINDOW))
        for stay in benchmark.stays
    }


def _quartiles(values: Iterable[float], decimals: int = 0) -> str | None:
    if len(listed := list(values)) < 2:
        return None
    low, middle, high = (f"{q:.{decimals}f}" for q in quantiles(listed, method="inclusive"))
    return f"{middle} ({low}–{high})"


def labels(scores: Scores, scored: Sequence[WindowResult], sharing: Sharing) -> list[Section]:
    windows = [(window.span.stay, window.label) for window in scored]
    stays: dict[tuple[str, str], list[str]] = defaultdict(list)
    sizes: dict[str, list[int]] = defaultdict(list)
    with_any: dict[str, set[str]] = defaultdict(set)
    for stay, label in windows:
        for task, names in _labelled(label):
            sizes[task].append(len(names))
            for name in dict.fromkeys(names):
                stays[task, name].append(stay)
                with_any[task].add(stay)
    sizes = {task: n for task, n in sizes.items() if not _is_small(with_any[task], sharing)}
    commonest: list[Sequence[Cell]] = []
    for task, counted in sizes.items():
        # A phrase that few patients share may be about one of them, and the shares add up.
        patients = {n: set(map(patient_of, s)) for (t, n), s in stays.items() if t == task}
        common = [(name, stays[task, name]) for name in sharing.shown(patients)]
        for name, found in sorted(common, key=lambda item: -len(item[1]))[:_COMMONEST]:
            commonest.append((task, name, len(found) / len(counted), len(set(found))))
    when = _quartiles(window.span.end_hour for window in scored)
    return section(
        "Labels",
        f"The set '{scores.labels.name}' is {scores.labels.maker.description}."
        + (f" The scored windows end at hour {when}: median (quartiles)." if when else ""),
        _trajectories(scores, sharing),
        Grid(
            "Label statistics",
            ["Task", "Labelled windows", "Items per window", "Windows with any"],
            [(task, len(n), fmean(n), sum(map(bool, n))) for task, n in sizes.items()],
        ),
        Grid("Commonest labels", ["Task", "Label", "Share of windows", "Stays"], commonest),
    )


def _labelled(label: WindowLabel) -> Iterable[tuple[str, list[str]]]:
    if label.status:
        yield "Status", [label.status]
    actions = None if label.actions is None else recommended_actions(label)
    lists = {"Problems": label.problems, "Actions": actions, "Red flags": label.red_flags}
    for task, findings in lists.items():
        if findings is not None:
            yield task, [finding.name for finding in findings]


def _trajectories(scores: Scores, sharing: Sharing) -> Chart | None:
    found = status_by_outcome(scores.benchmark, scores.labels, parts=10)
    series: list[Series] = []
    stays: list[Series] = []
    for died in (False, True):
        shown = [p for p in found if p.died == died and not _is_small(p.by_stay, sharing)]
        middles = [50 * (point.start + point.end) for point in shown]
        series.append(
            Series(_OUTCOMES[died], int(died), middles, [point.status for point in shown])
        )
        if sharing.shows_cases:
            stays += _each_stay(series[-1], shown)
    y = "Mean status (−1 worse, +1 better)"
    caption = f"All of the set, scored or not.{' Each thin line is one stay.' if stays else ''}"
    labels = Labels("Labelled status by outcome", "Share of the stay (%)", y, caption)
    return charts.lines(labels, series, faint=stays)


def _each_stay(mean: Series, points: Sequence[StatusPoint]) -> Iterable[Series]:
    courses: dict[str, dict[float, float]] = defaultdict(dict)
    for x, point in zip(mean.x, points, strict=True):
        for stay, status in point.by_stay.items():
            courses[stay][x] = status
    return (mean._replace(x=[*line], y=[*map(exact, line.values())]) for line in courses.values())


def with_matcher_pairs(
    runs: Sequence[Scored[Any]], pairs: Sequence[LabelledPair]
) -> list[Scored[Any]]:
    """The runs, with the user's own pairs for `matcher_check` in those of RealICU."""
    if not any(isinstance(run.scores, Scores) and run.scores.matcher.fingerprint for run in runs):
        raise InputError(
            "--matcher-pairs has no use without a RealICU run that is matched by a threshold. "
            "Leave it out."
        )
    return [
        replace(run, scores=replace(run.scores, matcher_pairs=pairs))
        if isinstance(run.scores, Scores)
        else run
        for run in runs
    ]


def matcher_check(scores: Scores) -> list[Section]:
    """Left out for a judge, whose every verdict would be a paid call."""
    if scores.matcher.fingerprint is None:
        return []
    pairs = scores.matcher_pairs
    found = calibrate(pairs or shipped_pairs(), scores.matcher)
    thresholds = [at.threshold for at in found.sweep]
    series = [
        Series(name, look, thresholds, [exact(getattr(at, name.lower())) for at in found.sweep])
        for look, name in enumerate(("Precision", "Recall", "F1"))
    ]
    source = "The pairs are the user's." if pairs else "The pairs are model-labelled."
    labels = Labels("Matcher against labelled pairs", "Threshold (cosine)", "Score")
    chart = charts.lines(labels, series, ylim=(0, 1.02))
    return section("Matcher", f"{found.summary} {source}", chart, Grid.of(found.table))
