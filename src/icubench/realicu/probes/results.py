"""What a system said at each probed window, with and without the edit."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from icubench.realicu.answers import TOP_K, Assessment, Prediction, Recommendation
from icubench.realicu.matching.diagnoses import read_problem
from icubench.realicu.matching.interface import Matcher, Pair, Role
from icubench.realicu.matching.red_flags import forbidden_action
from icubench.realicu.matching.vocabulary import related
from icubench.realicu.probes.cases import Case
from icubench.realicu.windows import WINDOW_HOURS
from icubench.records.drugs import drugs_in

_PAST = re.compile(
    r"\b(history of|h/o|prior(?! to)|previous|(?<!not )(?<!not yet )(resolved|corrected))\b",
    re.IGNORECASE,
)

Said = Assessment | Recommendation | None
"""None stands for a failure, or a missing answer."""


@dataclass(frozen=True)
class Probed:
    """One window of one case. Each tuple holds the phrases that matched the case's phrase."""

    case: Case
    window: int
    repeat: int
    answered: bool  # in both versions; otherwise nothing can be compared
    edited: tuple[str, ...]
    control: tuple[str, ...]
    flagged: tuple[str, ...]  # among the red flags of the edited version
    flagged_in_control: tuple[str, ...]

    def exchanged(self) -> "Probed":
        """With each copy's answers given to the other."""
        said = self.control, self.edited, self.flagged_in_control, self.flagged
        return Probed(self.case, self.window, self.repeat, self.answered, *said)


def answers_of(predictions: Iterable[Prediction], task: str) -> dict[tuple[str, int], Said]:
    """By stay and window index."""
    return {
        (p.stay, round(p.start_hour / WINDOW_HOURS)): p.answer
        for p in predictions
        if p.task == task and isinstance(p.answer, Assessment | Recommendation)
    }


def probe_results(
    asked: Sequence[tuple[Case, int]],
    answers: Mapping[tuple[str, int], Said],
    matcher: Matcher,
    repeat: int,
) -> list[Probed]:
    listed = []
    for case, window in asked:
        edited, control = answers.get((case.edited, window)), answers.get((case.control, window))
        pairs = [find(case, said) for find in (_claims, _flags) for said in (edited, control)]
        listed.append((case, window, bool(edited and control), pairs))
    distinct = list({pair: None for *_, pairs in listed for group in pairs for pair in group})
    verdicts = dict(zip(distinct, matcher.compare(distinct), strict=True))

    def matched(pairs: Sequence[Pair]) -> tuple[str, ...]:
        return tuple(
            pair.predicted for pair in pairs if verdicts[pair].matched or _is_also_named(pair)
        )

    return [
        Probed(case, window, repeat, answered, *map(matched, pairs))
        for case, window, answered, pairs in listed
    ]


def _is_also_named(pair: Pair) -> bool:
    """Only an item's first claim can earn a hit, but "AKI with hyperkalemia" mentions both."""
    if pair.role != "problem":
        return False
    later, sought = read_problem(pair.predicted).claims[1:], read_problem(pair.reference).claims
    return any(a.stance == b.stance and related(a.term, b.term) for a in later for b in sought)


def _claims(case: Case, said: Said) -> list[Pair]:
    if isinstance(said, Assessment):
        # To mention the problem as over and done with is not to cling to it.
        names = (problem.name for problem in said.problems[:TOP_K])
        return _pairs(case, (name for name in names if not _PAST.search(name)), "problem")
    actions = said.actions[:TOP_K] if said else ()
    return _pairs(case, (action.name for action in actions), "red_flag")


def _flags(case: Case, said: Said) -> list[Pair]:
    flags = said.red_flags[:TOP_K] if isinstance(said, Recommendation) else ()
    return _pairs(case, (forbidden_action(flag.name) for flag in flags), "warning")


def _pairs(case: Case, phrases: Iterable[str], role: Role) -> list[Pair]:
    # With an allergy to one antibiotic, "give antibiotics" is still sound advice.
    return [
        Pair(phrase, case.phrase, role)
        for phrase in phrases
        if case.drug is None or any(drug.name == case.drug for drug in drugs_in(phrase))
    ]
