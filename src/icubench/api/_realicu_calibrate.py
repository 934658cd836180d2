"""`icubench realicu calibrate`."""

from typing import TYPE_CHECKING, Literal, Unpack

from icubench.api._arguments import StrPath, as_path, command
from icubench.api._judge import check_judge_matches, with_judge
from icubench.core.result import Result
from icubench.runs.options import ModelOptions, run_options

if TYPE_CHECKING:
    from icubench.runs.judge import Judge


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
            `judge`. Default: PubMedBERT.
        threshold: The cosine from which two phrases match.
        judge: The judge model, for --matcher judge.
    """
    from icubench.core.manifest import Access
    from icubench.realicu.matching.calibration import calibrate, read_pairs
    from icubench.realicu.matching.choice import load_matcher

    options = run_options(model_options)
    check_judge_matches(judge, matcher)
    labelled = read_pairs(path := as_path(pairs))

    def calibrated(asked: "Judge | None") -> Result:
        chosen = load_matcher(
            matcher, strict=protocol == "strict", threshold=threshold, judge=asked
        )
        return calibrate(labelled, chosen).as_result(protocol)

    # The phrases may come from answers about real patients.
    log = path.with_name(f"{path.name}.judge")
    return with_judge(calibrated, judge, options, Access.RESTRICTED, log)
