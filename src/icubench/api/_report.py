from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Literal

from icubench.api._arguments import StrPath, as_path
from icubench.core.errors import InputError
from icubench.core.memory import rare_garbage_collection
from icubench.core.result import Result


@rare_garbage_collection()
def report(
    *runs: StrPath,
    out: StrPath,
    labels: str | None = None,
    protocol: Literal["strict", "paper", "release"] | None = None,
    matcher: str | None = None,
    threshold: float | None = None,
    pairs: StrPath | None = None,
    with_cases: bool = False,
    export: StrPath | None = None,
) -> Result:
    """Write one HTML file with leaderboards, figures and cases.

    Args:
        runs: Finished runs, or folders that hold them, of either benchmark.
        out: The HTML file.
        labels: The label set. This and the next three default to those of the latest `score`.
        protocol: `strict`, `paper` or `release`.
        matcher: Embedding model, by hub name or folder.
        threshold: The cosine from which two phrases match.
        pairs: Your own labelled pairs to check the matcher on, as for `realicu calibrate`.
        with_cases: Include cases and small groups although the data is restricted.
        export: A folder for tables (CSV, Markdown, LaTeX), figures (SVG, PDF), per-item scores
            (Parquet) and a methods paragraph.
    """
    from icubench.api._score import score_any_run
    from icubench.api._scored_with import as_last_scored
    from icubench.realicu.matching.calibration import read_pairs
    from icubench.report import export as exporting
    from icubench.report.compose import compose, shareable
    from icubench.report.entrants import Scored
    from icubench.report.page import check_replaceable, write_page
    from icubench.runs.folder import open_run

    page, folder = as_path(out), as_path(export) if export else None
    check_replaceable(page)
    if folder:
        exporting.check_exportable(folder)
    labelled = read_pairs(as_path(pairs)) if pairs else None
    finished, unfinished = _run_folders([as_path(run) for run in runs])
    opened = [open_run(path) for path in finished]
    given = {"labels": labels, "protocol": protocol, "matcher": matcher, "threshold": threshold}
    ways = {run.folder: as_last_scored(run, opened, given) for run in opened}
    scored = [Scored(run, score_any_run(run, **ways[run.folder])) for run in opened]
    scored, too_small = shareable(scored, with_cases=with_cases)
    parts = compose(scored, with_cases=with_cases, pairs=labelled)
    left_out = [
        *(f"{path} is unfinished, and left out." for path in unfinished),
        *too_small,
        *write_page(parts, page),
    ]
    if folder:
        exporting.export(parts, folder)

    tables = [grid.as_table(f"{part.title}: ") for part in parts for grid in part.grids]
    findings = [f"{part.title}: {finding}" for part in parts for finding in part.findings]
    return Result(
        data={
            "report": str(page),
            "findings": findings,
            "methods": [part.methods for part in parts],
            "tables": [asdict(table) for table in tables],
        },
        text="\n".join([*findings, f"Wrote {page}."]),
        tables=tables,
        notes=[*dict.fromkeys(note for part in parts for note in part.warnings), *left_out],
        tables_shown=False,
    )


def _run_folders(paths: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """An experiment's or a sweep's folder stands for its finished runs. Also lists the others."""
    from icubench.core.manifest import MANIFEST, find_manifest
    from icubench.runs.folder import SUMMARY

    if not paths:
        raise InputError("Name at least one run to report on.")
    found: dict[Path, Path] = {}
    unfinished = []
    for path in paths:
        inside = (
            ()
            if find_manifest(path)
            else (*path.glob(f"*/{MANIFEST}"), *path.glob(f"*/*/{MANIFEST}"))
        )
        manifests = {file.parent: find_manifest(file.parent) for file in sorted(inside)}
        runs = [f for f, m in manifests.items() if m and m.kind == "run" and "choice" in m.details]
        finished = [folder for folder in runs if (folder / SUMMARY).is_file()]
        unfinished += [folder for folder in runs if folder not in finished]
        # With nothing finished, opening what there is gives the right message.
        found.update((folder.resolve(), folder) for folder in finished or runs or [path])
    return list(found.values()), unfinished
