from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from icubench.api._arguments import StrPath, as_path
from icubench.core.errors import InputError
from icubench.core.result import Result, Table
from icubench.runs.options import DEFAULT_OPTIONS, RunOptions

if TYPE_CHECKING:
    from icubench.core.estimates import Estimates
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
    from icubench.runs.folder import open_run

    opened = open_run(as_path(run))

    def supmimic_scored(asked: "Judge | None") -> Result:
        from icubench.core.estimates import estimates_of, metric_table
        from icubench.supmimic.scoring import score_run

        scores = score_run(opened, judge=asked)
        estimates = estimates_of(scores.measures)
        return _as_result(estimates, [metric_table(estimates), *scores.tables], scores.notes)

    def realicu_scored(asked: "Judge | None") -> Result:
        from icubench.api._scored_with import ScoredWith
        from icubench.core.estimates import estimates_of
        from icubench.realicu.scoring import Scores
        from icubench.realicu.scoring.protocols import Protocol

        rules = Protocol(protocol, top_k)
        scores = score_any_run(
            opened, labels=labels, protocol=rules, matcher=matcher, threshold=threshold, judge=asked
        )
        if not options.dry_run:
            # The set is named, so that a report still finds it once the benchmark has others.
            name = labels or (scores.labels.name if isinstance(scores, Scores) else None)
            ScoredWith(
                labels=name, protocol=protocol, top_k=top_k, matcher=matcher, threshold=threshold
            ).save(opened)
        if isinstance(scores, Scores):
            return _realicu_result(scores, breakdowns=breakdowns)
        return _as_result(estimates_of(scores.measures), scores.tables, scores.notes)  # a probe

    scored = supmimic_scored if _is_supmimic(opened) else realicu_scored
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
    if run.systems == ("oracle",):
        name = run.folder.resolve().name.removesuffix(".replies")
        raise InputError(
            f"{run.folder} holds the Oracle's replies, which are labels and not predictions. "
            f"Score a run against them with --labels {name}, or compare them with another label "
            "set with `icubench realicu agree`."
        )
    if _is_supmimic(run):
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


def _is_supmimic(run: "Run") -> bool:
    from icubench.core.manifest import find_manifest

    manifest = find_manifest(run.benchmark)
    return manifest is not None and manifest.kind == "supmimic"


def _realicu_result(scores: "RealIcuScores", *, breakdowns: bool) -> Result:
    tables = [*scores.tables]
    more: dict[str, Any] = {
        "coverage": {
            system: {task: counts._asdict() for task, counts in own.items()}
            for system, own in scores.coverage.items()
        }
    }
    if breakdowns:
        tables += scores.breakdown_tables
        more["breakdowns"] = [
            {"by": by, "group": group, **_record(system, task, metric, score)}
            for by, own in scores.breakdowns.items()
            for group, system, task, metric, score in own
        ]
    return _as_result(scores.estimates, tables, scores.notes, **more)


def _as_result(
    estimates: "Estimates", tables: Sequence[Table], notes: Sequence[str], **more: Any
) -> Result:
    records = [
        _record(system, *key, score)
        for system, own in estimates.items()
        for key, score in own.items()
    ]
    data = {"scores": records, **more, "tables": [asdict(table) for table in tables]}
    return Result(data, tables=tables, notes=notes)


def _record(system: str, task: str, metric: str, score: "Estimate") -> dict[str, Any]:
    return {"system": system, "task": task, "metric": metric, **asdict(score)}
