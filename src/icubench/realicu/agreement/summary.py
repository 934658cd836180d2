"""Comparing a benchmark's label sets, saving their consensus, and saying what was found."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import permutations
from typing import Any

from icubench.core.errors import InputError
from icubench.core.estimates import estimate_text
from icubench.core.result import Cell, Result, Table
from icubench.core.stats import Estimate, estimate
from icubench.realicu.agreement.consensus import Consensus, consensus
from icubench.realicu.agreement.disagreements import Disagreement, disagreements
from icubench.realicu.agreement.measures import agreement_measures
from icubench.realicu.agreement.overlap import Labels, Overlap, overlaps
from icubench.realicu.answers import WindowLabel
from icubench.realicu.dataset.folder import RealIcuDataset
from icubench.realicu.dataset.label_files import StayLabels
from icubench.realicu.dataset.label_sets import LabelSet, Maker, write_label_set
from icubench.realicu.matching.interface import Matcher
from icubench.realicu.names import Task, patient_of
from icubench.realicu.scoring.notes import interval_note
from icubench.realicu.scoring.results import QUESTION_OF_TASK

TITLES: Mapping[Task, str] = {
    "patient_status": "Patient status",
    "active_risks": "Acute problems",
    "recommendation": "Recommended actions",
    "red_flags": "Red flags",
}
_COLUMNS = {
    "f1": "F1",
    "precision": "Precision",
    "recall": "Recall",
    "acc": "Same status",
    "kappa": "Cohen's kappa",
}

_Estimates = Mapping[tuple[str, str], Estimate]


@dataclass(frozen=True)
class Agreement:
    sets: Mapping[str, LabelSet]
    matcher: Matcher
    overlaps: Sequence[Overlap]

    @cached_property
    def independent(self) -> Sequence[Overlap]:
        """The pairs that agreement is measured on: no model is judged on what it pre-filled."""
        return [
            overlap
            for overlap in self.overlaps
            if not _had_a_hand_in(self.sets[overlap.first].maker, self.sets[overlap.second].maker)
            and not _had_a_hand_in(self.sets[overlap.second].maker, self.sets[overlap.first].maker)
        ]

    @cached_property
    def consensus(self) -> Consensus:
        return consensus(_windows_by_set(self.sets), self.overlaps)


def compare_sets(sets: Sequence[LabelSet], matcher: Matcher) -> Agreement:
    named = {labels.name: labels for labels in sets}
    if len(named) < max(2, len(sets)):
        raise InputError("Agreement needs two or more label sets, each with a name of its own.")
    found = overlaps(_windows_by_set(named), matcher)
    if not (shared := [overlap for overlap in found if overlap.windows]):
        raise InputError(
            f"No two of {', '.join(named)} label the same window. "
            f"Label the same windows, for example with --windows {sets[-1].name}."
        )
    return Agreement(named, matcher, shared)


def write_consensus(benchmark: RealIcuDataset, name: str, agreement: Agreement) -> LabelSet:
    by_stay: dict[str, list[WindowLabel]] = {}
    for span, label in agreement.consensus.labels.items():
        by_stay.setdefault(span.stay, []).append(label)
    times = {stay.stay: stay for labels in agreement.sets.values() for stay in labels.stays}
    return write_label_set(
        benchmark,
        name,
        Maker(kind="consensus", parts=tuple(part.maker for part in agreement.sets.values())),
        (
            StayLabels(s, times[s].enter, times[s].leave, tuple(labels))
            for s, labels in by_stay.items()
        ),
        settings={
            "sets": [[part.name, part.fingerprint[:12]] for part in agreement.sets.values()],
            "matcher": agreement.matcher.name,
            "threshold": agreement.matcher.threshold,
        },
        details={"keep_rates": _keep_rates(agreement.consensus)},
    )


def describe(agreement: Agreement) -> Result:
    """The paper's Tables 1 and 11, and its section 5.5."""
    pairs = {(o.first, o.second): _estimates([o]) for o in agreement.independent}
    pooled = _estimates(agreement.independent)
    # Over several pairs no set is the reference, so precision and recall mean nothing.
    overall = {key: e for key, e in pooled.items() if key[1] not in ("precision", "recall")}
    listed = {(o.first, o.second): disagreements(o) for o in agreement.overlaps}
    keep_rates = _keep_rates(agreement.consensus)
    return Result(
        data={
            "agreement": _as_records(overall),
            "by_pair": [
                {"first": first, "second": second, **record}
                for (first, second), estimates in pairs.items()
                for record in _as_records(estimates)
            ],
            "keep_rates": keep_rates,
            "disagreements": [
                {
                    **{"first": first, "second": second, **dispute.span._asdict()},
                    **{"task": dispute.task, "kind": dispute.kind},
                    **{"first_says": dispute.first, "second_says": dispute.second},
                }
                for (first, second), disputes in listed.items()
                for dispute in disputes
            ],
        },
        tables=[
            *([_score_table("Agreement over all pairs", overall)] if len(pairs) > 1 else []),
            *(_score_table(f"{a} against {b}", found) for (a, b), found in pairs.items()),
            Table(
                "Labels kept by consensus",
                ("Task", "Raw", "Kept", "Keep rate"),
                [(TITLES[task], *rates.values()) for task, rates in keep_rates.items()],
            ),
            *(_kind_table(*pair, found) for pair, found in listed.items() if found),
        ],
        notes=list(_notes(agreement)),
    )


