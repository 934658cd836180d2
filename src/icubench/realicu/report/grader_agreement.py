"""The report's section on how far the grader agrees with clinicians, and they with each other."""

from collections.abc import Sequence

from icubench.core.stats import estimate
from icubench.realicu.grading.clinicians import FIGURES, FIGURES_NOTE, ClinicianGrades, agreements
from icubench.realicu.grading.run import grade_run
from icubench.realicu.scoring import Scores
from icubench.report.blocks import Grid, Row, Score, Section, section
from icubench.report.entrants import Scored
from icubench.report.sharing import SUPPRESSED, Sharing

_LEAD = (
    "Reviewers graded a random sample of the advice, blind to the system and to the grader. Read "
    "the grader's agreement with them beside theirs with each other."
)


def grader_agreement(runs: Sequence[Scored[Scores]], sharing: Sharing) -> list[Section]:
    """A table for each run whose grades were checked with `icubench review --grades`."""
    grids = []
    for run in (scored.run for scored in runs):
        reviewed = ClinicianGrades.saved(run.folder)
        if not (reviewed and (graded := grade_run(run))):
            continue
        rows: list[Row] = []
        for who, figures in agreements(reviewed, graded).items():
            if count := len(figures[0].items):
                scores = [Score(estimate(sharing.scorable(figure))) for figure in figures]
                is_shown = sharing.shows(len(set(figures[0].clusters)))
                rows.append([who, *scores, count if is_shown else SUPPRESSED])
        title = "Agreement on grades"
        if len(runs) > 1:
            title += f" in {run.folder.resolve().name}"
        caption = f"The grader is {graded.grader}; the reviewers are {reviewed.who}. {FIGURES_NOTE}"
        grids.append(Grid(title, ("Between", *FIGURES, "Recommendations"), rows, caption))
    return section("The grader against clinicians", _LEAD, *grids)
