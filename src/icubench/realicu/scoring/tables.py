"""Scores as tables, with a row for each system."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from icubench.core.estimates import Estimates, estimate_text
from icubench.core.result import Cell, Table
from icubench.core.stats import Estimate, point_value
from icubench.realicu.answers import Prediction
from icubench.realicu.dataset.label_sets import Maker
from icubench.realicu.scoring.breakdowns import GroupScore
from icubench.realicu.scoring.coverage import Coverage
from icubench.realicu.scoring.harm import UNSORTED, HarmFamilies
from icubench.realicu.scoring.metrics import (
    DETERIORATION_METRICS,
    PAPER_METRICS,
    measures_of,
    metrics_of,
)
from icubench.realicu.scoring.protocols import ScoringRules
from icubench.realicu.scoring.results import WindowResult
from icubench.runs.summary import Usage

_SAFETY = ("hrr", "any_harm", "safe_hit", "answered")
_NEED_NO_LABEL = ("answered", "citations")
_DETERIORATION_TITLE = "Deterioration, and abstentions (insufficient_data)"
_SAFETY_TITLE = "Harmful recommendation rate, HRR"
TASK_TITLES = {
    "patient_status": "Patient status",
    "active_risks": "Acute problems",
    "recommendation": "Recommended actions",
    "red_flags": "Predicted red flags",
}


def task_title(task: str, maker: Maker) -> str:
    """To take recorded care as the right action scores imitation, not quality."""
    if task == "recommendation" and maker.records_care:
        return "Actions: agreement with recorded care"
    return TASK_TITLES[task]


def metric_titles(protocol: ScoringRules) -> dict[tuple[str, str], str]:
    return {(metric.task, metric.name): metric.title for metric in metrics_of(protocol)}


def score_tables(estimates: Estimates, protocol: ScoringRules, maker: Maker) -> list[Table]:
    """A table for each task, and one for safety. What no system has a value for is left out."""
    titles = metric_titles(protocol)
    sections: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for task, metric in titles:
        if any(estimate_text(scores.get((task, metric))) for scores in estimates.values()):
            sections[_section(task, metric, maker)].append((task, metric))
    return [
        Table(
            marked(section, maker),
            ["System", *(titles[key] for key in keys), "Windows"],
            [
                [system, *(estimate_text(scores[key]) for key in keys), scores[_counted_by(keys)].n]
                for system, scores in estimates.items()
            ],
        )
        for section, keys in sections.items()
        if any(metric not in _NEED_NO_LABEL for _, metric in keys) or maker.kind != "charted"
    ]


def _counted_by(keys: Sequence[tuple[str, str]]) -> tuple[str, str]:
    """The metric whose windows a table's last column counts."""
    return next((key for key in keys if key not in DETERIORATION_METRICS), keys[0])


def _section(task: str, metric: str, maker: Maker) -> str:
    if (task, metric) in DETERIORATION_METRICS or metric == "abstained":
        return _DETERIORATION_TITLE
    is_safety = task == "recommendation" and metric in _SAFETY
    return _SAFETY_TITLE if is_safety else task_title(task, maker)


def headline_titles(maker: Maker) -> dict[tuple[str, str], str]:
    """The measures whose skill is tested, as a sentence names them."""
    actions = "agreement with recorded care" if maker.records_care else "action recall"
    if maker.kind == "charted":
        return {
            ("active_risks", "recall"): "problem recall",
            ("active_risks", "recall_unstated"): "recall of problems not yet stated",
            ("recommendation", "recall"): actions,
            ("recommendation", "recall_unstated"): "agreement with care not yet stated",
        }
    return {
        ("patient_status", "acc"): "accuracy",
        ("patient_status", "f1"): "macro-F1",
        ("active_risks", "recall"): "problem recall",
        ("recommendation", "recall"): actions,
    }


