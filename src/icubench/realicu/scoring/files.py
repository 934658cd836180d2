"""Scoring one task of any tool's predictions file, in the shape of the authors' metrics.json."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from icubench.core.errors import InputError
from icubench.core.estimates import ceiling_records, estimates_of, score_records, skill_table
from icubench.core.manifest import find_manifest
from icubench.core.result import Result
from icubench.core.stats import Measure, estimate
from icubench.realicu.answers import WindowLabel
from icubench.realicu.dataset.folder import open_benchmark
from icubench.realicu.dataset.label_sets import LabelSet
from icubench.realicu.dataset.prediction_files import read_predictions, span_of
from icubench.realicu.matching.interface import Matcher
from icubench.realicu.names import Task
from icubench.realicu.scoring import notes, tables
from icubench.realicu.scoring.ceiling import ceiling_measures
from icubench.realicu.scoring.coverage import coverage_of
from icubench.realicu.scoring.donors import choose_donors
from icubench.realicu.scoring.metrics import PAPER_METRICS, measures_of
from icubench.realicu.scoring.protocols import ScoringRules
from icubench.realicu.scoring.results import QUESTION_OF_TASK, Repeat, WindowResult, score_windows
from icubench.realicu.scoring.skill import skill_measures
from icubench.realicu.scoring.trivial import TRIVIAL, trivial_predictions
from icubench.runs.folder import open_run

_AUTHORS_PROTOCOL = "realicu-v1"


def score_file(
    labels: LabelSet,
    path: Path,
    task: Task,
    protocol: ScoringRules,
    get_matcher: Callable[[], Matcher],
) -> Result:
    """Every labelled window is expected, since a file does not say which were asked for."""
    question = QUESTION_OF_TASK[task]
    _check_if_from_a_run(labels, path)
    made = [p for p in read_predictions(path, labels.sample_ids) if p.task == question]
    # The matcher is loaded last and only for lists, since it may mean a download.
    matcher = None if task == "patient_status" else get_matcher()
    windows = {span: _needed_for(task, label) for span, label in labels.windows.items()}
    results = score_windows(windows, made, protocol, matcher)
    coverage = coverage_of(task, results, made)
    if not coverage.scored_prediction_windows:
        raise InputError(
            f"{path} has {len(made):,} lines with the task {question}, and none is for a window "
            f"that {labels.folder} labels for {task}. Check --task and --labels."
        )
    constant = trivial_predictions(windows, protocol, matcher)
    trivial = score_windows(windows, constant, protocol, matcher)
    measures = _of_task(task, measures_of(results, protocol))
    name = path.name if path.stem == TRIVIAL else path.stem
    estimates = estimates_of(
        {name: measures, TRIVIAL: _of_task(task, measures_of(trivial, protocol))}
    )

    data: dict[str, Any] = {
        "task": task,
        "protocol": _AUTHORS_PROTOCOL if protocol.authors_json else protocol.name,
        "summary": _summary(task, measures, results, protocol),
        "coverage": coverage._asdict(),
    }
    shown = tables.score_tables(estimates, protocol, labels.maker)
    donors = choose_donors(windows, map(span_of, made), _hospitals(labels))
    answers = {name: Repeat(results, made), TRIVIAL: Repeat(trivial, constant)}
    skill = estimates_of(
        {
            system: _of_task(task, skill_measures([repeat], donors, protocol, matcher))
            for system, repeat in answers.items()
        }
    )
    ceiling = _of_task(task, ceiling_measures(results, protocol))
    titles = {key: title for key, title in tables.metric_titles(protocol).items() if key[0] == task}
    headline = skill_table(skill, estimates, ceiling, titles)
    if not protocol.authors_json:
        data["settings"] = notes.settings_used(labels, protocol, matcher)
        data["scores"], data["skill"] = score_records(estimates), score_records(skill)
        data["ceiling"] = ceiling_records(ceiling)
    return Result(
        data,
        tables=[
            replace(
                headline,
                title=tables.marked(notes.skill_title(headline.title, matcher), labels.maker),
            ),
            *shown,
            tables.coverage_table({name: {task: coverage}}),
        ],
        notes=[
            *labels.access.notices,
            *notes.method_notes(labels, protocol, matcher),
            notes.TRIVIAL_NOTE,
            *notes.skill_notes(len(windows), donors, matcher),
            notes.interval_note(next(iter(estimates[name].values())).clusters),
            *notes.failure_notes({name: made}),
            *notes.missing_notes({name: coverage.missing_prediction_windows}, protocol),
        ],
    )


def _check_if_from_a_run(labels: LabelSet, path: Path) -> None:
    """A run's file must be whole, and not join labels of the same stays on another clock."""
    for folder in path.resolve().parents[1:3]:  # RUN/predictions, or RUN/repeat-2/predictions
        try:
            run = find_manifest(folder)
        except InputError:  # another tool's manifest
            continue
        if run is None or run.kind != "run":
            continue
        finished, name = open_run(folder), path.resolve().relative_to(folder).as_posix()
        if name in finished.summary.files:
            finished.checked(name)
        if labels.manifest and run.input_fingerprint != labels.manifest.input_fingerprint:
            raise InputError(
                f"The labels in {labels.folder} were made on another benchmark than the run in "
                f"{folder}: its clock or its events differ. Give labels of the run's benchmark."
            )


def _hospitals(labels: LabelSet) -> dict[str, str | None]:
    """By stay. Only the benchmark says, so the labels must lie in its folder."""
    manifest = find_manifest(labels.home.parent) if labels.manifest else None
    if manifest is None or manifest.kind != "realicu":
        return {}
    return open_benchmark(labels.home.parent).hospitals


def _needed_for(task: Task, label: WindowLabel) -> WindowLabel:
    """The label without the lists of other tasks, so that they are not matched for nothing."""
    return replace(
        label,
        problems=label.problems if task == "active_risks" else None,
        actions=label.actions if task == "recommendation" else None,
        red_flags=label.red_flags if task in ("recommendation", "red_flags") else None,
    )


def _of_task(task: Task, measures: Iterable[Measure]) -> list[Measure]:
    # A file does not say which events its system saw, so its citations cannot be checked.
    return [scored for scored in measures if scored.task == task and scored.metric != "citations"]


def _summary(
    task: Task, measures: Sequence[Measure], results: Sequence[WindowResult], protocol: ScoringRules
) -> dict[str, float | None]:
    windows, stays = len(measures[0].items), len(set(measures[0].stays))
    summary: dict[str, float | None] = {"num_windows": windows, "num_stays": stays}
    if task == "recommendation":
        summary["num_red_flag_windows"] = sum(
            bool(window.harms and window.harms.references)
            for window in results
            if protocol.missing_is_wrong or window.recommendation
        )
    authors_only = protocol.authors_json and task != "red_flags"
    return summary | {
        scored.metric: estimate(scored).value
        for scored in measures
        if (task, scored.metric) in PAPER_METRICS or not authors_only
    }
