"""`icubench realicu sample` and `icubench realicu label`."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from icubench.api._arguments import StrPath, as_path, command
from icubench.core.errors import InputError
from icubench.core.result import Result, Table
from icubench.runs.options import ModelOptions, run_options

if TYPE_CHECKING:
    from icubench.core.manifest import Manifest
    from icubench.realicu.dataset.folder import RealIcuDataset
    from icubench.realicu.dataset.label_sets import LabelSet
    from icubench.runs.job import RunPlan

_RULES_CAVEAT = (
    "These labels are rule-derived, not clinicians' judgement. Their actions are recorded care."
)


@command
def realicu_sample(
    benchmark: StrPath,
    /,
    *,
    name: str,
    windows: int | None = None,
    per_stay: int | None = None,
    seed: int = 0,
) -> Result:
    """Choose windows as for RealICU-Gold: 80% where at least half the events are actions.

    Args:
        benchmark: A RealICU benchmark.
        name: Name of the new window set, for --windows in label, run and review.
        windows: How many windows in all: a count, not a set. Without it, every stay is sampled.
        per_stay: Most windows from one stay. Without it 10, or more if --windows needs more.
        seed: Seed of the draw.
    """
    from icubench.core.stats import FEW_CLUSTERS
    from icubench.realicu.dataset.folder import open_benchmark
    from icubench.realicu.labelling.sampling import DENSE_SHARE, sample_windows

    opened = open_benchmark(as_path(benchmark))
    found = sample_windows(opened, name, total=windows, per_stay=per_stay, seed=seed).details
    count, patients, share = found["windows"], found["patients"], found["dense"] / found["windows"]
    notes = list(opened.access.notices)
    if count < found["wanted"]:
        notes.append(f"The stays gave {count} windows of the {found['wanted']} wanted.")
    if abs(found["dense"] - DENSE_SHARE * count) > max(1, 0.02 * count):
        notes.append(
            f"{share:.0%} of the windows are dense in actions, not {DENSE_SHARE:.0%}: "
            "some stays have too few windows of one sort."
        )
    if patients < FEW_CLUSTERS:
        notes.append(
            f"Intervals resample patients, and {patients} are too few for more than a rough guide. "
            f"Aim for {FEW_CLUSTERS}: lower --per-stay, raise --windows or build more stays."
        )
    text = f"Window set '{name}': {count} windows of {patients} patients, {share:.0%} action-dense."
    return Result(
        {"name": name, "window_set": str(opened.folder / name), **found}, text, notes=notes
    )


@command
def realicu_label(
    benchmark: StrPath,
    /,
    *,
    by: str,
    name: str | None = None,
    windows: str | None = None,
    prompts: StrPath | None = None,
    **model_options: Unpack[ModelOptions],
) -> Result:
    """Label windows in hindsight, by rules (free) or by a model (the Oracle).

    Args:
        benchmark: A RealICU benchmark.
        by: The word rules, or a model such as openai/NAME.
        name: Name of the new label set. Without it, rules or oracle.
        windows: A window set or label set to label. Without it, every fourth window.
        prompts: A folder of templates that replace the Oracle's of the same name.
    """
    from icubench.realicu.dataset.folder import open_benchmark
    from icubench.realicu.labelling.oracle_run import OracleChoice, label_by_oracle
    from icubench.realicu.labelling.rule_labels import label_by_rules
    from icubench.realicu.labelling.sampling import windows_to_label

    options = run_options(model_options)
    opened = open_benchmark(as_path(benchmark))
    if by.lower() == "rules":
        if flag := "--prompts" if prompts else options.first_flag_given:
            raise InputError(f"Rules call no model and cost nothing. Leave out {flag}.")
        labels = label_by_rules(opened, name or "rules", windows_to_label(opened, windows))
        return _described(opened, labels, Result({}, notes=[_RULES_CAVEAT]))

    if "/" not in by:
        raise InputError(f"--by is '{by}'. Give the word rules, or a model such as openai/NAME.")
    choice = OracleChoice(
        name=name or "oracle",
        windows=windows,
        prompts=str(as_path(prompts).resolve()) if prompts else None,
        context_tokens=options.context_tokens,
        max_tokens=options.max_tokens,
    )
    by_model, summary = label_by_oracle(opened, choice, by, options)
    calls = summary.as_result()
    if by_model is None:
        return replace(calls, data={**calls.data, "name": choice.name})
    return _described(opened, by_model, calls)


def oracle_work(folder: Path, manifest: "Manifest") -> "RunPlan":
    """For `batch`: the work behind a folder of the Oracle's replies."""
    from icubench.realicu.labelling.oracle_run import planned_again

    return planned_again(folder, manifest)


def oracle_result(folder: Path, calls: Result) -> Result:
    """For `batch import`, once the last reply is in: write the label set, and describe it."""
    from icubench.realicu.dataset.folder import open_benchmark
    from icubench.realicu.labelling.oracle_run import save_labels
    from icubench.runs.folder import open_run

    run = open_run(folder)
    benchmark = open_benchmark(run.benchmark)
    return _described(benchmark, save_labels(benchmark, run), calls)


def _described(benchmark: "RealIcuDataset", labels: "LabelSet", making: Result) -> Result:
    from icubench.realicu.labelling.trajectories import status_by_outcome

    found = labels.manifest.details if labels.manifest else {}
    statuses = Counter(window.status or "not_labelled" for window in labels.windows.values())
    points = status_by_outcome(benchmark, labels)
    last_fifth = Table(
        "Mean status in the last fifth of the stay (-1 deteriorating, 1 improving)",
        ("outcome", "status", "low", "high", "stays"),
        [
            ("died" if p.died else "survived", s.value, s.low, s.high, s.clusters)
            for p, s in ((point, point.status) for point in points if point.end == 1)
        ],
    )
    tables = [Table("Status", ("status", "windows"), statuses.most_common()), last_fifth]
    return Result(
        {
            **making.data,
            **found,
            "name": labels.name,
            "label_set": str(benchmark.folder / labels.name),
            "maker": {"kind": labels.maker.kind, "name": labels.maker.name},
            "status_counts": dict(statuses),
            "status_by_outcome": [
                {"died": p.died, "start": p.start, "end": p.end, **asdict(p.status)} for p in points
            ],
        },
        f"Label set '{labels.name}': {found['windows']} windows of {found['stays']} stays, "
        f"{labels.maker.description}.",
        [table for table in (*tables, *making.tables) if table.rows],
        [*dict.fromkeys([*benchmark.access.notices, *making.notes, *_oracle_notes(found)])],
    )


def _oracle_notes(found: Mapping[str, Any]) -> Iterator[str]:
    for outcome, count in found.get("unlabelled", {}).items():
        yield f"{count} windows have no label: the model's answer ended as {outcome}."
    if count := found.get("refitted"):
        yield (
            f"{count} windows were labelled from a shorter prompt, since the server refused the "
            "first size. Give the model's true --context-tokens to spare those requests."
        )
    if count := found.get("outlined"):
        yield (
            f"For {count} windows the stay did not fit the context. The Oracle saw all of it in "
            "outline, and the time around the window in full."
        )
    for title, count in found.get("shortened", {}).items():
        yield f"For {count} windows the section '{title}' was shortened to fit, and says so."
    if count := found.get("invented_citations"):
        yield f"{count} cited ids were never shown, or named no action to grade, and were dropped."
    if count := found.get("ungraded_actions"):
        yield f"The Oracle left {count} recorded actions ungraded."