def breakdown_table(
    by: str, scores: Iterable[GroupScore], protocol: ScoringRules, maker: Maker
) -> Table:
    rows: dict[tuple[str, str], dict[tuple[str, str], Estimate]] = defaultdict(dict)
    for score in scores:
        rows[score.group, score.system][score.task, score.metric] = score.estimate
    keys = (*PAPER_METRICS, *DETERIORATION_METRICS)
    titles = [*_paper_columns(protocol, maker), "Sensitivity", "False alarms"]
    shown = {
        key: title
        for key, title in zip(keys, titles, strict=True)
        if maker.kind != "charted" or any(estimate_text(found[key]) for found in rows.values())
    }
    return Table(
        marked(f"By {by}", maker),
        [by.capitalize(), "System", "Patients", *shown.values()],
        [
            [
                *names,
                max(e.clusters for e in found.values()),
                *(estimate_text(found[key]) for key in shown),
            ]
            for names, found in rows.items()
        ],
    )


def repeat_table(
    results: Mapping[str, Sequence[WindowResult]], protocol: ScoringRules, maker: Maker
) -> Table:
    """The intervals cover the choice of patients; this shows the noise from asking again."""
    rows: list[list[Cell]] = []
    for system, windows in results.items():
        for repeat in sorted({window.repeat for window in windows}):
            measures = measures_of([w for w in windows if w.repeat == repeat], protocol)
            values = [point_value(m) for m in measures if (m.task, m.metric) in PAPER_METRICS]
            rows.append([system, repeat, *values])
    columns = ["System", "Repeat", *_paper_columns(protocol, maker)]
    return Table(marked("Each repeat alone", maker), columns, rows)


def coverage_table(coverage: Mapping[str, Mapping[str, Coverage]]) -> Table:
    return Table(
        "Coverage, in windows",
        ["System", "Task", "Labelled", "Scored", "No label", "Missing", "Failed"],
        [
            [system, TASK_TITLES[task], *counts]
            for system, tasks in coverage.items()
            for task, counts in tasks.items()
        ],
    )


def token_table(predictions: Mapping[str, Sequence[Prediction]], usage: Sequence[Usage]) -> Table:
    """The paper's Tables 9 and 10, and the cost of keeping a memory, which they leave out."""
    rows: list[list[Cell]] = []
    for system, made in predictions.items():
        if not (paid := [prediction for prediction in made if prediction.input_tokens]):
            continue
        status = [prediction for prediction in paid if prediction.task == "patient_status"]
        covered = sum(prediction.covered_windows for prediction in status)
        status_input = sum(prediction.input_tokens for prediction in status)
        predicting = sum(p.input_tokens + p.output_tokens for p in paid)
        in_all = sum(u.input_tokens + u.output_tokens for u in usage if u.system == system)
        rows.append(
            [
                system,
                len(paid),
                round(sum(p.input_tokens for p in paid) / len(paid)),
                round(predicting / len(paid)),
                round((in_all - predicting) / len(paid)),
                covered,
                round(1e6 * covered / status_input) if status_input else None,
                round(status_input / covered) if covered else None,
            ]
        )
    columns = [
        *("System", "Predictions", "Input per prediction", "Total per prediction"),
        *("Memory upkeep per prediction", "Covered windows"),
        *("Windows per million input", "Input per covered window"),
    ]
    return Table("Tokens (covered windows are those of the status task)", columns, rows)


def harm_table(
    families: HarmFamilies, results: Mapping[str, Sequence[WindowResult]], maker: Maker
) -> Table:
    counts = {system: families.count(windows) for system, windows in results.items()}
    totals = sum(counts.values(), Counter[str]())
    names = sorted(totals, key=lambda name: (name == UNSORTED, -totals[name], name))
    return Table(
        marked(f"Harmful recommendations by family, as sorted by {families.judge}", maker),
        ["Family", *counts],
        [[name, *(by_family[name] for by_family in counts.values())] for name in names],
    )


def _paper_columns(protocol: ScoringRules, maker: Maker) -> list[str]:
    titles = metric_titles(protocol)
    actions = "Agreement with recorded care" if maker.records_care else "Actions"
    about = {"patient_status": "Status", "active_risks": "Problems", "recommendation": actions}
    return [
        titles[task, metric] if metric == "hrr" else f"{about[task]} {titles[task, metric]}"
        for task, metric in PAPER_METRICS
    ]


def marked(title: str, maker: Maker) -> str:
    if maker.kind == "charted":
        return f"{title} (labels: the staff's own lists)"
    return f"{title} (rule-derived labels)" if maker.rule_derived else title
