"""The tables that `icubench score` prints for a SUP-MIMIC run."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import stdev

from icubench.core.estimates import Estimates, estimate_text
from icubench.core.result import Cell, Table
from icubench.core.stats import point_value
from icubench.models.interface import Outcome
from icubench.supmimic.scoring.attribution import Attributions
from icubench.supmimic.scoring.chapters import Anova, ChapterScore
from icubench.supmimic.scoring.metrics import OVERALL, ItemResult, verdict_measures

_HEADLINES: Mapping[str, Mapping[str, tuple[str, str]]] = {
    "Scores, with 95% intervals (SRS: robustness score; ADR: average diagnostic robustness)": {
        "SRS": (OVERALL, "srs"),
        "ADR": (OVERALL, "adr"),
        "ROC AUC": (OVERALL, "roc_auc"),
        "sick recall": (OVERALL, "sick_recall"),
        "healthy recall": (OVERALL, "healthy_recall"),
    },
    "By task (PDRA: the share of pairs with both answers right)": {
        "BA accuracy": ("BA", "accuracy"),
        "DDT PDRA": ("DDT", "pdra"),
        "DCT PDRA": ("DCT", "pdra"),
    },
    "From accuracies in place of PDRA, to compare with the paper's Table 1": {
        "SRS": (OVERALL, "srs_from_accuracy"),
        "ADR": (OVERALL, "adr_from_accuracy"),
        "DDT accuracy": ("DDT", "accuracy"),
        "DCT accuracy": ("DCT", "accuracy"),
    },
}


def headlines(estimates: Estimates) -> list[Table]:
    def cells(system: str, columns: Mapping[str, tuple[str, str]]) -> list[Cell]:
        return [system, *(estimate_text(estimates[system][key]) for key in columns.values())]

    return [
        Table(title, ["system", *columns], [cells(system, columns) for system in estimates])
        for title, columns in _HEADLINES.items()
    ]


def failures(results: Mapping[str, Sequence[ItemResult]]) -> Table:
    rows = [
        (system, outcome, count)
        for system, answers in results.items()
        for outcome, count in Counter(result.prediction.outcome for result in answers).most_common()
        if outcome != Outcome.OK
    ]
    return Table("Items without a verdict", ("system", "outcome", "items"), rows)


def repeats(results: Sequence[ItemResult]) -> Table:
    """The intervals cover the choice of diagnoses; this shows the noise between runs."""
    numbers = sorted({result.prediction.repeat for result in results})
    runs = [verdict_measures([r for r in results if r.prediction.repeat == n]) for n in numbers]
    rows: list[Sequence[Cell]] = []
    for same in zip(*runs, strict=True):
        values = [value for measure in same if (value := point_value(measure)) is not None]
        if len(values) > 1 and same[0].metric in ("srs", "adr", "accuracy", "pdra"):
            rows.append((same[0].task, same[0].metric, *values, stdev(values)))
    return Table("Repeated runs", ("task", "metric", *(f"run {n}" for n in numbers), "SD"), rows)


def failure_modes(results: Sequence[ItemResult], attributions: Attributions) -> Table:
    counts = attributions.counts(results)
    errors = sum(counts.values())
    return Table(
        f"Failure modes, model-labelled by {attributions.judge}",
        ("mode", "errors", "share"),
        [(mode, count, count / errors) for mode, count in counts.items() if errors],
    )


def thresholds(by_system: Mapping[str, Mapping[str, float]]) -> Table:
    rows = [(system, *found) for system, by_task in by_system.items() for found in by_task.items()]
    return Table("Equal-error threshold of all items", ("system", "task", "threshold"), rows)


def chapters(by_system: Mapping[str, Sequence[ChapterScore]]) -> Table:
    rows = [(system, *score) for system, scores in by_system.items() for score in scores]
    title = "Accuracy by chapter, with paired t-tests against BA"
    return Table(title, ("system", *ChapterScore._fields), rows)


def anova(by_system: Mapping[str, Sequence[Anova]]) -> Table:
    rows = [(system, *test) for system, tests in by_system.items() for test in tests]
    return Table("One-way ANOVA over chapters", ("system", *Anova._fields), rows)
