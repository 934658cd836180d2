from typing import Literal

from icubench.api._arguments import StrPath, as_path
from icubench.core.result import Result


def realicu_calibrate(
    pairs: StrPath,
    /,
    *,
    protocol: Literal["strict", "paper"] = "strict",
    matcher: str | None = None,
    threshold: float | None = None,
) -> Result:
    """Check the phrase matcher against labelled pairs, and sweep its threshold.

    Args:
        pairs: A table with the columns a, b and match (1 or 0), and optionally role.
        protocol: `strict` reads direction and negation; `paper` is the plain cosine.
        matcher: Embedding model, by hub name or folder. Default: PubMedBERT.
        threshold: The cosine from which two phrases match.
    """
    from icubench.realicu.matching.calibration import calibrate, read_pairs
    from icubench.realicu.matching.choice import load_matcher

    labelled = read_pairs(as_path(pairs))
    chosen = load_matcher(matcher, strict=protocol == "strict", threshold=threshold)
    return calibrate(labelled, chosen).as_result(chosen.notes)
