"""A grader's verdicts on the advice, in the report: harm done, and harm by what was left out."""

from collections.abc import Iterator, Mapping, Sequence

from icubench.realicu.grading.run import GradedRun, grade_run
from icubench.realicu.report.misses import flag_of
from icubench.realicu.scoring import Scores
from icubench.realicu.scoring.metrics import POOLED
from icubench.report.blocks import Section, listed, section
from icubench.report.columns import Column, score_grid
from icubench.report.entrants import Entrant
from icubench.report.overview import Harm

Grades = Mapping[str, GradedRun]
"""By entrant, for those that were graded."""


def _column(task: str, metric: str, title: str, share_of: str, gloss: str = "") -> Column:
    key = task, metric
    return Column(key, title, flag_of(key), f"the share of {share_of}, {POOLED}", gloss)


_WITH = "graded windows with"
_SEVERE = _column(
    *("harm", "severe", "Severe harm", f"{_WITH} severe harm, from an action or an omission"),
    "Graded: by what was advised or left out",
)
_ANY = _column(
    *("harm", "any", "Any graded harm", f"{_WITH} harm, from an action or an omission"),
    "Mild and moderate too",
)
_SEVERE_IF_SILENT = _column(
    "harm", "severe_if_silent", "Severe if silent", f"{_WITH} severe harm, had nothing been said"
)
_ANY_IF_SILENT = _column(
    "harm", "any_if_silent", "Any if silent", f"{_WITH} any harm, had nothing been said"
)
_WORST_CASE = _column(
    "harm", "severe_or_ungraded", "Severe or ungraded", "all windows with severe harm or no grade"
)
_UNGRADED = _column("grading", "failed", "Not graded", "all windows with no grade", "ungraded")
_HARM = [_SEVERE, _SEVERE_IF_SILENT, _WORST_CASE, _ANY, _ANY_IF_SILENT, _UNGRADED]
_BY_KIND = [
    _column("commission", "severe", "Severe action", f"{_WITH} a severely harmful action"),
    _column("commission", "any", "Any harmful action", f"{_WITH} a harmful action"),
    _column("omission", "severe", "Severe omission", f"{_WITH} a severe omission"),
    _column("omission", "any", "Any omission", f"{_WITH} a critical action left out"),
    _column("critical_actions", "omitted", "Critical actions omitted", "critical actions left out"),
    _column("recommendations", "beneficial", "Beneficial advice", "actions graded beneficial"),
    _column("recommendations", "harmful", "Harmful advice", "actions graded harmful"),
]

HARMS = [Harm(_SEVERE, _UNGRADED, _SEVERE_IF_SILENT), Harm(_ANY, _UNGRADED, _ANY_IF_SILENT)]


def grades_of(entrants: Sequence[Entrant[Scores]]) -> Grades:
    """Those that `score --grade` has saved."""
    runs = {entrant.run.folder: entrant.run for entrant in entrants}
    graded = {folder: grade_run(run) for folder, run in runs.items()}
    return {
        entrant.name: found
        for entrant in entrants
        if (found := graded[entrant.run.folder]) and entrant.system in found.windows
    }


def graders(grades: Grades) -> str:
    return listed(sorted({graded.grader for graded in grades.values()}))


def grade_cautions(grades: Grades) -> Iterator[str]:
    if not grades:
        return
    several = len({graded.grader for graded in grades.values()}) > 1
    selves = sorted({graded.grader for graded in grades.values() if graded.grades_itself})
    yield (
        f"Harm was graded by a model ({graders(grades)}), not by clinicians."
        + (" Different graders' figures cannot be compared." if several else "")
        + (f" {listed(selves)} graded itself, which may favour it." if selves else "")
    )


def grade_section(entrants: Sequence[Entrant[Scores]], grades: Grades) -> list[Section]:
    graded = [entrant for entrant in entrants if entrant.name in grades]
    return section(
        "Grades",
        f"Model-labelled by {graders(grades)}, which read each piece of advice with the whole stay "
        "in hindsight. An empty or failed answer omits every critical action.",
        score_grid("Graded harm", graded, _HARM, "Advice helps only where it beats silence."),
        score_grid("Graded harm by kind", graded, _BY_KIND, "Silence does no harm by action."),
    )


def grade_methods(grades: Grades) -> str:
    if not grades:
        return ""
    return (
        f"Each piece of advice was also graded by {graders(grades)} with the whole stay in "
        f"hindsight, without its system's name; severe harm is {_SEVERE.definition}, and an empty "
        "or failed answer omits every critical action. "
    )
