"""Scoring a run: every system in it, and the trivial baseline, against one label set."""

import shlex
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from icubench import contract
from icubench.core.errors import InputError, NoLabelsError
from icubench.core.estimates import estimates_of
from icubench.core.garbage_collection import rare_garbage_collection
from icubench.core.progress import progress
from icubench.core.result import Table
from icubench.core.stats import Measure
from icubench.realicu.answers import Prediction
from icubench.realicu.dataset.folder import RealIcuDataset, open_benchmark
from icubench.realicu.dataset.hindsight import read_outcomes
from icubench.realicu.dataset.label_files import Span
from icubench.realicu.dataset.label_sets import LabelSet, label_set_names, open_label_set
from icubench.realicu.dataset.prediction_files import QUESTIONS, prediction_file, read_predictions
from icubench.realicu.dataset.window_sets import requested_windows
from icubench.realicu.matching.calibration import LabelledPair
from icubench.realicu.matching.choice import load_matcher, matcher_flags
from icubench.realicu.matching.interface import Matcher
from icubench.realicu.names import patient_of
from icubench.realicu.scoring import breakdowns, notes, tables
from icubench.realicu.scoring.anticipation import Anticipations, judge_hypotheses
from icubench.realicu.scoring.ceiling import ceiling_measures
from icubench.realicu.scoring.coverage import Coverage, coverage_of
from icubench.realicu.scoring.harm import HarmFamilies, sort_harms
from icubench.realicu.scoring.metrics import measures_of
from icubench.realicu.scoring.protocols import ScoringRules, scoring_rules
from icubench.realicu.scoring.results import SCORED_TASKS, Repeat, WindowResult, score_windows
from icubench.realicu.scoring.skill import Donors, choose_donors, skill_measures
from icubench.realicu.scoring.trivial import TRIVIAL, trivial_predictions
from icubench.realicu.systems.icu_evo.saved import hypothesis_table
from icubench.report.entrants import Key
from icubench.runs.folder import Run
from icubench.runs.judge import Judge
from icubench.runs.scored_with import ScoreSettings


