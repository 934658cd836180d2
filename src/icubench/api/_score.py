"""`icubench score`."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Unpack

from icubench.api._arguments import StrPath, as_path, command
from icubench.api._judge import check_judge_matches, with_judge
from icubench.core.progress import note
from icubench.core.result import Result
from icubench.realicu.names import ProtocolName
from icubench.runs.options import ModelOptions, run_options

if TYPE_CHECKING:
    from icubench.api._scored_with import AnyScores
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
    **model_options: Unpack[ModelOptions],
) -> Result:
    """Score a run, with 95% intervals and the trivial baseline beside it.

    Args:
        run: A finished run.
        labels: RealICU: the label set. It may be left out if the benchmark has only one.
        protocol: RealICU: `strict` resists gaming, `paper` follows the paper, `release` the
            authors' code.
        matcher: RealICU and probes: what compares phrases. An embedding model (hub name or
            folder), `words`, or `judge`. Default: PubMedBERT.
        threshold: RealICU and probes: the cosine from which two phrases match.
        top_k: RealICU: how many items of a predicted list count.
        breakdowns: RealICU: also score by hours since admission and by disease group.
            SUP-MIMIC: also print every metric, and the tests by chapter.
        judge: The judge model. It sorts harmful advice and ICU-Evo's hypotheses (RealICU) or wrong
            answers (SUP-MIMIC) by kind, and with --matcher judge it decides the matches.
    """
    from icubench.api._scored_with import kind_of, scores_of, unused_option_notes
    from icubench.realicu.scoring import Scores
    from icubench.realicu.scoring.settings import ScoreSettings, latest_matcher, save_settings
    from icubench.runs.folder import open_run

    options = run_options(model_options)
    opened = open_run(as_path(run))
    if (kind := kind_of(opened)) == "probe":
        check_judge_matches(judge, matcher)
    settings = ScoreSettings(
        labels=labels, protocol=protocol, top_k=top_k, matcher=matcher, threshold=threshold
    )
    given = [*settings.model_dump(exclude_defaults=True), *["breakdowns"] * breakdowns]
    if kind != "SUP-MIMIC" and not matcher and (last := latest_matcher(opened.folder)):
        note(f"Matching with the default, PubMedBERT. The last scores had --matcher {last}.")

    def scored(asked: "Judge | None") -> Result:
        scores = scores_of(opened, settings, asked)
        if kind != "SUP-MIMIC" and not options.dry_run:
            used = settings.pinned(scores) if isinstance(scores, Scores) else settings
            save_settings(used, opened.folder)
        result = _as_result(scores, breakdowns=breakdowns)
        remarks = unused_option_notes(given, [kind])
        if len(opened.systems) > 1:
            remarks.append("`icubench report` tests the differences between systems.")
        return replace(result, notes=[*result.notes, *remarks])

    return with_judge(scored, judge, options, opened.manifest.access, opened.folder / "judge")


def _as_result(scores: "AnyScores", *, breakdowns: bool) -> Result:
    from icubench.core.estimates import estimates_of
    from icubench.realicu.scoring.tables import score_records

    data = {"scores": score_records(estimates_of(scores.measures)), **scores.details}
    tables = [*scores.tables]
    if breakdowns:
        data |= scores.breakdown_details
        tables += scores.breakdown_tables
    return Result({**data, "tables": list(map(asdict, tables))}, tables=tables, notes=scores.notes)