def _windows_by_set(sets: Mapping[str, LabelSet]) -> dict[str, Labels]:
    return {name: labels.windows for name, labels in sets.items()}


def _had_a_hand_in(model: Maker, other: Maker) -> bool:
    return model.kind == "model" and other.kind != "model" and model.name in other.models


def _part_names(labels: LabelSet) -> list[str]:
    """The sets that `write_consensus` made these labels from."""
    parts: Any = labels.manifest.settings.get("sets", []) if labels.manifest else []
    return [name for name, _ in parts]


def _estimates(pairs: Sequence[Overlap]) -> _Estimates:
    return {(scored.task, scored.metric): estimate(scored) for scored in agreement_measures(pairs)}


def _as_records(estimates: _Estimates) -> list[dict[str, Any]]:
    return [
        {"task": task, "metric": metric, **asdict(e)} for (task, metric), e in estimates.items()
    ]


def _keep_rates(agreed: Consensus) -> dict[Task, dict[str, Cell]]:
    counts = {task: agreed.keep_counts(task) for task in QUESTION_OF_TASK}
    return {
        task: {"raw": raw, "kept": kept, "rate": kept / raw if raw else None}
        for task, (raw, kept) in counts.items()
    }


def _score_table(title: str, estimates: _Estimates) -> Table:
    metrics = [metric for metric in _COLUMNS if any(metric == key[1] for key in estimates)]
    rows = [
        [
            task_title,
            *(estimate_text(estimates.get((task, metric))) for metric in metrics),
            estimates[task, "f1"].n,
        ]
        for task, task_title in TITLES.items()
    ]
    return Table(title, ["Task", *(_COLUMNS[metric] for metric in metrics), "Windows"], rows)


def _kind_table(first: str, second: str, found: Sequence[Disagreement]) -> Table:
    counts = Counter((dispute.task, dispute.kind) for dispute in found)
    examples = {(dispute.task, dispute.kind): dispute for dispute in reversed(found)}
    rows = [
        (
            title,
            kind.replace("_", " "),
            count,
            examples[task, kind].first,
            examples[task, kind].second,
        )
        for titled_task, title in TITLES.items()
        for (task, kind), count in counts.most_common()
        if task == titled_task
    ]
    columns = ("Task", "Kind", "Count", f"Example: {first}", f"Example: {second}")
    return Table(f"Disagreements between {first} (first) and {second} (second)", columns, rows)


def _notes(agreement: Agreement) -> Iterator[str]:
    for name, labels in agreement.sets.items():
        yield f"The labels '{name}' are {labels.maker.description}."
    matcher = agreement.matcher
    yield f"Recorded actions are paired by event, and free text by {matcher.description}."
    yield from matcher.notes
    yield interval_note(
        len({patient_of(span.stay) for o in agreement.overlaps for span in o.windows})
    )
    for overlap in agreement.overlaps:
        if overlap not in agreement.independent:
            yield (
                f"'{overlap.first}' against '{overlap.second}' is left out of the agreement: "
                "the model that made one had a hand in the other."
            )
    for whole, part in permutations(agreement.sets.values(), 2):
        if part.name in _part_names(whole):
            yield f"'{whole.name}' was made from '{part.name}', which raises their agreement."
    if any(labels.maker.prefilled_from for labels in agreement.sets.values()):
        yield "Pre-filled labels start from the same answers, which raises their agreement."
    if single := agreement.consensus.single_windows:
        yield f"{single:,} windows are in one set only, and so in no figure and no consensus."
