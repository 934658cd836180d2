"""Scoring a run of any kind, for `score`, and again in the same way for `report` and `review`."""

from collections.abc import Collection, Iterable, Sequence
from typing import Literal

from icubench.core.errors import InputError, as_flag
from icubench.core.manifest import find_manifest
from icubench.core.progress import note
from icubench.realicu import scoring as realicu
from icubench.realicu.dataset.folder import open_benchmark
from icubench.realicu.names import ProtocolName
from icubench.realicu.probes.scoring import ProbeScores, score_probe
from icubench.realicu.scoring.protocols import ScoringRules
from icubench.realicu.scoring.settings import ScoreSettings, latest_settings
from icubench.runs.folder import Run
from icubench.runs.judge import Judge
from icubench.supmimic import scoring as supmimic

AnyScores = realicu.Scores | ProbeScores | supmimic.Scores
"""Each has `measures`, `tables`, `details`, `notes`, `breakdown_tables` and `breakdown_details`."""

Kind = Literal["RealICU", "probe", "SUP-MIMIC"]

_OPTIONS_USED: dict[Kind, Collection[str]] = {
    "RealICU": ("labels", "protocol", "top_k", "matcher", "threshold", "breakdowns"),
    "probe": ("matcher", "threshold"),
    "SUP-MIMIC": ("breakdowns",),
}


def kind_of(run: Run) -> Kind:
    if run.systems == ("oracle",):
        name = run.folder.resolve().name.removesuffix(".replies")
        raise InputError(
            f"{run.folder} holds the Oracle's replies, which are labels and not predictions. "
            f"Score a run against them with --labels {name}, or compare them with another label "
            "set with `icubench realicu agree`."
        )
    manifest = find_manifest(run.benchmark)
    if manifest and manifest.kind == "supmimic":
        return "SUP-MIMIC"
    return "probe" if manifest and manifest.settings.get("probe") else "RealICU"


def scores_of(run: Run, settings: ScoreSettings, judge: Judge | None = None) -> AnyScores:
    matcher, threshold = settings.matcher, settings.threshold
    match kind_of(run):
        case "SUP-MIMIC":
            return supmimic.score_run(run, judge=judge)
        case "probe":
            benchmark = open_benchmark(run.benchmark)
            return score_probe(run, benchmark, matcher=matcher, threshold=threshold, judge=judge)
        case "RealICU":
            return realicu.score_run(
                run,
                labels=settings.labels,
                protocol=ScoringRules(settings.protocol, settings.top_k),
                matcher=matcher,
                threshold=threshold,
                judge=judge,
            )


def scores_as_last_scored(
    runs: Sequence[Run],
    *,
    labels: str | None = None,
    protocol: ProtocolName | None = None,
    matcher: str | None = None,
    threshold: float | None = None,
) -> list[AnyScores]:
    """With the options that are given, and for the rest those of the latest `score`.

    Runs on one benchmark all follow the one scored last, so that they share a leaderboard.
    """
    options = {"labels": labels, "protocol": protocol, "matcher": matcher, "threshold": threshold}
    given = {name: value for name, value in options.items() if value is not None}
    for remark in unused_option_notes(given, map(kind_of, runs)):
        note(remark)

    def settings_of(run: Run) -> ScoreSettings:
        benchmark, used = run.manifest.input_fingerprint, _OPTIONS_USED[kind_of(run)]
        latest = latest_settings(
            r.folder for r in runs if r.manifest.input_fingerprint == benchmark
        )
        return latest.overridden(**{name: value for name, value in given.items() if name in used})

    return [scores_of(run, settings_of(run)) for run in runs]


def unused_option_notes(given: Iterable[str], kinds: Iterable[Kind]) -> list[str]:
    """No error, so that one script can score runs of every kind with the same flags."""
    present = sorted(set(kinds))
    unused = [name for name in given if not any(name in _OPTIONS_USED[kind] for kind in present)]
    flags = ", ".join(map(as_flag, unused))
    return [f"Not used for a {' or '.join(present)} run: {flags}."] if unused else []
