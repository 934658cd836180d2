"""`icubench report`."""

from dataclasses import asdict

from icubench.api._arguments import StrPath, as_path, command
from icubench.core.errors import InputError
from icubench.core.garbage_collection import rare_garbage_collection
from icubench.core.result import Result
from icubench.realicu.names import ProtocolName


@command
@rare_garbage_collection()
def report(
    *runs: StrPath,
    out: StrPath,
    labels: str | None = None,
    protocol: ProtocolName | None = None,
    matcher: str | None = None,
    threshold: float | None = None,
    matcher_pairs: StrPath | None = None,
    with_cases: bool = False,
    export: StrPath | None = None,
) -> Result:
    """Write one HTML file with leaderboards, figures and cases.

    Args:
        runs: Finished runs, or folders that hold them, of either benchmark.
        out: The HTML file.
        labels: The label set. This and the next three default to those of the latest `score`.
        protocol: `strict`, `paper` or `release`.
        matcher: Embedding model, by hub name or folder; or `judge`, once `score` has asked one.
        threshold: The cosine from which two phrases match.
        matcher_pairs: Your own labelled pairs to check the matcher on (see `realicu calibrate`).
        with_cases: Include cases and small groups although the data is restricted.
        export: A folder for tables (CSV, Markdown, LaTeX), figures (SVG, PDF), per-item scores
            (Parquet) and a methods paragraph.
    """
    from icubench.api._scored_with import scores_as_last_scored
    from icubench.realicu.matching.calibration import read_pairs
    from icubench.realicu.scoring import Scores
    from icubench.report import export as exporting
    from icubench.report.compose import compose, shareable
    from icubench.report.entrants import Scored
    from icubench.report.find_runs import find_runs
    from icubench.report.page import check_replaceable, write_page

    page, folder = as_path(out), as_path(export) if export else None
    check_replaceable(page)
    if folder:
        exporting.check_exportable(folder)
    pairs = read_pairs(as_path(matcher_pairs)) if matcher_pairs else None
    found, unfinished = find_runs([as_path(run) for run in runs])
    scores = scores_as_last_scored(
        found, labels=labels, protocol=protocol, matcher=matcher, threshold=threshold
    )
    if pairs and not any(isinstance(one, Scores) and one.matcher.fingerprint for one in scores):
        raise InputError(
            "--matcher-pairs has no use without a RealICU run that is matched by a threshold. "
            "Leave it out."
        )
    scored = [Scored(run, own, pairs) for run, own in zip(found, scores, strict=True)]
    scored, too_small = shareable(scored, with_cases=with_cases)
    parts = compose(scored, with_cases=with_cases)
    left_out = [*unfinished, *too_small, *write_page(parts, page)]
    if folder:
        exporting.export(parts, folder)

    tables = [grid.as_table(f"{part.title}: ") for part in parts for grid in part.grids]
    findings = [f"{part.title}: {finding}" for part in parts for finding in part.findings]
    return Result(
        data={
            "report": str(page),
            "export": folder and str(folder),
            "findings": findings,
            "methods": [part.methods for part in parts],
            "tables": [asdict(table) for table in tables],
        },
        text="\n".join([*findings, f"Wrote {page}{f' and {folder}' if folder else ''}."]),
        tables=tables,
        notes=[*dict.fromkeys(note for part in parts for note in part.warnings), *left_out],
        tables_shown=False,
    )
