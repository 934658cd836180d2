from pathlib import Path
from typing import TYPE_CHECKING, Any

from icubench.api._arguments import Names, StrPath, as_names, as_path
from icubench.core.errors import InputError
from icubench.core.result import Result

if TYPE_CHECKING:
    from icubench.realicu.benchmark import Benchmark
    from icubench.realicu.window_sets import WindowSet
    from icubench.report.entrants import Scored
    from icubench.review.study import Study

_SAMPLED = "to-review"
_READER = "reader"
_FLAGS = {
    "a RealICU benchmark": "windows reviewers per_window prefill trial matcher threshold",
    "a SUP-MIMIC benchmark": "reviewers size trial",
    "reading a run": "labels matcher threshold",
    "calibration": "calibrate reviewers size trial labels matcher threshold",
}


def review(
    target: StrPath,
    /,
    *,
    windows: str | None = None,
    reviewers: Names | None = None,
    per_window: int | None = None,
    prefill: str | None = None,
    calibrate: bool = False,
    size: int | None = None,
    trial: bool = False,
    labels: str | None = None,
    matcher: str | None = None,
    threshold: float | None = None,
    host: str = "127.0.0.1",
    port: int | None = None,
    certificate: StrPath | None = None,
    key: StrPath | None = None,
) -> Result:
    """Start the web app in which clinicians label, validate and read cases.

    Args:
        target: A RealICU benchmark to label, a SUP-MIMIC benchmark to validate, or a run to read.
        windows: The window set to label. Default: the only one, or a new Gold sample.
        reviewers: Their names. Each gets a secret link. Default: the same as last time.
        per_window: How many reviewers label each window. Default: 2.
        prefill: The Oracle's label set to start from. The labels then cannot validate it.
        calibrate: Judge phrase pairs from a RealICU run, and sweep the matcher's threshold.
        size: Phrase pairs (default 100), or SUP-MIMIC diagnoses in each stage (default 10).
        trial: Try the app. The answers are kept apart, and never pass as clinicians' work.
        labels: A run's label set. This and the next two default to those of the latest `score`.
        matcher: Embedding model, by hub name or folder. Default: PubMedBERT.
        threshold: The cosine from which two phrases match.
        host: The name by which reviewers reach this machine. Any but loopback needs TLS.
        port: Default: 8765, or a free one if that is taken.
        certificate: A PEM certificate for TLS.
        key: Its private key.
    """
    from icubench.review.app import make_app
    from icubench.review.coordinating import coordinating_routes
    from icubench.review.database import new_secret
    from icubench.review.opening import open_review
    from icubench.review.reading import reading_routes
    from icubench.review.reviewing import reviewing_routes
    from icubench.review.server import Address, Server

    address = Address(host, port, *(as_path(file) if file else None for file in (certificate, key)))
    folder = as_path(target)
    flags = {
        **{"windows": windows, "reviewers": reviewers, "per_window": per_window, "size": size},
        **{"prefill": prefill, "calibrate": calibrate or None, "trial": trial or None},
        **{"labels": labels, "matcher": matcher, "threshold": threshold},
    }
    if study := _study(folder, flags):
        opened = open_review(study, as_names(reviewers or ()), trial=trial)
        secrets, routes = opened.secrets, [reviewing_routes(opened), coordinating_routes(opened)]
        data = {"database": str(opened.database.path), "items": len(opened.database.items)}
        notes = [
            "Open the coordinator's link, and give each reviewer only their own.",
            f"Answers are kept in {opened.database.path}. Repeat this command to go on later.",
            *study.access.notices,
        ]
    else:
        secrets, routes = {_READER: new_secret()}, [reading_routes(_scored(folder, flags))]
        data, notes = {}, []
    server = Server(make_app(secrets, address.names, *routes), address)
    links = {person: f"{server.url}/{secret}/" for person, secret in secrets.items()}
    width = max(map(len, links))
    return Result(
        data={"links": links, **data},
        text="\n".join(f"{person:<{width}}  {link}" for person, link in links.items()),
        notes=[*notes, "Leave this running, and stop it with Ctrl+C."],
        service=server,
    )


def _study(folder: Path, flags: dict[str, Any]) -> "Study | None":
    """The work that the folder and the flags ask for; None for reading a run."""
    from icubench.core.manifest import read_manifest
    from icubench.realicu import benchmark as realicu
    from icubench.realicu.matching.choice import load_matcher
    from icubench.realicu.scoring import Scores
    from icubench.review.annotation.study import Annotation
    from icubench.review.calibration import Calibration
    from icubench.review.validation import ExpertValidation
    from icubench.supmimic import benchmark as supmimic

    is_authors = realicu.is_authors_layout(folder)
    kind = "realicu" if is_authors else read_manifest(folder, "realicu", "supmimic", "run").kind
    if kind == "realicu":
        _check_flags(flags, "a RealICU benchmark")
        benchmark = realicu.open_benchmark(folder)
        return Annotation(
            benchmark,
            _window_set(benchmark, flags["windows"]),
            per_window=flags["per_window"] or 2,
            prefill=flags["prefill"],
            matcher=lambda: load_matcher(
                flags["matcher"], strict=True, threshold=flags["threshold"]
            ),
        )
    if kind == "supmimic":
        _check_flags(flags, "a SUP-MIMIC benchmark")
        return ExpertValidation(supmimic.open_benchmark(folder), flags["size"])
    _check_flags(flags, "calibration" if flags["calibrate"] else "reading a run")
    if not flags["calibrate"]:
        return None
    if not isinstance(scores := _scored(folder, flags).scores, Scores):
        raise InputError(f"{folder} has no labelled phrases. Give --calibrate a RealICU run.")
    return Calibration(scores, flags["size"])


def _check_flags(flags: dict[str, Any], work: str) -> None:
    for name, value in flags.items():
        flag = f"--{name.replace('_', '-')}"
        if value is not None and name not in _FLAGS[work].split():
            raise InputError(f"{flag} has no use for {work}. Leave it out.")
        if value is not None and name in ("size", "per_window") and value < 1:
            raise InputError(f"{flag} is {value}. Give a number above 0.")


def _scored(folder: Path, flags: dict[str, Any]) -> "Scored[Any]":
    from icubench.api._score import score_any_run
    from icubench.api._scored_with import as_last_scored
    from icubench.report.entrants import Scored
    from icubench.runs.folder import open_run

    run = open_run(folder)
    given = {name: flags[name] for name in ("labels", "matcher", "threshold")}
    return Scored(run, score_any_run(run, **as_last_scored(run, [run], given)))


def _window_set(benchmark: "Benchmark", name: str | None) -> "WindowSet":
    from icubench.realicu.labelling.sampling import sample_windows
    from icubench.realicu.window_sets import open_window_set

    names = (
        [name]
        if name
        else sorted(p.parent.name for p in benchmark.folder.glob("[!.]*/windows.csv"))
    )
    if len(names) > 1:
        raise InputError(
            f"{benchmark.folder} has several window sets. "
            f"Give --windows one of: {', '.join(names)}."
        )
    if not names:
        sample_windows(benchmark, _SAMPLED, total=None, per_stay=None, seed=0)
    return open_window_set(benchmark, names[0] if names else _SAMPLED)
