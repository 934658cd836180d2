"""The ceiling: the most that an answer within the prompt's limits could score on these labels."""

from collections.abc import Sequence
from dataclasses import replace

from icubench.core.stats import Measure
from icubench.realicu.answers import TOP_K, Assessment, Prediction, Recommendation
from icubench.realicu.scoring.metrics import measures_of
from icubench.realicu.scoring.pairing import ListResult, Pairing
from icubench.realicu.scoring.protocols import ScoringRules
from icubench.realicu.scoring.results import WindowResult
from icubench.realicu.scoring.skill import SKILL_METRICS
from icubench.realicu.systems.predictor import MOST_RED_FLAGS


def ceiling_measures(results: Sequence[WindowResult], protocol: ScoringRules) -> list[Measure]:
    """`results` may be any system's, since only their labels are read."""
    at_best = [_at_best(window, protocol) for window in results]
    return [replace(m, bounds=None) for m in measures_of(at_best, protocol, only=SKILL_METRICS)]


def _at_best(window: WindowResult, protocol: ScoringRules) -> WindowResult:
    counted = min(TOP_K, protocol.top_k)
    problems = counted if protocol.cuts_problems else TOP_K
    status = Assessment(window.label.status or "stable")
    return replace(
        window,
        assessment=Prediction(*window.span, "patient_status", status),
        recommendation=Prediction(*window.span, "recommendation", Recommendation()),
        problems=_most_found(window.problems, problems, protocol.pairing),
        actions=_most_found(window.actions, counted, protocol.action_pairing),
        red_flags=_most_found(window.red_flags, min(counted, MOST_RED_FLAGS), protocol.pairing),
    )


def _most_found(result: ListResult | None, items: int, pairing: Pairing) -> ListResult | None:
    if result is None:
        return None
    references = len(result.references)
    # Under "any", one broad item can find every reference. Under "each_prediction", all count.
    most = {"any": references, "each_prediction": items}.get(pairing, min(items, references))
    return result._replace(found=most)
