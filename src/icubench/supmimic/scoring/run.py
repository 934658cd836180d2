"""Scoring a run: every requested item counts, whether or not it was answered."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import TypeAdapter

from icubench import contract
from icubench.core.errors import InputError
from icubench.core.estimates import estimates_of, metric_table
from icubench.core.files import digest
from icubench.core.result import Table
from icubench.core.stats import FEW_CLUSTERS, Measure
from icubench.report.entrants import Key
from icubench.report.hospitals import ByHospital, hospital_groups
from icubench.report.sharing import Sharing
from icubench.runs.folder import Run
from icubench.runs.job import Record
from icubench.runs.judge import Judge
from icubench.runs.records import read_records
from icubench.supmimic.dataset import TASKS, Item, SupMimicDataset, open_benchmark
from icubench.supmimic.run import requested_items
from icubench.supmimic.scoring import attribution, tables
from icubench.supmimic.scoring.attribution import Attributions
from icubench.supmimic.scoring.chapters import Anova, ChapterScore, chapter_scores
from icubench.supmimic.scoring.confidence import Curves, confidence_measures, curves
from icubench.supmimic.scoring.metrics import OVERALL, ItemResult, in_task, verdict_measures
from icubench.supmimic.scoring.skill import HEADLINE, skill_measures
from icubench.supmimic.systems import (
    FOREST,
    MODEL,
    PREDICTIONS,
    TRIVIAL,
    Prediction,
    baseline_prediction,
)

_PREDICTION = TypeAdapter(Prediction)
# The two patients of a pair may be of two hospitals, so these are scores of single items.
_BY_HOSPITAL = {(OVERALL, "accuracy"): "accuracy", (OVERALL, "roc_auc"): "ROC AUC"}


@dataclass(frozen=True)
class Analysis:
    """What one system's results show beyond its measures."""

    curves: Mapping[str, Curves]  # by task or `OVERALL`; absent where there is one class
    chapters: Sequence[ChapterScore]
    anova: Sequence[Anova]


@dataclass(frozen=True)
class Scores(contract.Scores):
    """The mappings are by system: those of the run, then the trivial ones that it lacks."""

    benchmark: SupMimicDataset
    items: Sequence[Item]  # those that the run was asked
    results: Mapping[str, Sequence[ItemResult]]
    attributions: Attributions | None  # of the wrong answers of the system `model`

    @cached_property
    def measures(self) -> Mapping[str, list[Measure]]:
        return {
            system: verdict_measures(results) + confidence_measures(results)
            for system, results in self.results.items()
        }

    @cached_property
    def skill(self) -> Mapping[str, list[Measure]]:
        hospitals = self.benchmark.hospitals
        return {name: skill_measures(results, hospitals) for name, results in self.results.items()}

    @property
    def headline(self) -> Mapping[Key, str]:
        return HEADLINE

    @cached_property
    def analyses(self) -> Mapping[str, Analysis]:
        return {
            system: _analyse(results, self.benchmark) for system, results in self.results.items()
        }

    @cached_property
    def notes(self) -> Sequence[str]:
        return [*self.benchmark.notes, *_notes(self.benchmark, self.items, self.results)]

    @property
    def patients(self) -> int:
        return len({result.item.stay_id for results in self.results.values() for result in results})

    def patients_in(self, measure: Measure) -> Collection[str]:
        return {stay for name in measure.items for stay in self._stays_of[name]}

    @cached_property
    def _stays_of(self) -> Mapping[str, Sequence[str]]:
        """By the name of an item or a pair. A benchmark has one stay for each patient."""
        stays = defaultdict(list)
        for item in self.items:
            for name in (item.id, item.unit):
                stays[name].append(str(item.stay_id))
        return stays

    @property
    def tied(self) -> Collection[Collection[Key]]:
        """Any score of one task or one class follows from the others and those of the whole."""
        whole = {*HEADLINE, (OVERALL, "accuracy"), (OVERALL, "average_precision")}
        keys = {(m.task, m.metric) for measures in self.measures.values() for m in measures} - whole
        by_task = {key for key in keys if key[0] != OVERALL or key[1].endswith("from_accuracy")}
        return by_task, keys - by_task

    @property
    def questions(self) -> Hashable:
        """K is left out, so that the runs of a sweep over it stay together."""
        manifest = self.benchmark.manifest
        settings = digest({**manifest.settings, "top_features": None})
        return manifest.input_fingerprint, manifest.seed, settings

    @property
    def tables(self) -> list[Table]:
        found = [*tables.headlines(estimates_of(self.measures)), tables.failures(self.results)]
        if MODEL in self.results:
            found.append(tables.repeats(self.results[MODEL]))
        if self.attributions:
            found.append(tables.failure_modes(self.results[MODEL], self.attributions))
        return [table for table in found if table.rows]

    @cached_property
    def by_hospital(self) -> ByHospital | None:
        sharing = Sharing(self.benchmark.manifest.access, with_cases=False)
        hospitals = self.benchmark.hospitals
        items = ((item.id, str(item.stay_id), hospitals.get(item.stay_id)) for item in self.items)
        groups = hospital_groups(items, sharing)
        return ByHospital.of(self, groups, _BY_HOSPITAL, sharing) if groups else None

    @property
    def breakdown_tables(self) -> list[Table]:
        found = [
            metric_table(estimates_of(self.measures)),
            tables.thresholds(self._thresholds),
            tables.chapters({system: found.chapters for system, found in self._analysed.items()}),
            tables.anova({system: found.anova for system, found in self._analysed.items()}),
            *([self.by_hospital.table] if self.by_hospital else []),
        ]
        return [table for table in found if table.rows]

    @property
    def details(self) -> dict[str, Any]:
        details: dict[str, Any] = {
            "coverage": {system: _coverage(results) for system, results in self.results.items()},
            "equal_error_thresholds": self._thresholds,
        }
        if self.attributions:
            details["failure_modes"] = {
                "labelled_by": self.attributions.judge,
                "errors": self.attributions.counts(self.results[MODEL]),
            }
        return details

    @property
    def breakdown_details(self) -> dict[str, Any]:
        found = self._analysed
        return {
            "chapters": [{"system": s, **c._asdict()} for s in found for c in found[s].chapters],
            "anova": [{"system": s, **a._asdict()} for s in found for a in found[s].anova],
            **(self.by_hospital.records if self.by_hospital else {}),
        }

    @property
    def _analysed(self) -> dict[str, Analysis]:
        return {system: found for system, found in self.analyses.items() if system not in TRIVIAL}

    @property
    def _thresholds(self) -> dict[str, dict[str, float]]:
        return {
            system: {task: curve.equal_error_threshold for task, curve in found.curves.items()}
            for system, found in self._analysed.items()
        }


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
        else Attributions.saved(run.folder)
    )
    return Scores(benchmark, items, results, attributions)


