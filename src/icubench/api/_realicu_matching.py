"""The `icubench realicu` commands that match phrases: `score`, `agree` and `calibrate`."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Literal, Unpack

from icubench.api._arguments import StrPath, as_path, command
from icubench.core.result import Result
from icubench.realicu.names import ProtocolName, Task
from icubench.runs.options import ModelOptions, run_options

if TYPE_CHECKING:
    from icubench.runs.judge import Judge


@command
def realicu_score(
    *,
    labels: StrPath,
    predictions: StrPath,
    task: Task,
    protocol: ProtocolName = "strict",
    matcher: str | None = None,
    threshold: float | None = None,
    top_k: int = 5,
    judge: str | None = None,
    **model_options: Unpack[ModelOptions],
) -> Result:
    """Score any tool's predictions file against label files. For a run, use `icubench score`.

    Args:
        labels: Folder of label files, such as DATASET/gold/labels.
        predictions: JSON Lines file in the RealICU authors' format.
        task: What to score.
        protocol: `strict` resists gaming, `paper` follows the paper, `release` the authors' code.
        matcher: What compares phrases: an embedding model (hub name or folder), `words`, or
            `judge`. Default: all-MiniLM-L6-v2 under `strict`, otherwise PubMedBERT.
        threshold: The cosine from which two phrases match.
        top_k: How many items of a predicted list count.
        judge: The judge model, for --matcher judge.
    """
    from icubench.realicu.dataset.label_sets import open_label_folder
    from icubench.realicu.matching.choice import check_judge_matches, load_matcher
    from icubench.realicu.scoring.files import score_file
    from icubench.realicu.scoring.protocols import scoring_rules
    from icubench.runs.judge import with_judge

    options = run_options(model_options)
    check_judge_matches(judge is not None, matcher)
    rules, path = scoring_rules(protocol, top_k), as_path(predictions)
    label_set = open_label_folder(as_path(labels))

    def scored(asked: "Judge | None") -> Result:
        strict = rules.reads_meaning
        load = partial(load_matcher, matcher, strict=strict, threshold=threshold, judge=asked)
        return score_file(label_set, path, task, rules, load)

    log = path.with_name(f"{path.name}.judge")
    result = with_judge(scored, judge, options, label_set.access, log)
    if not rules.authors_json or options.dry_run:
        return result
    metrics = {key: value for key, value in result.data.items() if key != "judge"}
    return replace(result, data=metrics, notes_in_json=False)  # the authors' metrics.json, alone


@command
def realicu_agree(
    benchmark: StrPath,
    /,
    *sets: str,
    consensus: str | None = None,
    matcher: str | None = None,
    threshold: float | None = None,
    judge: str | None = None,
    **model_options: Unpack[ModelOptions],
) -> Result:
    """Compare label sets: agreement, disagreements and consensus.

    Args:
        benchmark: A RealICU benchmark.
        sets: Two or more label sets. To validate one against another, give the reference last.
        consensus: Save the labels that most sets share as a new label set of this name.
        matcher: What compares phrases: an embedding model (hub name or folder), `words`, or
            `judge`. Default: all-MiniLM-L6-v2.
        threshold: The cosine from which two phrases match.
        judge: The judge model, for --matcher judge.
    """
    from icubench.realicu.agreement.summary import compare_sets, describe, write_consensus
    from icubench.realicu.dataset.folder import open_benchmark
    from icubench.realicu.dataset.label_sets import open_label_set
    from icubench.realicu.matching.choice import check_judge_matches, load_matcher
    from icubench.runs.judge import with_judge

    options = run_options(model_options)
    check_judge_matches(judge is not None, matcher)
    opened = open_benchmark(as_path(benchmark))
    label_sets = [open_label_set(opened, str(name)) for name in sets]

    def compared(asked: "Judge | None") -> Result:
        loaded = load_matcher(matcher, strict=True, threshold=threshold, judge=asked)
        agreement = compare_sets(label_sets, loaded)
        result = describe(agreement)
        result = replace(result, notes=[*opened.access.notices, *result.notes])
        if consensus is None or options.dry_run:
            return result
        saved = write_consensus(opened, consensus, agreement)
        return replace(
            result,
            data={**result.data, "consensus": {"name": saved.name, "windows": len(saved.windows)}},
            text=f"The consensus on {len(saved.windows):,} windows is in {saved.folder}.",
        )

    return with_judge(compared, judge, options, opened.access, opened.folder / "agree.judge")


@command
def realicu_calibrate(
    pairs: StrPath,
    /,
    *,
    protocol: Literal["strict", "paper"] = "strict",
    matcher: str | None = None,
    threshold: float | None = None,
    judge: str | None = None,
    **model_options: Unpack[ModelOptions],
) -> Result:
    """Check the phrase matcher against labelled pairs, and sweep its threshold.

    Args:
        pairs: A table with the columns a, b and match (1 or 0), and optionally role.
        protocol: `strict` reads direction and negation; `paper` is the plain cosine.
        matcher: What compares phrases: an embedding model (hub name or folder), `words`, or
            `judge`. Default: all-MiniLM-L6-v2 under `strict`, otherwise PubMedBERT.
        threshold: The cosine from which two phrases match.
        judge: The judge model, for --matcher judge.
    """
    from icubench.core.manifest import Access
    from icubench.realicu.matching.calibration import calibrate, read_pairs
    from icubench.realicu.matching.choice import check_judge_matches, load_matcher
    from icubench.realicu.scoring.protocols import scoring_rules
    from icubench.runs.judge import with_judge

    options = run_options(model_options)
    check_judge_matches(judge is not None, matcher)
    labelled = read_pairs(path := as_path(pairs))

    def calibrated(asked: "Judge | None") -> Result:
        strict = scoring_rules(protocol).reads_meaning
        chosen = load_matcher(matcher, strict=strict, threshold=threshold, judge=asked)
        return calibrate(labelled, chosen).as_result(protocol)

    # The phrases may come from answers about real patients.
    log = path.with_name(f"{path.name}.judge")
    return with_judge(calibrated, judge, options, Access.RESTRICTED, log)
