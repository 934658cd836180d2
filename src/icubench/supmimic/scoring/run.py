"""Scoring a run: every requested item counts, whether or not it was answered."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import stdev

from icubench.core.errors import InputError
from icubench.core.result import Cell, Table
from icubench.core.stats import FEW_CLUSTERS, Measure, point_value
from icubench.models.interface import Outcome
from icubench.runs.folder import Run
from icubench.runs.judge import Judge
from icubench.supmimic.benchmark import TASKS, Benchmark, Item, open_benchmark
from icubench.supmimic.scoring import attribution
from icubench.supmimic.scoring.attribution import Attributions
from icubench.supmimic.scoring.chapters import Anova, ChapterScore, chapter_scores
from icubench.supmimic.scoring.confidence import Curves, confidence_measures, curves
from icubench.supmimic.scoring.metrics import OVERALL, ItemResult, in_task, verdict_measures
from icubench.supmimic.systems import MODEL, PREDICTIONS, TRIVIAL, Prediction, baseline_prediction
from icubench.supmimic.work import requested_items


@dataclass(frozen=True)
class Analysis:
    """What one system's results show beyond its measures."""

    curves: Mapping[str, Curves]  # by task or `OVERALL`; absent where there is one class
    chapters: Sequence[ChapterScore]
    anova: Sequence[Anova]


@dataclass(frozen=True)
class Scores:
    """The mappings are by system: those of the run, then the trivial ones that it lacks."""

    benchmark: Benchmark
    results: Mapping[str, Sequence[ItemResult]]
    measures: Mapping[str, list[Measure]]
    analyses: Mapping[str, Analysis]
    attributions: Attributions | None  # of the wrong answers of the system `model`
    tables: Sequence[Table]
    notes: Sequence[str]


def score_run(run: Run, *, judge: Judge | None = None) -> Scores:
    """With a judge, errors are attributed and saved; without, those saved earlier are read."""
    benchmark = open_benchmark(run.benchmark)
    seed = run.manifest.seed or 0
    items = requested_items(benchmark, run.settings["stays"], run.settings["limit"], seed)
    results = {
        system: [ItemResult(item, baseline_prediction(system, item, 1, seed)) for item in items]
        for system in TRIVIAL
        if system not in run.systems
    }
    results = _read_results(run, items) | results

    if judge and MODEL not in results:
        raise InputError(f"{run.folder} has no model's rationales to judge. Leave out --judge.")
    attributions = (
        attribution.attribute(results[MODEL], benchmark, judge, run.folder)
        if judge
        else attribution.saved_attributions(run.folder)
    )
    analyses = {system: _analyse(own, benchmark) for system, own in results.items()}
    tables = [
        _outcome_table({system: results[system] for system in run.systems}),
        *_analysis_tables({s: analyses[s] for s in run.systems if s not in TRIVIAL}),
    ]
    if run.repeats > 1 and MODEL in results:
        tables.append(_repeat_table(results[MODEL], run.repeats))
    if attributions:
        tables.append(_failure_mode_table(results[MODEL], attributions))
    return Scores(
        benchmark=benchmark,
        results=results,
        measures={s: verdict_measures(r) + confidence_measures(r) for s, r in results.items()},
        analyses=analyses,
        attributions=attributions,
        tables=[table for table in tables if table.rows],
        notes=[*benchmark.notes, *_notes(benchmark, items, results)],
    )


def _read_results(run: Run, items: Sequence[Item]) -> dict[str, list[ItemResult]]:
    results: dict[str, list[ItemResult]] = {system: [] for system in run.systems}
    for repeat in range(1, run.repeats + 1):
        predictions = (Prediction(**record) for record in run.records(PREDICTIONS, repeat))
        found = {(p.system, p.diagnosis, p.stay_id): p for p in predictions}
        for system, own in results.items():
            for item in items:
                missing = Prediction(system, repeat, item.diagnosis, item.stay_id)
                prediction = found.get((system, item.diagnosis, item.stay_id), missing)
                own.append(ItemResult(item, prediction))
    return results


def _analyse(results: Sequence[ItemResult], benchmark: Benchmark) -> Analysis:
    drawn = {task: curves(in_task(results, task)) for task in (OVERALL, *TASKS)}
    defined = {task: curve for task, curve in drawn.items() if curve}
    return Analysis(defined, *chapter_scores(results, benchmark.diagnoses))


def _notes(
    benchmark: Benchmark, items: Sequence[Item], results: Mapping[str, Sequence[ItemResult]]
) -> Iterator[str]:
    yield f"Labels: {benchmark.manifest.details['labels']}."
    if len(items) < len(benchmark.items):
        yield f"The run asked for {len(items):,} of the benchmark's {len(benchmark.items):,} items."
    if (diagnoses := len({item.diagnosis for item in items})) < FEW_CLUSTERS:
        yield f"Intervals resample diagnoses. With only {diagnoses}, they are a rough guide."
    if absent := [task for task in TASKS if all(item.task != task for item in items)]:
        yield f"There is no {' or '.join(absent)} item, so ADR and SRS are undefined."
    for system, own in results.items():
        if failed := sum(result.prediction.verdict is None for result in own):
            yield f"{system}: {failed:,} of {len(own):,} items have no verdict and count as wrong."


def _outcome_table(results: Mapping[str, Sequence[ItemResult]]) -> Table:
    rows = [
        (system, outcome, count)
        for system, own in results.items()
        for outcome, count in Counter(result.prediction.outcome for result in own).most_common()
        if outcome != Outcome.OK
    ]
    return Table("Items without a verdict", ("system", "outcome", "items"), rows)


def _analysis_tables(analyses: Mapping[str, Analysis]) -> list[Table]:
    chapters = [(system, *score) for system, own in analyses.items() for score in own.chapters]
    tests = [(system, *anova) for system, own in analyses.items() for anova in own.anova]
    thresholds = [
        (system, task, curve.equal_error_threshold)
        for system, own in analyses.items()
        for task, curve in own.curves.items()
    ]
    return [
        Table("Equal-error threshold of all items", ("system", "task", "threshold"), thresholds),
        Table(
            "Accuracy by chapter, with paired t-tests against BA",
            ("system", *ChapterScore._fields),
            sorted(chapters, key=lambda row: (*row[:2], TASKS.index(row[2]))),
        ),
        Table("One-way ANOVA over chapters", ("system", *Anova._fields), tests),
    ]


def _repeat_table(results: Sequence[ItemResult], repeats: int) -> Table:
    """The intervals cover the choice of diagnoses; this shows the noise between runs."""
    numbers = range(1, repeats + 1)
    runs = [verdict_measures([r for r in results if r.prediction.repeat == n]) for n in numbers]
    rows: list[Sequence[Cell]] = []
    for same in zip(*runs, strict=True):
        values = [value for measure in same if (value := point_value(measure)) is not None]
        if values and same[0].metric in ("srs", "adr", "accuracy", "pdra"):
            rows.append((same[0].task, same[0].metric, *values, stdev(values)))
    return Table("Repeated runs", ("task", "metric", *(f"run {n}" for n in numbers), "SD"), rows)


def _failure_mode_table(results: Sequence[ItemResult], attributions: Attributions) -> Table:
    counts = Counter(attributions.mode(r.prediction) for r in results if not r.correct)
    modes = (*attribution.MODES, attribution.NO_ANSWER, attribution.UNATTRIBUTED)
    return Table(
        f"Failure modes, model-labelled by {attributions.judge}",
        ("mode", "errors", "share"),
        [(mode, counts[mode], counts[mode] / counts.total()) for mode in modes if counts],
    )