def _read_results(run: Run, items: Sequence[Item]) -> dict[str, list[ItemResult]]:
    results: dict[str, list[ItemResult]] = {system: [] for system in run.systems}
    for repeat in range(1, run.repeats + 1):
        predictions = read_records(run, PREDICTIONS, _prediction, repeat)
        found = {(p.system, p.diagnosis, p.stay_id): p for p in predictions}
        # A failed call leaves a prediction too, so a gap is no failure of the system's.
        if found.keys() != {(s, i.diagnosis, i.stay_id) for s in results for i in items}:
            raise InputError(
                f"{run.path(PREDICTIONS, repeat)} answers other items than {run.benchmark} holds, "
                "as can happen when that is built again with other versions of icubench or its "
                "libraries. Put the original benchmark back, or repeat the run's command."
            )
        for system, answers in results.items():
            answers += [ItemResult(i, found[system, i.diagnosis, i.stay_id]) for i in items]
    return results


def _prediction(record: Record) -> Prediction:
    """Every key must be there: a default in place of a lost one would be another answer."""
    return _PREDICTION.validate_python([record[name] for name in Prediction._fields])


def _analyse(results: Sequence[ItemResult], benchmark: SupMimicDataset) -> Analysis:
    drawn = {task: curves(in_task(results, task)) for task in (OVERALL, *TASKS)}
    defined = {task: curve for task, curve in drawn.items() if curve}
    return Analysis(defined, *chapter_scores(results, benchmark.diagnoses))


def _notes(
    benchmark: SupMimicDataset, items: Sequence[Item], results: Mapping[str, Sequence[ItemResult]]
) -> Iterator[str]:
    yield f"Labels: {benchmark.manifest.details['labels']}."
    if FOREST in results:
        yield from benchmark.forest_notes
    if len(items) < len(benchmark.items):
        yield f"The run asked for {len(items):,} of the benchmark's {len(benchmark.items):,} items."
    if (diagnoses := len({item.diagnosis for item in items})) < FEW_CLUSTERS:
        yield f"Intervals resample diagnoses. With only {diagnoses}, they are a rough guide."
    if absent := [task for task in TASKS if all(item.task != task for item in items)]:
        yield f"There is no {' or '.join(absent)} item, so ADR and SRS are undefined."
    for system, answers in results.items():
        asked = len(answers)
        if failed := sum(result.prediction.verdict is None for result in answers):
            yield f"{system}: {failed:,} of {asked:,} items have no verdict and count as wrong."
        if at_odds := sum(result.prediction.contradicts_itself for result in answers):
            yield (
                f"{system}: {at_odds:,} of {asked:,} verdicts contradict their probability. If "
                "that means confidence in the verdict, ROC and threshold scores are misleading."
            )


def _coverage(results: Sequence[ItemResult]) -> dict[str, dict[str, int]]:
    """By task. Each repeat of an item counts."""
    return {
        task: {
            "scored_items": len(of_task),
            "failed_items": sum(result.prediction.verdict is None for result in of_task),
        }
        for task in TASKS
        if (of_task := in_task(results, task))
    }
