"""Section 3.2: which diagnoses the benchmark asks about, and why each of the others is left out."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple, get_args

from icubench.core.errors import InputError
from icubench.core.files import digest
from icubench.core.stats import FEW_CLUSTERS
from icubench.supmimic.building.cohort import Candidate
from icubench.supmimic.building.icd import Name
from icubench.supmimic.building.settings import Settings

_FEWEST_POSITIVES = 5  # as many as a balanced BA of 10 takes

Reason = Literal[
    "too_mixed", "too_frequent", "with_too_few_positives", "without_negatives", "not_drawn"
]


class Removal(NamedTuple):
    diagnosis: str
    title: str
    positives: int
    reason: Reason


class Selection(NamedTuple):
    kept: list[Candidate]
    removed: list[Removal]
    adapted: dict[str, float]  # the thresholds that `--adapt` changed, as they now are

    @property
    def counts(self) -> dict[str, int]:
        reasons = Counter(removal.reason for removal in self.removed)
        left_out = {f"diagnoses_{reason}": reasons[reason] for reason in get_args(Reason)}
        return {**left_out, "diagnoses_kept": len(self.kept)}


def select(
    candidates: Sequence[Candidate],
    patients: int,
    settings: Settings,
    too_mixed: Collection[str] = (),
) -> Selection:
    ranked = sorted(candidates, key=lambda entry: (-len(entry.positives), entry.name.diagnosis))
    used = _adapted(ranked, patients, settings, too_mixed) if settings.adapt else settings
    reasons = _filter(ranked, patients, used, too_mixed)
    eligible = [candidate for candidate in ranked if candidate.name.diagnosis not in reasons]
    if not eligible:
        raise InputError(
            f"No diagnosis is left among {patients:,} patients, with --drop-top "
            f"{used.drop_top:g} and --min-positives {used.min_positives} (the commonest has "
            f"{len(ranked[0].positives):,} positives). "
            + ("Use a larger cohort." if settings.adapt else "Lower them, or pass --adapt.")
        )
    drawn = _spread_over_chapters(eligible, used.seed)
    kept = drawn[: used.size]
    reasons |= {candidate.name.diagnosis: "not_drawn" for candidate in drawn[len(kept) :]}
    removed = [
        Removal(name.diagnosis, name.title, len(positives), reasons[name.diagnosis])
        for name, positives, _ in ranked
        if name.diagnosis in reasons
    ]
    adapted = {
        name: getattr(used, name)
        for name in ("drop_top", "min_positives")
        if getattr(used, name) != getattr(settings, name)
    }
    return Selection(sorted(kept, key=lambda candidate: candidate.name), removed, adapted)


def _filter(
    ranked: Sequence[Candidate], patients: int, settings: Settings, too_mixed: Collection[str]
) -> dict[str, Reason]:
    """The reason for each removal."""
    seen = sum(len(candidate.positives) > 0 for candidate in ranked)
    too_frequent = math.floor(round(settings.drop_top * seen, 9))
    reasons: dict[str, Reason] = {}
    for rank, (name, positives, uncertain) in enumerate(ranked):
        if name.diagnosis in too_mixed:
            reasons[name.diagnosis] = "too_mixed"
        elif rank < too_frequent:
            reasons[name.diagnosis] = "too_frequent"
        elif len(positives) < settings.min_positives:
            reasons[name.diagnosis] = "with_too_few_positives"
        elif len(positives) + len(uncertain) == patients:
            reasons[name.diagnosis] = "without_negatives"
    return reasons


def _adapted(
    ranked: Sequence[Candidate], patients: int, settings: Settings, too_mixed: Collection[str]
) -> Settings:
    """Relax the thresholds until there are enough diagnoses for an interval, and no further.

    The least number of positives falls first. Only if that fails are the most frequent kept.
    """
    wanted = min(FEW_CLUSTERS, settings.size or FEW_CLUSTERS)
    floor = min(_FEWEST_POSITIVES, settings.min_positives)
    for drop_top in (settings.drop_top, 0.0):
        loosest = settings.model_copy(update={"drop_top": drop_top, "min_positives": floor})
        removed = _filter(ranked, patients, loosest, too_mixed)
        counts = [len(positives) for name, positives, _ in ranked if name.diagnosis not in removed]
        if len(counts) >= wanted:
            break
    least = min(settings.min_positives, min(counts[:wanted], default=floor))
    return loosest.model_copy(update={"min_positives": least})


def _spread_over_chapters(eligible: Sequence[Candidate], seed: int) -> list[Candidate]:
    """Shuffle, then deal one diagnosis from each chapter in turn."""
    dealt: Counter[str] = Counter()
    turn: dict[Name, tuple[int, int]] = {}
    for candidate in sorted(eligible, key=lambda entry: digest([seed, entry.name.diagnosis])):
        turn[candidate.name] = (dealt[candidate.name.chapter], len(turn))
        dealt[candidate.name.chapter] += 1
    return sorted(eligible, key=lambda candidate: turn[candidate.name])
