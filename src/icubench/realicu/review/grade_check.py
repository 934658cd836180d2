"""Checking the grader: clinicians grade a sample of the same advice, on the same scale."""

import random
from collections import Counter
from collections.abc import Sequence

from icubench.core.errors import InputError
from icubench.core.estimates import estimate_text
from icubench.core.result import Result, Table
from icubench.core.stats import estimate
from icubench.realicu.dataset.folder import open_benchmark
from icubench.realicu.grading.clinicians import (
    FIGURES,
    FIGURES_NOTE,
    ClinicianGrades,
    ReviewedRecommendation,
    agreements,
)
from icubench.realicu.grading.run import grade_run
from icubench.realicu.grading.scale import GRADES
from icubench.realicu.review.patient import PATIENT_VIEW, Patients
from icubench.realicu.review.windows import span_of, window_title
from icubench.report.assets import own_assets
from icubench.report.cases import Json
from icubench.review.database import Item
from icubench.review.study import Choices, Export, Finished, Study
from icubench.runs.folder import Run

_RECOMMENDATIONS = 100


class GradeCheck(Study):
    """An item holds neither a system's name nor a verdict, so neither can reach a reviewer."""

    title, name = "Grade advice", "grades"
    assets = (*PATIENT_VIEW, *own_assets(__file__, "advice.js"))

    def __init__(self, run: Run, size: int | None) -> None:
        if (graded := grade_run(run)) is None:
            raise InputError(
                f"{run.folder} has no grades to check. "
                f"Get them with `icubench score {run.folder} --grade SPEC`."
            )
        self._graded, self._size = graded, size or _RECOMMENDATIONS
        self._benchmark = open_benchmark(run.benchmark)
        self._patients = Patients(self._benchmark)
        self.access, self.folder = run.manifest.access, run.folder
        self.settings = {
            "study": "grades",
            "benchmark": self._benchmark.fingerprint,
            "size": self._size,
        }

    def sample(self) -> list[Item]:
        """Whole answers, since reading the patient is the work. Verdicts play no part."""
        windows = (window for given in self._graded.windows.values() for window in given)
        graded = sorted({w.advice for w in windows if w.grading and w.advice.recommendations})
        if not graded:
            raise InputError(f"{self.folder} has no graded recommendation. Give another run.")
        drawn, wanted = [], self._size
        for advice in random.Random(0).sample(graded, len(graded)):
            if shown := advice.recommendations[:wanted]:
                drawn.append((advice.span, advice.key, shown))
                wanted -= len(shown)
        items: list[Item] = []
        answers_at = Counter[object]()
        for span, key, shown in sorted(drawn):  # within a window by digest, which tells nothing
            answers_at[span] += 1
            title = f"{window_title(span)}, advice {answers_at[span]}"
            subject = f"Stay {self._benchmark.stay(span.stay).stay_id}"
            content = {"span": span, "advice": key, "recommendations": shown}
            items.append(Item(len(items) + 1, "advice", subject, title, content))
        return items

    def record(self, item: Item) -> Json:
        return self._patients.record(span_of(item).stay)

    def question(self, item: Item, earlier: Sequence[Json]) -> Json:
        return {
            **self._patients.at(span_of(item)),
            "recommendations": item.content["recommendations"],
            "scale": GRADES,
            "blank": Choices().model_dump(),
        }

    def unblinded(self, item: Item, finished: Finished) -> Json:
        grading = self._graded.gradings.get(item.content["advice"])
        verdicts = grading and [graded.grade for graded in grading.recommendations]
        return {**self.question(item, []), "grader": verdicts}

    def checked(self, item: Item, body: Json, *, done: bool) -> Json:
        places = [str(place) for place in range(len(item.content["recommendations"]))]
        return Choices.model_validate(body).checked(places, GRADES, done=done)

    def results(self, finished: Finished) -> Result:
        if not finished.answers:
            return Result({}, "Agreement appears once a reviewer has finished an item.")
        rows = [
            (who, *(estimate_text(estimate(figure)) for figure in figures), len(figures[0].items))
            for who, figures in agreements(_grades(finished, False), self._graded).items()
        ]
        title = f"Agreement on grades, with {self._graded.grader} as the grader"
        table = Table(title, ("Between", *FIGURES, "Recommendations"), rows)
        return Result({}, tables=[table], notes=[FIGURES_NOTE])

    def export(self, finished: Finished, choices: Export) -> Result:
        if not finished.answers:
            raise InputError("There is nothing to export until an item has been finished.")
        grades = _grades(finished, choices.clinicians)
        path = grades.save(self.folder)
        text = (
            f"Saved the grades that {grades.who} gave {len(grades.recommendations):,} "
            f"recommendations in {path}. Reports on this run show their agreement with the grader."
        )
        return Result({"file": str(path)}, text)


def _grades(finished: Finished, clinicians: bool) -> ClinicianGrades:
    reviewed = []
    for number, bodies in finished.answers.items():
        item = finished.items[number]
        reviewed += [
            ReviewedRecommendation(
                stay=span_of(item).stay,
                start_hour=span_of(item).start_hour,
                advice=item.content["advice"],
                number=place + 1,
                name=name,
                grades={reviewer: body["choices"][str(place)] for reviewer, body in bodies.items()},
            )
            for place, (name, _) in enumerate(item.content["recommendations"])
        ]
    return ClinicianGrades(clinicians=clinicians, recommendations=reviewed)
