from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from icubench.api._arguments import StrPath, as_path
from icubench.core.result import Result
from icubench.runs.options import DEFAULT_OPTIONS, RunOptions

if TYPE_CHECKING:
    from icubench.core.manifest import Access
    from icubench.core.stats import Estimate
    from icubench.realicu.probes.scoring import ProbeScores
    from icubench.realicu.scoring import Scores as RealIcuScores
    from icubench.realicu.scoring.protocols import Protocol
    from icubench.runs.folder import Run
    from icubench.runs.judge import Judge
    from icubench.supmimic.scoring import Scores as SupMimicScores

    AnyScores = RealIcuScores | ProbeScores | SupMimicScores


def score(
    run: StrPath,
    /,
    *,
    labels: str | None = None,
    protocol: Literal["strict", "paper", "release"] = "strict",
    matcher: str | None = None,
    threshold: float | None = None,
    top_k: int = 5,
    breakdowns: bool = False,
    judge: str | None = None,
    options: RunOptions = DEFAULT_OPTIONS,
) -> Result:
    """Score a run, with 95% intervals and the trivial baseline beside it.

    Args:
        run: A finished run. A SUP-MIMIC run uses none of the next six options.
        labels: The label set. It may be left out if the benchmark has only one.
        protocol: `strict` resists gaming, `paper` follows the paper, `release` the authors' code.
        matcher: Embedding model, by hub name or folder, or `judge`. Default: PubMedBERT.
        threshold: The cosine from which two phrases match.
        top_k: How many items of a predicted list count.
        breakdowns: Also score by hours since admission and by disease group.
        judge: A model that sorts harmful advice (RealICU) or wrong answers (SUP-MIMIC) by kind.
    """
    from icubench.api._scored_with import ScoredWith
    from icubench.realicu.scoring import Scores
    from icubench.realicu.scoring.protocols import Protocol
    from icubench.runs.folder import open_run

    opened, rules = open_run(as_path(run)), Protocol(protocol, top_k)

    def scored(asked: "Judge | None") -> Result:
        scores = score_any_run(
            opened, labels=labels, protocol=rules, matcher=matcher, threshold=threshold, judge=asked
        )
        if not options.dry_run:
            # The set is named, so that a report still finds it once the benchmark has others.
            name = labels or (scores.labels.name if isinstance(scores, Scores) else None)
            ScoredWith(
                labels=name, protocol=protocol, top_k=top_k, matcher=matcher, threshold=threshold
            ).save(opened)
        return _as_result(scores, breakdowns=breakdowns)

    return with_judge(scored, judge, options, opened.manifest.access, opened.folder / "judge")


def score_any_run(
    run: "Run",
    *,
    labels: str | None,
    protocol: "Protocol",
    matcher: str | None,
    threshold: float | None,
    judge: "Judge | None" = None,
) -> "AnyScores":
    """The scores of a run, by the rules of the benchmark that it was run on."""
    from icubench.core.manifest import find_manifest

    manifest = find_manifest(run.benchmark)
    if manifest and manifest.kind == "supmimic":
        from icubench.supmimic import scoring as supmimic

        return supmimic.score_run(run, judge=judge)

    from icubench.realicu import scoring as realicu
    from icubench.realicu.benchmark import open_benchmark
    from icubench.realicu.probes.cases import probe_kind
    from icubench.realicu.probes.scoring import score_probe

    if probe_kind(benchmark := open_benchmark(run.benchmark)):
        return score_probe(run, benchmark, matcher=matcher, threshold=threshold, judge=judge)
    return realicu.score_run(
        run, labels=labels, protocol=protocol, matcher=matcher, threshold=threshold, judge=judge
    )


def with_judge(
    work: Callable[["Judge | None"], Result],
    spec: str | None,
    options: RunOptions,
    access: "Access",
    folder: Path,
) -> Result:
    """Do the work with the judge that `spec` names, if any, and add what the judge cost."""
    if spec is None:
        return work(None)

    from icubench.runs.judge import Judge

    judge = Judge(spec, options, access, folder)
    result = work(judge)
    account = judge.summary.as_result()
    if options.dry_run:  # nothing was judged, so the figures would be wrong
        return account
    return replace(
        result,
        data={**result.data, "judge": account.data},
        notes=[*result.notes, f"Judge {judge.spec}. {account.text}", *account.notes],
    )


def _as_result(scores: "AnyScores", *, breakdowns: bool) -> Result:
    from icubench.realicu.probes.scoring import ProbeScores
    from icubench.realicu.scoring import Scores as RealIcuScores
    from icubench.realicu.scoring.tables import estimates_of, metric_table

    data: dict[str, Any] = {}
    if isinstance(scores, RealIcuScores):
        estimates, tables = scores.estimates, [*scores.tables]
        data["coverage"] = {
            system: {task: counts._asdict() for task, counts in own.items()}
            for system, own in scores.coverage.items()
        }
        if breakdowns:
            tables += scores.breakdown_tables
            data["breakdowns"] = [
                {"by": by, "group": group, **_record(system, task, metric, score)}
                for by, own in scores.breakdowns.items()
                for group, system, task, metric, score in own
            ]
    else:
        estimates, tables = estimates_of(scores.measures), [*scores.tables]
        if not isinstance(scores, ProbeScores):
            tables.insert(0, metric_table(estimates))
    records = [
        _record(system, *key, score)
        for system, own in estimates.items()
        for key, score in own.items()
    ]
    data = {"scores": records, **data, "tables": [asdict(table) for table in tables]}
    return Result(data, tables=tables, notes=scores.notes)


def _record(system: str, task: str, metric: str, score: "Estimate") -> dict[str, Any]:
    return {"system": system, "task": task, "metric": metric, **asdict(score)}
