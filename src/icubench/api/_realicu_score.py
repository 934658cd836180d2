from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Literal

from icubench.api._arguments import StrPath, as_path
from icubench.api._score import with_judge
from icubench.core.errors import InputError
from icubench.core.progress import note
from icubench.core.result import Result
from icubench.runs.options import DEFAULT_OPTIONS, RunOptions

if TYPE_CHECKING:
    from icubench.realicu.matching.interface import Matcher
    from icubench.runs.judge import Judge


def realicu_score(
    *,
    labels: StrPath,
    predictions: StrPath,
    task: Literal["patient_status", "active_risks", "recommendation", "red_flags"],
    protocol: Literal["strict", "paper", "release"] = "strict",
    matcher: str | None = None,
    threshold: float | None = None,
    top_k: int = 5,
    judge: str | None = None,
    options: RunOptions = DEFAULT_OPTIONS,
) -> Result:
    """Score any tool's predictions file against a folder of label files.

    Args:
        labels: Folder of label files, such as DATASET/gold/labels.
        predictions: JSON Lines file in the RealICU authors' format.
        task: What to score.
        protocol: `strict` resists gaming, `paper` follows the paper, `release` the authors' code.
        matcher: Embedding model, by hub name or folder. Default: PubMedBERT.
        threshold: The cosine from which two phrases match.
        top_k: How many items of a predicted list count.
        judge: A model that decides the matches, in place of an embedding model.
    """
    from icubench.realicu.label_sets import open_label_folder
    from icubench.realicu.scoring.files import score_file
    from icubench.realicu.scoring.protocols import Protocol

    rules, path = Protocol(protocol, top_k), as_path(predictions)
    label_set = open_label_folder(as_path(labels))

    def scored(asked: "Judge | None") -> Result:
        load = partial(_load_matcher, matcher, threshold, asked, strict=rules.strict)
        return score_file(label_set, path, task, rules, load)

    log = path.with_name(f"{path.name}.judge")
    result = with_judge(scored, judge, options, label_set.access, log)
    if not rules.release:
        return result
    for remark in result.notes:  # on stderr, so that the JSON is the authors' metrics.json alone
        note(remark)
    return replace(result, notes=())


def realicu_agree(
    benchmark: StrPath,
    /,
    *sets: str,
    consensus: str | None = None,
    matcher: str | None = None,
    threshold: float | None = None,
    judge: str | None = None,
    options: RunOptions = DEFAULT_OPTIONS,
) -> Result:
    """Compare label sets: agreement, disagreements and consensus.

    Args:
        benchmark: A RealICU benchmark.
        sets: Two or more label sets. To validate one against another, give the reference last.
        consensus: Save the labels that most sets share as a new label set of this name.
        matcher: Embedding model, by hub name or folder. Default: PubMedBERT.
        threshold: The cosine from which two phrases match.
        judge: A model that decides the matches, in place of an embedding model.
    """
    from icubench.realicu.agreement.summary import compare_sets, describe, write_consensus
    from icubench.realicu.benchmark import open_benchmark
    from icubench.realicu.label_sets import open_label_set

    opened = open_benchmark(as_path(benchmark))
    label_sets = [open_label_set(opened, str(name)) for name in sets]

    def compared(asked: "Judge | None") -> Result:
        agreement = compare_sets(label_sets, _load_matcher(matcher, threshold, asked, strict=True))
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

    return with_judge(compared, judge, options, opened.access, opened.folder / "judge")


def _load_matcher(
    name: str | None, threshold: float | None, judge: "Judge | None", *, strict: bool
) -> "Matcher":
    from icubench.realicu.matching.choice import JUDGE, load_matcher

    if judge and name not in (None, JUDGE):
        raise InputError("--judge and --matcher each name a matcher here. Give one of them.")
    return load_matcher(JUDGE if judge else name, strict=strict, threshold=threshold, judge=judge)
