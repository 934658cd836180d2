"""Grading every system of a run at every window that it was asked about. No labels are needed."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from icubench.core.errors import InputError
from icubench.core.estimates import estimates_of, metric_table, score_records
from icubench.core.result import Result
from icubench.core.stats import Measure
from icubench.realicu.answers import Recommendation
from icubench.realicu.dataset.folder import RealIcuDataset, open_benchmark
from icubench.realicu.dataset.prediction_files import prediction_file, read_run_predictions, span_of
from icubench.realicu.dataset.window_sets import requested_windows
from icubench.realicu.grading.grades import Advice, GradedWindow, Grades, Grading
from icubench.realicu.grading.metrics import grade_measures
from icubench.realicu.grading.questions import as_grading, questions
from icubench.runs.folder import Run
from icubench.runs.judge import Judge


@dataclass(frozen=True)
class GradedRun:
    run: Run
    grader: str
    windows: Mapping[str, Sequence[GradedWindow]]  # by system

    @cached_property
    def measures(self) -> Mapping[str, Sequence[Measure]]:
        return {system: grade_measures(windows) for system, windows in self.windows.items()}

    @cached_property
    def gradings(self) -> Mapping[str, Grading]:
        """By `Advice.key`."""
        windows = (window for given in self.windows.values() for window in given)
        return {window.advice.key: window.grading for window in windows if window.grading}

    @property
    def outcomes(self) -> dict[str, Counter[str]]:
        """Of the grader's calls, by system."""
        return {
            system: Counter(window.outcome for window in windows)
            for system, windows in self.windows.items()
        }

    @property
    def grades_itself(self) -> bool:
        """By the last part of the names, since several providers may serve one model."""
        graded, grader = (spec.rpartition("/")[2] for spec in (self.run.model or "", self.grader))
        return graded.lower() == grader.lower()

    @property
    def notes(self) -> Iterator[str]:
        yield (
            f"Grades are model-labelled, by {self.grader} with hindsight. `any` and `severe` are "
            "shares of windows. An empty or failed answer omits every critical action: "
            "`_if_silent` is the harm of saying nothing."
        )
        if self.grades_itself:
            yield f"{self.grader} graded itself, which may favour it. Grade with another model too."
        for system, outcomes in self.outcomes.items():
            if failures := outcomes - Counter(ok=outcomes["ok"]):
                kinds = ", ".join(f"{count:,} {kind}" for kind, count in failures.most_common())
                yield (
                    f"{system}: the grader failed on {failures.total():,} of {outcomes.total():,} "
                    f"windows ({kinds}). They may hide harm, so `severe_or_ungraded` counts them. "
                    "--grade with --retry-failed asks again."
                )

    def as_result(self) -> Result:
        estimates = estimates_of(self.measures)
        about = {"by": self.grader, "grades_itself": self.grades_itself, "outcomes": self.outcomes}
        title = "Advice graded in hindsight (model-labelled), with 95% intervals"
        return Result(
            {"grades": score_records(estimates), "grading": about},
            tables=[replace(metric_table(estimates), title=title)],
            notes=[*self.run.manifest.access.notices, *self.notes],
        )


def grade_run(run: Run, grader: Judge | None = None) -> GradedRun | None:
    """With a grader, ask it and save the grades. Without, read the saved ones if there are any."""
    grades = Grades.so_far(grader.spec, run.folder) if grader else Grades.saved(run.folder)
    if grades is None:
        return None
    benchmark = open_benchmark(run.benchmark)
    if benchmark.fingerprint != run.manifest.input_fingerprint:
        raise InputError(
            f"{benchmark.folder} is no longer the benchmark that {run.folder} was run on. "
            "Restore it, or build it again with the same settings."
        )
    given = {system: list(_advice_of(system, run, benchmark)) for system in run.systems}
    if grader:
        # Sorted, so that not even the order of the requests tells of the systems.
        distinct = sorted({advice for answers in given.values() for advice, _ in answers})
        asked = questions(benchmark, distinct, grader.options)
        replies = grader.ask_each(asked, len(distinct), "grade")
        for advice, reply in zip(distinct, replies, strict=True):
            if reply.value:
                grades.gradings[advice.key] = as_grading(advice, reply.value, reply.key)
                grades.failures.pop(advice.key, None)
            elif advice.key not in grades.gradings:
                grades.failures[advice.key] = reply.outcome.value
        grades.save(run.folder, grader, replies)
    windows = {
        system: [grades.of(advice, repeat) for advice, repeat in answers]
        for system, answers in given.items()
    }
    return GradedRun(run, grades.judge, windows)


def _advice_of(system: str, run: Run, benchmark: RealIcuDataset) -> Iterator[tuple[Advice, int]]:
    """With its repeat. A failed or missing answer is graded as silence, which omits everything."""
    requested = requested_windows(benchmark, run.settings)
    for repeat in range(1, run.repeats + 1):
        recommended = {
            span_of(made): tuple((action.name, action.reason) for action in made.answer.actions)
            for made in read_run_predictions(run.path(prediction_file(system), repeat))
            if isinstance(made.answer, Recommendation)
        }
        for spans in requested.values():
            yield from ((Advice(span, recommended.get(span, ())), repeat) for span in spans)
