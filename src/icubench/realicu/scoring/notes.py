"""What a reader must know to read the scores rightly."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from icubench.core.stats import FEW_CLUSTERS
from icubench.realicu.answers import Prediction
from icubench.realicu.dataset.label_sets import LabelSet
from icubench.realicu.matching.interface import Matcher, matcher_settings
from icubench.realicu.scoring.coverage import failures_by_kind
from icubench.realicu.scoring.protocols import ScoringRules

TRIVIAL_NOTE = (
    "'trivial' looks at no patient: at every window it gives these labels' commonest status, and "
    "the same lists, chosen for their Recall on these labels. It is no floor for macro-F1, where "
    "guessing at the labels' own rates gets 0.33 on three classes."
)


def settings_used(
    labels: LabelSet, protocol: ScoringRules, matcher: Matcher | None
) -> dict[str, str | float | None]:
    """What `method_notes` says, for a program."""
    about_labels = {"labels": labels.name, "labels_made_by": labels.maker.kind}
    edited = {"labels_edited": labels.maker.edited}
    rules = {"protocol": protocol.name, "top_k": protocol.top_k}
    return {**about_labels, **edited, **rules, **matcher_settings(matcher)}


def method_notes(
    labels: LabelSet, protocol: ScoringRules, matcher: Matcher | None
) -> Iterator[str]:
    matched_by = f"; matcher {matcher.description}" if matcher else ""
    yield (
        f"The labels '{labels.name}' are {labels.maker.description}; "
        f"protocol {protocol.name}{matched_by}."
    )
    if labels.maker.rule_derived:
        yield (
            "Rule-derived labels are not clinical judgement. Their action score is agreement with "
            "recorded care: it rewards imitating what was done, right or wrong."
        )
    yield from matcher.notes if matcher else ()


def circularity_notes(
    labels: LabelSet, systems: Collection[str], model: str | None
) -> Iterator[str]:
    if labels.maker.rule_derived and "rules" in systems:
        yield (
            "'rules' is a rule-based system scored on rule-derived labels. It shares their "
            "criteria and wording, so its scores are inflated and cannot be compared with others'."
        )
    if model in labels.maker.models:
        yield f"{model} had a hand in these labels and is scored on them, which may favour it."


def interval_note(stays: int) -> str:
    if stays < 2:
        return "There are no intervals, since they need two stays or more."
    rough = f" With fewer than {FEW_CLUSTERS} stays they are only a rough guide."
    return (
        f"Brackets hold 95% intervals from resampling the {stays:,} stays."
        f"{rough if stays < FEW_CLUSTERS else ''}"
    )


def failure_notes(predictions: Mapping[str, Sequence[Prediction]]) -> Iterator[str]:
    for system, made in predictions.items():
        if failures := failures_by_kind(made):
            kinds = ", ".join(f"{count:,} {kind}" for kind, count in failures.most_common())
            yield (
                f"{system}: {failures.total():,} of {len(made):,} predictions failed ({kinds}). "
                "A failure counts as a wrong status and as empty lists."
            )


def missing_notes(missing: Mapping[str, int], protocol: ScoringRules) -> Iterator[str]:
    treatment = "count as wrong" if protocol.missing_is_wrong else "are left out of the scores"
    for system, count in missing.items():
        if count:
            yield f"{system}: {count:,} expected predictions are missing; they {treatment}."
