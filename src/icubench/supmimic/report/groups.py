"""SUP-MIMIC's scores by chapter of diagnoses, and by hospital."""

from collections.abc import Sequence

from icubench.core.result import Cell
from icubench.report import charts
from icubench.report.blocks import Chart, Grid, Score, Section, section
from icubench.report.charts import Labels, exact
from icubench.report.entrants import Entrant
from icubench.report.sharing import Sharing
from icubench.supmimic.dataset import TASKS
from icubench.supmimic.report import cases as pairs
from icubench.supmimic.report.results import Entrants, rivals_among
from icubench.supmimic.scoring import Scores

_STARS = (0.05, 0.01, 0.001)
_STARS_CAPTION = "Differs from BA at a Holm p below 0.05 (*), 0.01 (**) or 0.001 (***)."


def chapters(entrants: Entrants, sharing: Sharing) -> list[Section]:
    maps: list[Chart | None] = []
    rows: list[Sequence[Cell | Score]] = []
    for entrant in rivals_among(entrants):
        shown = _shown_chapters(entrant, sharing)
        cells: dict[tuple[str, str], float] = {}
        marks: dict[tuple[str, str], str] = {}
        scored = entrant.scores.analyses[entrant.system].chapters
        for cell in sorted(scored, key=lambda cell: (cell.chapter, TASKS.index(cell.task))):
            place = cell.chapter, cell.task
            if place in shown:
                # The test against BA would tell of a hidden BA.
                p, p_holm = (cell.p, cell.p_holm) if (cell.chapter, "BA") in shown else (None, None)
                cells[place] = cell.accuracy
                marks[place] = "*" * sum(p_holm is not None and p_holm < level for level in _STARS)
                link = {
                    "who": entrant.name,
                    "show": pairs.wrong_in(cell.task),
                    "group": cell.chapter,
                }
                accuracy = Score(exact(cell.accuracy), link)
                rows.append((entrant.name, *place, cell.diagnoses, accuracy, p, p_holm))
        caption = _STARS_CAPTION if any(marks.values()) else ""
        labels = Labels(f"Accuracy by chapter: {entrant.name}", "", "", caption)
        maps.append(charts.heat_map(labels, cells, marks))
    anova = [
        (entrant.name, *test)
        for entrant in rivals_among(entrants)
        for test in entrant.scores.analyses[entrant.system].anova
        if test.p is not None and entrant.measure((test.task, "accuracy")).items
    ]
    header = ["System", "Chapter", "Task", "Diagnoses", "Accuracy", "p against BA", "Holm p"]
    return section(
        "By chapter",
        "Each diagnosis weighs the same within its ICD-9 chapter.",
        *maps,
        Grid("Accuracy by chapter", header, rows, "Paired t-tests over a chapter's diagnoses."),
        Grid("One-way ANOVA over chapters", ["System", "Task", "F", "p"], anova),
    )


def _shown_chapters(entrant: Entrant[Scores], sharing: Sharing) -> set[tuple[str, str]]:
    """By (chapter, task). A task's chapters add up to its accuracy, so they are hidden with it."""
    diagnoses = entrant.scores.benchmark.diagnoses
    shown: set[tuple[str, str]] = set()
    for task in TASKS:
        items = (item for item in entrant.scores.items if item.task == task)
        counts = sharing.counts((diagnoses[i.diagnosis].chapter, str(i.stay_id)) for i in items)
        if entrant.measure((task, "accuracy")).items:
            shown |= {(chapter, task) for chapter, count in counts.items() if count}
    return shown


def hospitals(entrants: Entrants) -> list[Section]:
    rows: list[Sequence[Cell | Score]] = []
    for entrant in rivals_among(entrants):
        if found := entrant.scores.by_hospital:
            for (hospital, system, key), score in found.scores.items():
                if system == entrant.system:
                    skill = found.skill.get((hospital, system, key), exact(None))
                    named = hospital, found.titles[key], entrant.name
                    rows.append((*named, found.patients[hospital, key], Score(skill), Score(score)))
    order = list(dict.fromkeys(row[:2] for row in rows))
    return section(
        "By hospital",
        "Hospitals differ in their patients and in how they code, so a gap need not be the "
        "system's. A pair may span two hospitals, so these are scores of single items.",
        Grid(
            "Scores by hospital",
            ["Hospital", "Measure", "System", "Patients", "Skill", "Score"],
            sorted(rows, key=lambda row: order.index(row[:2])),
        ),
    )
