"""Reading any benchmark's runs: `score`, `report` and `review`."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any, Unpack

from icubench.api._arguments import Names, StrPath, as_names, as_path, command
from icubench.api._scoring_again import scored_again, unused_option_notes
from icubench.api._sharing import summaries
from icubench.core.errors import as_flag
from icubench.core.garbage_collection import rare_garbage_collection
from icubench.core.progress import note
from icubench.core.result import Result
from icubench.realicu.names import ProtocolName
from icubench.runs.options import ModelOptions, run_options

if TYPE_CHECKING:
    from icubench.contract import Scores
    from icubench.report.entrants import Scored
    from icubench.runs.judge import Judge


@command
def score(
    run: StrPath,
    /,
    *,
    labels: str | None = None,
    protocol: ProtocolName = "strict",
    matcher: str | None = None,
    threshold: float | None = None,
    top_k: int = 5,
    breakdowns: bool = False,
    judge: str | None = None,
    grade: str | None = None,
    **model_options: Unpack[ModelOptions],
) -> Result:
    """Score a run: its skill, then the papers' metrics, with 95% intervals.

    Args:
        run: A finished run.
        labels: RealICU: the label set. Default: as last time, or the only one.
        protocol: RealICU: `strict` resists gaming, `paper` follows the paper, `release` the
            authors' code.
        matcher: RealICU and probes: what compares phrases. An embedding model (hub name or
            folder), `words`, or `judge`. Default: all-MiniLM-L6-v2 under `strict`, otherwise
            PubMedBERT.
        threshold: RealICU and probes: the cosine from which two phrases match.
        top_k: RealICU: how many items of a predicted list count.
        breakdowns: RealICU: also score by hours since admission, disease group, sex and age.
            SUP-MIMIC: also print every metric, and the tests by chapter. Both: by hospital.
        judge: The judge model. It sorts harmful advice and ICU-Evo's hypotheses (RealICU) or wrong
            answers (SUP-MIMIC) by kind, and with --matcher judge it decides the matches.
        grade: RealICU: a model that grades each recommendation in hindsight, and lists the
            critical actions left out. It needs no labels.
    """
    from icubench.api._grading import judged_and_graded
    from icubench.registry import benchmark_of
    from icubench.runs.folder import open_run
    from icubench.runs.scored_with import ScoreSettings, kept_from_last_time, save_settings

    options = run_options(model_options)
    opened = open_run(as_path(run))
    benchmark = benchmark_of(opened.benchmark)
    settings = ScoreSettings(
        labels=labels, protocol=protocol, top_k=top_k, matcher=matcher, threshold=threshold
    )
    given = list(settings.model_dump(exclude_defaults=True))
    if kept := kept_from_last_time(settings, opened.folder):
        settings = settings.model_copy(update=kept)
        note(f"As last time: {' '.join(f'{as_flag(name)} {kept[name]}' for name in kept)}.")

    def scored(asked: "Judge | None") -> Result:
        scores = benchmark.score(opened, settings, asked)
        if benchmark.score_options and not options.dry_run:
            save_settings(scores.pinned(settings), opened.folder)
        result = _as_result(scores, breakdowns=breakdowns)
        no_breakdowns = ["breakdowns"] if breakdowns and not scores.breakdown_tables else []
        remarks = unused_option_notes([*given, *no_breakdowns], [benchmark])
        if result.data["skill"]:  # by now it has scrolled off the screen
            remarks.append("Judge a system by its skill, in the first table.")
        if len(opened.systems) > 1:
            remarks.append("`icubench report` tests the differences between systems.")
        return replace(result, notes=[*result.notes, *remarks])

    return judged_and_graded(scored, benchmark, opened, options, judge=judge, grade=grade)


def _as_result(scores: "Scores", *, breakdowns: bool) -> Result:
    from icubench.core.estimates import ceiling_records, estimates_of, score_records

    needed, details = scores.patients_needed, scores.details
    data = {
        "scores": score_records(estimates_of(scores.measures)),
        "skill": score_records(estimates_of(scores.skill)),
        **({"ceiling": ceiling_records(scores.ceiling)} if scores.ceiling else {}),
        "patients_needed": [
            {"task": task, "metric": metric, "patients": count}
            for (task, metric), count in needed.items()
        ],
        **details,
        "settings": {**details.get("settings", {}), "scoring_version": scores.scoring_version},
    }
    tables = [table for table in (scores.skill_table, *scores.tables) if table.rows]
    if breakdowns:
        data |= scores.breakdown_details
        tables += scores.breakdown_tables
    notes = [*scores.notes, *([_sample_size_note(scores)] if needed else [])]
    return Result({**data, "tables": list(map(asdict, tables))}, tables=tables, notes=notes)


def _sample_size_note(scores: "Scores") -> str:
    from icubench.core.skill import WORTHWHILE_DIFFERENCE
    from icubench.report.blocks import listed

    counts = [f"{n:,} for {scores.headline[key]}" for key, n in scores.patients_needed.items()]
    return (
        f"Patients needed to show a difference of {WORTHWHILE_DIFFERENCE} between two systems, "
        f"going by these {scores.patients:,}: about {listed(counts)} (80% power)."
    )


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
        runs: Finished runs of either benchmark, folders that hold them, or files from `share`.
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
    from icubench.realicu.matching.calibration import read_pairs
    from icubench.registry import benchmarks
    from icubench.report import export as exporting
    from icubench.report.compose import compose, shareable
    from icubench.report.find_runs import find_runs
    from icubench.report.page import check_replaceable, write_page
    from icubench.report.shared.file_format import read_files
    from icubench.report.shared.part import shared_parts
    from icubench.report.shared.sites import entries_of

    page, folder = as_path(out), as_path(export) if export else None
    check_replaceable(page)
    if folder:
        exporting.check_exportable(folder)
    pairs = read_pairs(as_path(matcher_pairs)) if matcher_pairs else None
    files, folders = read_files([as_path(run) for run in runs])
    found, unfinished = find_runs(folders) if folders or not files else ([], [])
    scored = scored_again(
        found, labels=labels, protocol=protocol, matcher=matcher, threshold=threshold
    )
    if pairs:
        from icubench.realicu.report.data import with_matcher_pairs

        scored = with_matcher_pairs(scored, pairs)
    scored, too_small = shareable(scored, with_cases=with_cases) if scored else ([], [])
    parts, made_on = [], [(entry, entry.run.benchmark) for entry in scored]
    for benchmark in benchmarks():
        its_runs = [entry for entry, source in made_on if benchmark.recognises(source)]
        parts += compose(its_runs, benchmark.part, with_cases=with_cases)
    if files:
        of_runs = [record for _, _, record in summaries(scored, with_cases=with_cases)]
        parts += shared_parts(entries_of(files, of_runs))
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
    grades: bool = False,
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
        grades: Grade a blinded sample of a RealICU run's advice, to check `score --grade`.
        size: Phrase pairs or recommendations (default 100), or SUP-MIMIC diagnoses in each stage
            (default 10).
        trial: Try the app. The answers are kept apart, and never pass as clinicians' work.
        labels: A run's label set. This and the next three default to those of the latest `score`.
        protocol: `strict`, `paper` or `release`.
        matcher: Embedding model, by hub name or folder. Default: all-MiniLM-L6-v2 under `strict`,
            otherwise PubMedBERT.
        threshold: The cosine from which two phrases match.
        host: The name by which reviewers reach this machine. Any but loopback needs TLS.
        port: Default: 8765, or a free one if that is taken.
        tls_certificate: A PEM file.
        tls_key: Its private key.
    """
    from icubench.core.manifest import find_manifest
    from icubench.registry import benchmark_of
    from icubench.report.entrants import entrants_of
    from icubench.review.options import ReviewOptions
    from icubench.review.server import Address
    from icubench.review.starting import start_reading, start_study
    from icubench.runs.folder import open_run

    tls = (as_path(file) if file else None for file in (tls_certificate, tls_key))
    address = Address(host, port, *tls)
    options = ReviewOptions(
        windows=windows,
        reviewers=as_names(reviewers or ()),
        renew=as_names(renew or ()),
        per_window=per_window,
        prefill=prefill,
        calibrate=calibrate,
        grades=grades,
        size=size,
        trial=trial,
        labels=labels,
        protocol=protocol,
        matcher=matcher,
        threshold=threshold,
    )
    folder = as_path(target)
    manifest = find_manifest(folder)
    if manifest is None or manifest.kind != "run":
        return start_study(benchmark_of(folder, "run").study(folder, options), options, address)

    if grades:
        options.allow_only("checking the grader", "grades", "size", *options.TEAM)
    elif calibrate:
        options.allow_only("calibration", "calibrate", "size", *options.TEAM, *options.SCORING)
    else:
        options.allow_only("reading a run", *options.SCORING)
    run = open_run(folder)
    benchmark = benchmark_of(run.benchmark)

    def scored() -> "Scored[Any]":
        return scored_again(
            [run], labels=labels, protocol=protocol, matcher=matcher, threshold=threshold
        )[0]

    if calibrate or grades:
        study = benchmark.run_study(run, options, lambda: scored().scores)
        return start_study(study, options, address)
    reading = scored()
    return start_reading(reading, benchmark.cases(entrants_of([reading])), address)
