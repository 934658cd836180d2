"""The reviewers' accuracy beside the systems', and their agreement (the paper's section 3.4)."""

from collections.abc import Sequence

from icubench.core.stats import Measure, estimate
from icubench.report.blocks import Grid, Score, Section, section
from icubench.report.entrants import Entrant
from icubench.report.sharing import SUPPRESSED, Sharing
from icubench.supmimic.dataset import SupMimicDataset
from icubench.supmimic.scoring import Scores
from icubench.supmimic.validation import read_validation


def reviewers_section(
    benchmark: SupMimicDataset, entrants: Sequence[Entrant[Scores]], sharing: Sharing
) -> list[Section]:
    if (validation := read_validation(benchmark)) is None:
        return []
    stay_of = {item.id: str(item.stay_id) for item in benchmark.items}

    def cells(accuracies: Sequence[Measure]) -> list[Score | str]:
        """The first is over all tasks, and so gives away the sum of the hidden ones."""
        whole = accuracies[0]
        patients = {m.task: [stay_of[item] for item in m.items] for m in accuracies}
        is_small = sharing.is_small(patients.pop(whole.task))
        shown = [] if is_small else [whole.task, *sharing.shown(patients)]
        return [Score(estimate(m)) if m.task in shown else SUPPRESSED for m in accuracies]

    theirs = validation.accuracies(benchmark)
    measures = {validation.who: theirs} | {
        entrant.name: [entrant.measure((m.task, m.metric)).only(m.items) for m in theirs]
        for entrant in entrants
    }
    accuracy = Grid(
        "Accuracy on the reviewed items",
        ["Who", "All", *(m.task for m in theirs[1:]), "Items"],
        [
            (who, *cells(accuracies), len(accuracies[0].items))
            for who, accuracies in measures.items()
            if accuracies[0].items
        ],
        "Reviewers read the text that models read. Their answers are pooled.",
    )
    return section(
        "Expert validation",
        f"Answered blind by {validation.who}.",
        accuracy,
        Grid.of(validation.kappas(benchmark), "Intervals resample diagnoses."),
        Grid.of(validation.categories()),
        Grid.of(validation.named_features(benchmark)) if sharing.shows_cases else None,
    )
