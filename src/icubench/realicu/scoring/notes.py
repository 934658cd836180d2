"""What a reader must know to read the scores rightly."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from icubench.core.stats import FEW_CLUSTERS
from icubench.models.encoders import WORDS
from icubench.realicu.answers import Prediction
from icubench.realicu.dataset.label_sets import LabelSet
from icubench.realicu.matching.interface import JUDGE, Matcher, matcher_settings
from icubench.realicu.scoring.coverage import failures_by_kind
from icubench.realicu.scoring.donors import Donors
from icubench.realicu.scoring.protocols import ScoringRules
from icubench.report.entrants import SCORING_VERSION

TRIVIAL_NOTE = (
    "'trivial' looks at no patient: at every window it gives these labels' commonest status, and "
    "the same lists, chosen for their Recall on these labels. Other fixed answers can score more, "
    "so judge a system by its skill."
)
JUDGE_NOTE = "Skill on lists is matched by strict rules and word overlap, and asks no judge."


def is_judge(matcher: Matcher | None) -> bool:
    """If so, skill has another matcher than the scores, which is said wherever it is shown."""
    return matcher is not None and matcher.choice == JUDGE


def skill_title(title: str, matcher: Matcher | None) -> str:
    return f"{title}; on lists by word overlap, not by the judge" if is_judge(matcher) else title


def settings_used(
    labels: LabelSet, protocol: ScoringRules, matcher: Matcher | None
) -> dict[str, str | float | None]:
    """What `method_notes` says, for a program."""
    about_labels = {"labels": labels.name, "labels_made_by": labels.maker.kind}
    edited = {"labels_edited": labels.maker.edited}
    rules = {"protocol": protocol.name, "top_k": protocol.top_k}
    version = {"scoring_version": SCORING_VERSION}
    for_skill = {"skill_matcher": WORDS} if is_judge(matcher) else {}
    return {**about_labels, **edited, **rules, **matcher_settings(matcher), **for_skill, **version}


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
    if labels.maker.kind == "charted":
        yield (
            "The staff's lists have no status and no red flags, and may leave out what was present "
            "or done. Their action score is agreement with recorded care. An item that the record "
            "already states can be copied from the prompt, so the others are scored apart."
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


def interval_note(patients: int) -> str:
    if patients < 2:
        return "There are no intervals, since they need two patients or more."
    rough = f" With fewer than {FEW_CLUSTERS} patients they are only a rough guide."
    return (
        f"Brackets hold 95% intervals from resampling the {patients:,} patients."
        f"{rough if patients < FEW_CLUSTERS else ''}"
    )


def skill_notes(windows: int, donors: Donors, matcher: Matcher | None) -> Iterator[str]:
    with_donors = len(donors.takers)
    setting = "hour and hospital" if donors.has_hospitals else "hour"
    cure = (
        "`icubench realicu sample BENCH --donors-for SET --name NEW` adds other patients at a "
        "set's hours. Run with --windows NEW, and score with the same labels."
    )
    if not with_donors:
        yield f"There is no skill score: no two patients were asked at the same {setting}. {cure}"
    elif with_donors < windows:
        yield (
            f"Skill leaves out {windows - with_donors:,} of {windows:,} windows, as no other "
            f"patient was asked at their {setting}."
            f"{f' {cure}' if 2 * with_donors < windows else ''}"
        )
    if with_donors and is_judge(matcher):
        yield JUDGE_NOTE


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
