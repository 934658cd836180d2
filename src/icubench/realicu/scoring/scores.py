"""A scored run, and all that is derived from its results: measures, skill, tables and notes."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from icubench import contract
from icubench.core.estimates import estimates_of
from icubench.core.garbage_collection import rare_garbage_collection
from icubench.core.manifest import find_manifest
from icubench.core.progress import progress
from icubench.core.result import Table
from icubench.core.stats import Measure
from icubench.realicu.answers import Prediction
from icubench.realicu.dataset.folder import RealIcuDataset
from icubench.realicu.dataset.label_files import Span
from icubench.realicu.dataset.label_sets import LabelSet
from icubench.realicu.dataset.prediction_files import QUESTIONS
from icubench.realicu.matching.calibration import LabelledPair
from icubench.realicu.matching.choice import matcher_flags
from icubench.realicu.matching.interface import Matcher
from icubench.realicu.names import patient_of
from icubench.realicu.scoring import breakdowns, notes, stated, tables
from icubench.realicu.scoring.anticipation import Anticipations
from icubench.realicu.scoring.ceiling import ceiling_measures
from icubench.realicu.scoring.coverage import Coverage, coverage_of
from icubench.realicu.scoring.donors import Donors, choose_donors
from icubench.realicu.scoring.harm import HarmFamilies
from icubench.realicu.scoring.metrics import DETERIORATION_METRICS, measures_of
from icubench.realicu.scoring.protocols import ScoringRules
from icubench.realicu.scoring.results import SCORED_TASKS, Repeat, WindowResult, pooled_results
from icubench.realicu.scoring.skill import skill_measures
from icubench.realicu.scoring.trivial import TRIVIAL
from icubench.realicu.systems.icu_evo.saved import hypothesis_table
from icubench.report.entrants import Key
from icubench.report.hospitals import ByHospital
from icubench.report.sharing import Sharing
from icubench.runs.folder import Run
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
        return pooled_results(self.repeats)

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
    def tied(self) -> Collection[Collection[Key]]:
        """In each pair, one measure tells how many windows the other rests on."""
        return DETERIORATION_METRICS, [("critical_actions", "omitted"), ("harm", "any_if_silent")]

    @property
    def questions(self) -> Hashable:
        labels = self.labels.folder.resolve()
        return self.benchmark.fingerprint, labels, self.protocol, self.matcher.description

    @property
    def flags(self) -> Mapping[str, str]:
        chosen = {"--labels": self._labels_choice, "--protocol": self.protocol.name}
        return chosen | matcher_flags(self.matcher)

    def pinned(self, settings: ScoreSettings) -> ScoreSettings:
        """With the labels named, so that a report finds them once the benchmark has other sets."""
        return settings.model_copy(update={"labels": self._labels_choice})

    @property
    def _labels_choice(self) -> str:
        """The set's name, or its folder if that lies outside the benchmark."""
        folder = self.labels.folder.resolve()
        in_benchmark = folder.parent == (self.benchmark.folder / self.labels.name).resolve()
        return self.labels.name if in_benchmark else str(folder)

    @cached_property
    def measures(self) -> Mapping[str, Sequence[Measure]]:
        found = {}
        for system, results in self.results.items():
            found[system] = measures_of(results, self.protocol)
            for part, repeats in self._against_parts.items():
                of_part = measures_of(
                    pooled_results(repeats)[system], self.protocol, stated.METRICS
                )
                found[system] += stated.named_for(part, of_part)
        return found

    @cached_property
    def _against_parts(self) -> Mapping[str, Mapping[str, Sequence[Repeat]]]:
        """For charted labels: `repeats` against what the record states, and against the rest."""
        return {
            part: {
                system: stated.against_part(part, repeats, self.protocol, self.matcher)
                for system, repeats in self.repeats.items()
            }
            for part in (stated.PARTS if self.labels.maker.kind == "charted" else ())
        }

    @cached_property
    def donors(self) -> Donors:
        labelled = [window.span for window in self.results[TRIVIAL]]
        return choose_donors(labelled, self.requested, self.benchmark.hospitals)

    @cached_property
    @rare_garbage_collection()
    def skill(self) -> Mapping[str, Sequence[Measure]]:
        found = {}
        with progress("Giving answers to other patients", len(self.repeats)) as advance:
            for system, repeats in self.repeats.items():
                found[system] = skill_measures(repeats, self.donors, self.protocol, self.matcher)
                for part, of_part in self._against_parts.items():
                    skill = skill_measures(
                        of_part[system], self.donors, self.protocol, self.matcher
                    )
                    found[system] += stated.named_for(part, skill)
                advance(1)
        return found

    @cached_property
    def ceiling(self) -> Sequence[Measure]:
        found = list(ceiling_measures(self.results[TRIVIAL], self.protocol))
        for part, repeats in self._against_parts.items():
            best = ceiling_measures(pooled_results(repeats)[TRIVIAL], self.protocol)
            found += stated.named_for(part, best)
        return found

    @property
    def headline(self) -> Mapping[Key, str]:
        return tables.headline_titles(self.labels.maker)

    @property
    def skill_table(self) -> Table:
        table = super().skill_table
        title = notes.skill_title(table.title, self.matcher)
        return replace(table, title=tables.marked(title, self.labels.maker))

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
        groupings.pop("hospital", None)  # see `by_hospital`
        return {by: breakdowns.break_down(self.measures, g) for by, g in groupings.items()}

    @cached_property
    def by_hospital(self) -> ByHospital | None:
        groups = breakdowns.by_hospital(self.results[TRIVIAL], self.benchmark)
        sharing = Sharing(self.benchmark.access, with_cases=False)
        return ByHospital.of(self, groups, self.headline, sharing) if groups else None

    @property
    def breakdown_tables(self) -> list[Table]:
        return [
            tables.breakdown_table(breakdowns.TITLES[by], scores, self.protocol, self.labels.maker)
            for by, scores in self.breakdowns.items()
        ] + ([self.by_hospital.table] if self.by_hospital else [])

    @property
    def breakdown_details(self) -> dict[str, Any]:
        rows = [
            {"by": by, "group": breakdowns.HOUR_KEYS.get(group, group)}
            | {"system": system, "task": task, "metric": metric}
            | asdict(estimate)
            for by, scores in self.breakdowns.items()
            for group, system, task, metric, estimate in scores
        ]
        of_hospitals = self.by_hospital.records if self.by_hospital else {}
        return {**of_hospitals, "breakdowns": rows + of_hospitals.get("breakdowns", [])}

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
            stated.stated_table(estimates_of(self.measures)) if self._against_parts else None,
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
            *notes.skill_notes(len(self.results[TRIVIAL]), self.donors, self.matcher),
            notes.interval_note(self.patients),
            *notes.failure_notes(self.predictions),
            *notes.missing_notes(missing, self.protocol),
            *([self.anticipations.note] if self.anticipations else []),
        ]

    def _scope_notes(self) -> Iterator[str]:
        scored = len(self.results[TRIVIAL])
        window_set = self.run.settings["windows"]
        manifest = find_manifest(self.benchmark.folder / window_set) if window_set else None
        has_donors = "adds_donors" in self.run.settings or (
            manifest is not None and "donors_for" in manifest.settings
        )
        if scored < len(self.requested) and window_set and not has_donors:
            yield (
                f"{len(self.requested) - scored:,} of this run's {len(self.requested):,} windows "
                f"have no label in '{self.labels.name}'. `icubench realicu label --windows "
                f"{window_set}` labels them all."
            )
        if not_requested := len(self.labels.windows) - scored:
            yield (
                f"{not_requested:,} of {len(self.labels.windows):,} labelled windows were "
                "not requested in this run. They are not scored, and are not wrong answers. "
                f"A run with --windows {self.labels.name} predicts them all."
            )
        if self.run.repeats > 1:
            yield f"Scores pool {self.run.repeats} repeats; a window still counts once in n."
