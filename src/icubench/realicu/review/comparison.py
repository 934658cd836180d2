"""The reviewers' labels side by side: agreement, consensus, and what is left to adjudicate."""

from collections.abc import Mapping
from functools import cached_property

from icubench.core.estimates import estimate_text
from icubench.core.files import digest
from icubench.core.result import Cell, Table
from icubench.core.stats import estimate
from icubench.realicu.agreement.consensus import consensus
from icubench.realicu.agreement.measures import agreement_measures
from icubench.realicu.agreement.overlap import overlaps
from icubench.realicu.agreement.summary import TITLES
from icubench.realicu.answers import WindowLabel
from icubench.realicu.dataset.folder import RealIcuDataset
from icubench.realicu.dataset.label_files import Span
from icubench.realicu.matching.interface import Matcher
from icubench.realicu.review.form import Form, blank_form, filled_form
from icubench.realicu.review.windows import span_of
from icubench.report.cases import Json
from icubench.review.database import Item
from icubench.review.study import Dispute, Finished


class Comparison:
    """Of the windows that two or more reviewers have finished."""

    def __init__(self, benchmark: RealIcuDataset, finished: Finished, matcher: Matcher) -> None:
        self._finished, self.matcher = finished, matcher
        self._entered = {stay.name: stay.enter for stay in benchmark.stays}
        self._answers = {n: bodies for n, bodies in finished.answers.items() if len(bodies) > 1}
        self.windows_left = len(finished.items) - len(self._answers)
        sets: dict[str, dict[Span, WindowLabel]] = {}
        for number, bodies in self._answers.items():
            for reviewer, body in bodies.items():
                sets.setdefault(reviewer, {}).update(self._label(number, body))
        self.sets = dict(sorted(sets.items()))
        self._overlaps = [pair for pair in overlaps(self.sets, matcher) if pair.windows]
        self.consensus = consensus(self.sets, self._overlaps)

    @cached_property
    def adjudicated(self) -> dict[Span, WindowLabel]:
        """The coordinator's labels, except where a reviewer has changed an answer since."""
        labels: dict[Span, WindowLabel] = {}
        for number, body in self._finished.rulings.items():
            if body["basis"] == digest(self._answers.get(number)):
                labels |= self._label(number, body)
        return labels

    @cached_property
    def disputes(self) -> dict[int, Dispute]:
        lost = {(label.span, label.task) for label in self.consensus.candidates if not label.kept}
        disputes = {}
        for number, bodies in self._answers.items():
            span = span_of(self._finished.items[number])
            harmful = {
                frozenset(a["id"] for a in body["actions"] if a["grade"] == "potentially_harmful")
                for body in bodies.values()
            }
            about = [title for task, title in TITLES.items() if (span, task) in lost]
            if len(harmful) > 1:
                about.append("Harmful actions")
            if about:
                disputes[number] = Dispute(about, span in self.adjudicated)
        return disputes

    @cached_property
    def table(self) -> Table:
        """The paper's Tables 1 and 11. Adjudication has no part in it."""
        scores = {(m.task, m.metric): estimate(m) for m in agreement_measures(self._overlaps)}
        rows: list[list[Cell]] = []
        for task, title in TITLES.items():
            raw, kept = self.consensus.keep_counts(task)
            figures = [estimate_text(scores.get((task, metric))) for metric in ("f1", "kappa")]
            rows.append([title, *figures, scores[task, "f1"].n, f"{kept:,} of {raw:,}"])
        columns = ("Task", "F1", "Cohen's kappa", "Windows", "Labels agreed")
        return Table("Agreement before adjudication", columns, rows)

    def starting_point(self, item: Item) -> Form:
        """What the reviewers agree on, for the coordinator to complete."""
        answers, agreed = self._answers[item.id], self.consensus.labels.get(span_of(item))
        form = filled_form(item, agreed) if agreed else blank_form(item)
        for place, action in enumerate(form.actions):
            grades = {body["actions"][place]["grade"] for body in answers.values()}
            action.grade = grades.pop() if len(grades) == 1 else action.grade
        form.basis = digest(answers)
        return form

    def suggestions(self, item: Item) -> Mapping[str, list[Json]]:
        """By list, the entries that found no agreement, each with who gave it."""
        span, answers = span_of(item), self._answers[item.id]
        lost = {
            (candidate.task, name, wording)
            for candidate in self.consensus.candidates
            if candidate.span == span and not candidate.kept
            for name, wording in candidate.wordings.items()
        }
        tasks = {"problems": "active_risks", "missed": "recommendation", "red_flags": "red_flags"}
        return {
            part: [
                {**entry, "by": name}
                for name, body in answers.items()
                for entry in body[part]
                if (task, name, entry["name"].strip()) in lost
            ]
            for part, task in tasks.items()
        }

    def _label(self, number: int, body: Json) -> dict[Span, WindowLabel]:
        item = self._finished.items[number]
        span = span_of(item)
        return {span: Form.model_validate(body).as_label(item, self._entered[span.stay])}
