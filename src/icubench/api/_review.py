"""`icubench review`."""

from typing import Any

from icubench.api._arguments import Names, StrPath, as_names, as_path, command
from icubench.core.result import Result
from icubench.realicu.names import ProtocolName


@command
def review(
    target: StrPath,
    /,
    *,
    windows: str | None = None,
    reviewers: Names | None = None,
    renew: Names | None = None,
    per_window: int | None = None,
    prefill: str | None = None,
    calibrate: bool = False,
    size: int | None = None,
    trial: bool = False,
    labels: str | None = None,
    protocol: ProtocolName | None = None,
    matcher: str | None = None,
    threshold: float | None = None,
    host: str = "127.0.0.1",
    port: int | None = None,
    tls_certificate: StrPath | None = None,
    tls_key: StrPath | None = None,
) -> Result:
    """Start the web app in which clinicians label, validate and read cases.

    Args:
        target: A RealICU benchmark to label, a SUP-MIMIC benchmark to validate, or a run to read.
        windows: The window set to label. Default: the only one, or a new Gold sample.
        reviewers: Their names. Each gets a secret link. Default: the same as last time.
        renew: People whose link has leaked. It stops working, and they get a new one.
        per_window: How many reviewers label each window. Default: 2.
        prefill: The Oracle's label set to start from. The labels then cannot validate it.
        calibrate: Judge phrase pairs from a RealICU run, and sweep the matcher's threshold.
        size: Phrase pairs (default 100), or SUP-MIMIC diagnoses in each stage (default 10).
        trial: Try the app. The answers are kept apart, and never pass as clinicians' work.
        labels: A run's label set. This and the next three default to those of the latest `score`.
        protocol: `strict`, `paper` or `release`.
        matcher: Embedding model, by hub name or folder. Default: PubMedBERT.
        threshold: The cosine from which two phrases match.
        host: The name by which reviewers reach this machine. Any but loopback needs TLS.
        port: Default: 8765, or a free one if that is taken.
        tls_certificate: A PEM file.
        tls_key: Its private key.
    """
    from icubench.api._scored_with import scores_as_last_scored
    from icubench.report.entrants import Scored
    from icubench.review.choosing import ReviewOptions, chosen_work
    from icubench.review.server import Address
    from icubench.review.starting import start_reading, start_study
    from icubench.runs.folder import open_run

    def scored() -> Scored[Any]:
        run = open_run(as_path(target))
        [scores] = scores_as_last_scored(
            [run], labels=labels, protocol=protocol, matcher=matcher, threshold=threshold
        )
        return Scored(run, scores)

    tls = (as_path(file) if file else None for file in (tls_certificate, tls_key))
    address = Address(host, port, *tls)
    flags = ReviewOptions(
        windows=windows,
        reviewers=as_names(reviewers or ()),
        renew=as_names(renew or ()),
        per_window=per_window,
        prefill=prefill,
        calibrate=calibrate,
        size=size,
        trial=trial,
        labels=labels,
        protocol=protocol,
        matcher=matcher,
        threshold=threshold,
    )
    work = chosen_work(as_path(target), flags, scored)
    if isinstance(work, Scored):
        return start_reading(work, address)
    return start_study(work, flags, address)
