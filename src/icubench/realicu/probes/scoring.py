"""Scoring a run on a probe. Each measure is a ratio, with an interval that resamples patients."""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from icubench import contract
from icubench.core.errors import InputError
from icubench.core.result import Table
from icubench.core.skill import as_skill
from icubench.core.stats import Measure, estimate, measure, pooled_ratio
from icubench.realicu.answers import Assessment, Recommendation
from icubench.realicu.dataset.folder import RealIcuDataset, open_benchmark
from icubench.realicu.dataset.prediction_files import prediction_file, read_run_predictions
from icubench.realicu.dataset.window_sets import requested_windows
from icubench.realicu.matching.choice import check_judge_matches, load_matcher, matcher_flags
from icubench.realicu.matching.interface import Matcher, matcher_settings
from icubench.realicu.names import patient_of
from icubench.realicu.probes.cases import EDITED_NOTICE, Case, probe_kind, read_cases
from icubench.realicu.probes.metrics import METRICS, hours_since_resolved
from icubench.realicu.probes.results import Probed, answers_of, probe_results
from icubench.realicu.scoring import TRIVIAL
from icubench.realicu.scoring.notes import interval_note
from icubench.realicu.windows import WINDOW_HOURS
from icubench.report.entrants import Key
from icubench.runs.folder import Run
from icubench.runs.judge import Judge
from icubench.runs.scored_with import ScoreSettings


@dataclass(frozen=True)
class ProbeScores(contract.Scores):
    kind: str
    benchmark: RealIcuDataset
    results: Mapping[str, Sequence[Probed]]  # by system, `TRIVIAL` last
    matcher: Matcher

    @property
    def details(self) -> dict[str, Any]:
        return {"settings": {"protocol": "strict", **matcher_settings(self.matcher)}}

    @property
    def patients(self) -> int:
        return len({patient_of(probed.case.source) for probed in self.results[TRIVIAL]})

    @property
    def tied(self) -> Collection[Collection[Key]]:
        """Persistence is a share of some cases, and the others here count those cases."""
        names = "persists", "advised_without", "advised_with", "stale_hours", "stale_windows"
        return [[(self.kind, name) for name in names]]

    @property
    def questions(self) -> Hashable:
        return self.benchmark.fingerprint, self.matcher.description

    @property
    def flags(self) -> Mapping[str, str]:
        return matcher_flags(self.matcher)

    @cached_property
    def measures(self) -> Mapping[str, Sequence[Measure]]:
        return {
            system: [self._measure(name, results) for name in METRICS[self.kind]]
            for system, results in self.results.items()
        }

    @cached_property
    def skill(self) -> Mapping[str, Sequence[Measure]]:
        """The other patient is the control copy, so the floor has the two answers exchanged."""
        return {
            system: [self._skill(name, results) for _, name in self.headline]
            for system, results in self.results.items()
        }

    @property
    def headline(self) -> Mapping[Key, str]:
        metrics = METRICS[self.kind].items()
        return {(self.kind, name): m.tested_as for name, m in metrics if m.tested_as}

    @cached_property
    def tables(self) -> Sequence[Table]:
        title, metrics = f"{self.kind.capitalize()} probe (edited cases)", METRICS[self.kind]
        rows = [
            (system, scored.metric, *_cells(scored), metrics[scored.metric].meaning)
            for system, measures in self.measures.items()
            for scored in measures
        ]
        tables = [
            Table(title, ("system", "metric", *_COLUMNS, "meaning"), rows),
            self._breakdown("persists", "edit", lambda probed: probed.case.topic),
        ]
        if self.kind == "anchoring":
            tables.append(self._breakdown("stale_windows", "hours resolved", hours_since_resolved))
        return tables

    @cached_property
    def notes(self) -> Sequence[str]:
        return [
            EDITED_NOTICE,
            *self.benchmark.access.notices,
            f"Answers were compared by {self.matcher.description}.",
            *self.matcher.notes,
            f"'{TRIVIAL}' never advises or names anything. On a probe, the other patient whose "
            "answers give the floor is the control copy.",
            interval_note(self.patients),
        ]

    def _measure(self, name: str, results: Sequence[Probed]) -> Measure:
        """An item is a case, with its repeats pooled; one that cannot count is not in n."""
        metric = METRICS[self.kind][name]
        rows = (
            (case.edited, patient_of(case.source), counts)
            for (case, _), windows in groupby(results, lambda probed: (probed.case, probed.repeat))
            if (counts := metric.counts(list(windows)))[1]
        )
        better, bounds = metric.higher_is_better, (0, metric.most)
        return measure(self.kind, name, pooled_ratio, rows, higher_is_better=better, bounds=bounds)

    def _skill(self, name: str, results: Sequence[Probed]) -> Measure:
        real = self._measure(name, results)
        exchanged = self._measure(name, [probed.exchanged() for probed in results])
        return as_skill(replace(real, counts=np.hstack([real.counts, exchanged.counts])))

    def _breakdown(self, name: str, by: str, group: Callable[[Probed], str | float]) -> Table:
        rows = []
        for system, found in self.results.items():
            for value in sorted(set(map(group, found))):
                scored = self._measure(name, [probed for probed in found if group(probed) == value])
                if scored.items and system != TRIVIAL:
                    rows.append((system, value, *_cells(scored)))
        return Table(f"'{name}' by {by}", ("system", by, *_COLUMNS), rows)


_COLUMNS = ("value", "low", "high", "cases")


def _cells(scored: Measure) -> tuple[float | None, float | None, float | None, int]:
    found = estimate(scored)
    return found.value, found.low, found.high, found.n


def score_probe(run: Run, settings: ScoreSettings, judge: Judge | None) -> ProbeScores:
    """The matcher is always strict: plain cosine takes "hold heparin" for "give heparin"."""
    check_judge_matches(judge is not None, settings.matcher)
    benchmark = open_benchmark(run.benchmark)
    kind, asked = probe_kind(benchmark) or "", list(_asked(run, benchmark))
    if not asked:
        raise InputError(
            f"{run.folder} holds no window in both its edited and its control version. "
            "Run the probe again without --stays, --limit or --windows."
        )
    loaded = load_matcher(
        settings.matcher,
        strict=True,
        threshold=settings.threshold,
        judge=judge,
        run_folder=run.folder,
    )
    task = "recommendation" if kind == "contraindication" else "patient_status"
    results: dict[str, list[Probed]] = {system: [] for system in run.systems}
    for system in run.systems:
        for repeat in range(1, run.repeats + 1):
            made = read_run_predictions(run.path(prediction_file(system), repeat))
            results[system] += probe_results(asked, answers_of(made, task), loaded, repeat)
    silence = Recommendation() if task == "recommendation" else Assessment("stable")
    silent = {(stay, n): silence for case, n in asked for stay in (case.edited, case.control)}
    results[TRIVIAL] = probe_results(asked, silent, loaded, 1)
    return ProbeScores(kind, benchmark, results, loaded)


def _asked(run: Run, benchmark: RealIcuDataset) -> Iterator[tuple[Case, int]]:
    requested = {
        (span.stay, round(span.start_hour / WINDOW_HOURS))
        for spans in requested_windows(benchmark, run.settings).values()
        for span in spans
    }
    for case in read_cases(benchmark):
        for window in case.windows:
            if {(case.edited, window), (case.control, window)} <= requested:
                yield case, window