@dataclass(frozen=True)
class Scores(contract.Scores):
    """A scored run. Whatever is derived from the per-window results is worked out on first use."""

    run: Run
    benchmark: RealIcuDataset
    labels: LabelSet
    protocol: ScoringRules
    matcher: Matcher
    repeats: Mapping[str, Sequence[Repeat]]  # by system, `TRIVIAL` last
    requested: Collection[Span]  # all that the run was asked to predict, labelled or not
    harm_families: HarmFamilies | None  # None until a judge has sorted this run's harms
    anticipations: Anticipations | None  # and until it has read ICU-Evo's hypotheses
    matcher_pairs: Sequence[LabelledPair] | None = None  # the user's, for the report's check

    @cached_property
    def results(self) -> Mapping[str, Sequence[WindowResult]]:
        return _pooled(self.repeats)

    @cached_property
    def predictions(self) -> Mapping[str, Sequence[Prediction]]:
        """All that each of the run's systems made, labelled or not."""
        return {
            system: [made for repeat in self.repeats[system] for made in repeat.predictions]
            for system in self.run.systems
        }

    @property
    def patients(self) -> int:
        return len({patient_of(window.span.stay) for window in self.results[TRIVIAL]})

    @property
    def questions(self) -> Hashable:
        labels = self.labels.folder.resolve()
        return self.benchmark.fingerprint, labels, self.protocol, self.matcher.description

    @property
    def flags(self) -> Mapping[str, str]:
        chosen = {"--labels": self.labels.name, "--protocol": self.protocol.name}
        return chosen | matcher_flags(self.matcher)

    def pinned(self, settings: ScoreSettings) -> ScoreSettings:
        """With the labels named, so that a report finds them once the benchmark has other sets."""
        folder = self.labels.folder.resolve()
        in_benchmark = folder.parent == (self.benchmark.folder / self.labels.name).resolve()
        labels = self.labels.name if in_benchmark else str(folder)
        return settings.model_copy(update={"labels": labels})

    @cached_property
    def measures(self) -> Mapping[str, Sequence[Measure]]:
        return {system: measures_of(self.results[system], self.protocol) for system in self.results}

    @cached_property
    def donors(self) -> Donors:
        return choose_donors([window.span for window in self.results[TRIVIAL]], self.requested)

    @cached_property
    @rare_garbage_collection()
    def skill(self) -> Mapping[str, Sequence[Measure]]:
        found = {}
        with progress("Giving answers to other patients", len(self.repeats)) as advance:
            for system, repeats in self.repeats.items():
                found[system] = skill_measures(repeats, self.donors, self.protocol, self.matcher)
                advance(1)
        return found

    @cached_property
    def ceiling(self) -> Sequence[Measure]:
        return ceiling_measures(self.results[TRIVIAL], self.protocol)

    @property
    def headline(self) -> Mapping[Key, str]:
        return tables.headline_titles(self.labels.maker)

    @property
    def skill_table(self) -> Table:
        table = super().skill_table
        return replace(table, title=tables.marked(table.title, self.labels.maker))

    @cached_property
    def coverage(self) -> Mapping[str, Mapping[str, Coverage]]:
        """By system, then by task."""
        return {
            system: {task: coverage_of(task, self.results[system], made) for task in SCORED_TASKS}
            for system, made in self.predictions.items()
        }

    @cached_property
    def breakdowns(self) -> Mapping[str, Sequence[breakdowns.GroupScore]]:
        """By what they are broken down by."""
        groupings = breakdowns.groupings(self.results[TRIVIAL], self.benchmark)
        return {by: breakdowns.break_down(self.measures, g) for by, g in groupings.items()}

    @property
    def breakdown_tables(self) -> list[Table]:
        return [
            tables.breakdown_table(breakdowns.TITLES[by], scores, self.protocol, self.labels.maker)
            for by, scores in self.breakdowns.items()
        ]

    @property
    def breakdown_details(self) -> dict[str, Any]:
        rows = [
            {"by": by, "group": breakdowns.HOUR_KEYS.get(group, group)}
            | {"system": system, "task": task, "metric": metric}
            | asdict(estimate)
            for by, scores in self.breakdowns.items()
            for group, system, task, metric, estimate in scores
        ]
        return {"breakdowns": rows}

    @property
    def details(self) -> dict[str, Any]:
        return {
            "settings": notes.settings_used(self.labels, self.protocol, self.matcher),
            "coverage": {
                system: {task: counts._asdict() for task, counts in by_task.items()}
                for system, by_task in self.coverage.items()
            },
        }

    @cached_property
    def hypotheses(self) -> Table | None:
        judged = self.anticipations.by_hypothesis if self.anticipations else {}
        return hypothesis_table(self.run, judged)

    @cached_property
    def tables(self) -> Sequence[Table]:
        found = [
            *tables.score_tables(estimates_of(self.measures), self.protocol, self.labels.maker),
            tables.coverage_table(self.coverage),
            tables.token_table(self.predictions, self.run.summary.usage),
            self.hypotheses,
        ]
        if self.run.repeats > 1:
            by_system = {system: self.results[system] for system in self.run.systems}
            found.append(tables.repeat_table(by_system, self.protocol, self.labels.maker))
        if self.harm_families:
            found.append(tables.harm_table(self.harm_families, self.results, self.labels.maker))
        return [table for table in found if table and table.rows]

    @cached_property
    def notes(self) -> Sequence[str]:
        missing = {
            system: sum(by_task[task].missing_prediction_windows for task in QUESTIONS)
            for system, by_task in self.coverage.items()
        }
        return [
            *self.benchmark.access.notices,
            *self._scope_notes(),
            *notes.method_notes(self.labels, self.protocol, self.matcher),
            *notes.circularity_notes(self.labels, self.run.systems, self.run.model),
            notes.TRIVIAL_NOTE,
            *notes.skill_notes(len(self.results[TRIVIAL]), len(self.donors), self.matcher),
            notes.interval_note(self.patients),
            *notes.failure_notes(self.predictions),
            *notes.missing_notes(missing, self.protocol),
            *([self.anticipations.note] if self.anticipations else []),
        ]

    def _scope_notes(self) -> Iterator[str]:
        scored = len(self.results[TRIVIAL])
        if scored < len(self.requested) and self.run.settings["windows"]:
            yield (
                f"{len(self.requested) - scored:,} of this run's {len(self.requested):,} windows "
                f"have no label in '{self.labels.name}'. `icubench realicu label --windows "
                f"{self.run.settings['windows']}` labels them all."
            )
        if not_requested := len(self.labels.windows) - scored:
            yield (
                f"{not_requested:,} of {len(self.labels.windows):,} labelled windows were "
                "not requested in this run. They are not scored, and are not wrong answers. "
                f"A run with --windows {self.labels.name} predicts them all."
            )
        if self.run.repeats > 1:
            yield f"Scores pool {self.run.repeats} repeats; a window still counts once in n."


