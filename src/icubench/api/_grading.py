"""Joining a grader's findings to what `score` gives."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

from icubench.contract import Benchmark
from icubench.core.errors import InputError, NoLabelsError
from icubench.core.result import Result
from icubench.runs.folder import Run
from icubench.runs.judge import Judge, with_account, with_judge
from icubench.runs.options import DEFAULT_OPTIONS, RunOptions


def judged_and_graded(
    score: Callable[[Judge | None], Result],
    benchmark: Benchmark[Any],
    run: Run,
    options: RunOptions,
    *,
    judge: str | None,
    grade: str | None,
) -> Result:
    """The scores, with the grades that `grade` gives or that an earlier grader gave."""
    access, grader, judge_options = run.manifest.access, None, options
    if grade:
        if not benchmark.can_be_graded:
            raise InputError(f"--grade is for RealICU runs, not a {benchmark.title} run. Drop it.")
        grader = Judge(grade, options, access, run.folder / "grader", "grader")
        judge_options = replace(options, context_tokens=None) if judge else DEFAULT_OPTIONS

    try:  # first, so that a mistaken flag shows before the grader is paid
        scores = with_judge(score, judge, judge_options, access, run.folder / "judge", grader)
    except NoLabelsError as error:
        if not grader and (judge or benchmark.grades(run, None) is None):
            raise
        scores = Result({"scores": []}, notes=[f"Only grades are shown. {error}"])
    if options.dry_run and not grader:
        return scores
    if (grades := benchmark.grades(run, grader)) is None:
        return scores
    if grader:
        grades = with_account(grades, grader)
    if options.dry_run:
        return _joined(scores, grades) if judge else grades
    result = _joined(scores, grades)
    tables = [*scores.data.get("tables", ()), *map(asdict, grades.tables)]
    return replace(result, data={**result.data, "tables": tables})


def _joined(first: Result, second: Result) -> Result:
    return Result(
        {**first.data, **second.data},
        "\n".join(filter(None, (first.text, second.text))),
        [*first.tables, *second.tables],
        list(dict.fromkeys([*first.notes, *second.notes])),
    )
