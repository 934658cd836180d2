"""Scoring finished runs as their latest `score` did, for the commands that read them."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from icubench.core.errors import as_flag
from icubench.core.progress import note

if TYPE_CHECKING:
    from icubench.contract import Benchmark
    from icubench.report.entrants import Scored
    from icubench.runs.folder import Run


def scored_again(runs: Sequence["Run"], **options: str | float | None) -> list["Scored[Any]"]:
    """With the options that are given, and for the rest those of the latest `score`.

    Runs on one benchmark all follow the one scored last, so that they share a leaderboard.
    """
    from icubench.registry import benchmark_of
    from icubench.report.entrants import Scored
    from icubench.runs.scored_with import latest_settings

    given = {name: value for name, value in options.items() if value is not None}
    benchmarks = [benchmark_of(run.benchmark) for run in runs]
    for remark in unused_option_notes(given, benchmarks):
        note(remark)
    scored = []
    for run, benchmark in zip(runs, benchmarks, strict=True):
        source = run.manifest.input_fingerprint
        alike = [other.folder for other in runs if other.manifest.input_fingerprint == source]
        used = {name: value for name, value in given.items() if name in benchmark.score_options}
        settings = latest_settings(alike).overridden(**used)
        scored.append(Scored(run, benchmark.score(run, settings, None)))
    return scored


def unused_option_notes(given: Iterable[str], benchmarks: Sequence["Benchmark[Any]"]) -> list[str]:
    """No error, so that one script can score runs of every benchmark with the same flags."""
    used = {name for benchmark in benchmarks for name in benchmark.score_options}
    flags = ", ".join(as_flag(name) for name in given if name not in used)
    titles = " or ".join(sorted({benchmark.title for benchmark in benchmarks}))
    return [f"Not used for a {titles} run: {flags}."] if flags else []