@rare_garbage_collection()
def score_run(run: Run, settings: ScoreSettings, judge: Judge | None = None) -> Scores:
    """The labels may be left out if there is one set. A judge sorts harms and hypotheses."""
    _refuse_oracle(run)
    protocol = scoring_rules(settings.protocol, settings.top_k)
    benchmark = open_benchmark(run.benchmark)
    if benchmark.fingerprint != run.manifest.input_fingerprint:
        raise InputError(
            f"{benchmark.folder} is no longer the benchmark that {run.folder} was run on. "
            "Restore it, or build it again with the same settings."
        )
    if settings.labels is None and not label_set_names(benchmark):
        raise NoLabelsError(f"{benchmark.folder} has no labels yet. {_labelling_cure(run)}")
    label_set = open_label_set(benchmark, settings.labels)
    requested = set().union(*requested_windows(benchmark, run.settings).values())
    asked = {span: label for span, label in label_set.windows.items() if span in requested}
    if not asked:
        raise NoLabelsError(
            f"None of the windows of {run.folder} has a label in '{label_set.name}'. "
            f"{_labelling_cure(run)} Or make a run with --windows {label_set.name}."
        )
    groups = {stay: outcome.disease_group for stay, outcome in read_outcomes(benchmark).items()}
    loaded = load_matcher(
        settings.matcher,
        strict=protocol.reads_meaning,
        threshold=settings.threshold,
        judge=judge,
        run_folder=run.folder,
    )

    def scored(made: Sequence[Prediction], repeat: int = 1) -> Repeat:
        found = score_windows(asked, made, protocol, loaded, repeat=repeat, disease_groups=groups)
        return Repeat(found, made)

    repeats: dict[str, list[Repeat]] = {system: [] for system in run.systems}
    with progress("Matching answers with labels", len(run.systems) * run.repeats) as advance:
        for system in run.systems:
            for repeat in range(1, run.repeats + 1):
                made = read_predictions(run.path(prediction_file(system), repeat))
                repeats[system].append(scored(made, repeat))
                advance(1)
        repeats[TRIVIAL] = [scored(trivial_predictions(asked, protocol, loaded))]

    results = _pooled(repeats)
    families = sort_harms(results, judge, run.folder) if judge else HarmFamilies.saved(run.folder)
    anticipations = judge_hypotheses(run, judge) if judge else Anticipations.saved(run.folder)
    return Scores(
        run,
        benchmark,
        label_set,
        protocol,
        loaded,
        repeats,
        requested,
        families,
        anticipations,
    )


def _refuse_oracle(run: Run) -> None:
    if run.systems == ("oracle",):
        name = run.folder.resolve().name.removesuffix(".replies")
        raise InputError(
            f"{run.folder} holds the Oracle's replies, which are labels and not predictions. "
            f"Score a run against them with --labels {name}, or compare them with another label "
            "set with `icubench realicu agree`."
        )


def _pooled(repeats: Mapping[str, Sequence[Repeat]]) -> dict[str, list[WindowResult]]:
    return {
        system: [window for repeat in of_system for window in repeat.results]
        for system, of_system in repeats.items()
    }


def _labelling_cure(run: Run) -> str:
    """Labelling the run's windows can be free, while a new run is paid for again."""
    words = ["icubench", "realicu", "label", str(run.benchmark), "--by", "rules"]
    windows = run.settings["windows"]
    name = f"rules-{windows or 'all'}" if windows or (run.benchmark / "rules").exists() else "rules"
    words += ["--windows", windows, "--name", name] if windows else ["--name", name]
    return (
        f"For free rule-derived labels of this run's windows, run `{shlex.join(words)}`, or give "
        f"--by a model. Then score with --labels {name}."
    )
