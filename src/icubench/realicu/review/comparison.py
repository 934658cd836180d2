"""The reviewers' labels side by side: agreement, consensus, and what is left to adjudicate."""

from collections.abc import Mapping
from functools import cached_property

from icubench.core.estimates import estimate_text
from icubench.core.files import digest
from icubench.core.result import Cell, Table
from icubench.core.stats import estimate
from icubench.realicu.agreement.consensus import Candidate, consensus, is_majority
from icubench.realicu.agreement.measures import agreement_measures
from icubench.realicu.agreement.overlap import MISSED, PROBLEMS, RED_FLAGS, overlaps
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

_LISTS = {"problems": PROBLEMS, "missed": MISSED, "red_flags": RED_FLAGS}  # by field of the form
_TOPICS = {
    None: "Patient status",
    PROBLEMS: "Acute problems",
    MISSED: "Missed actions",
    RED_FLAGS: "Red flags",
}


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
        """The coordinator's labels, except the `outdated` ones."""
        labels: dict[Span, WindowLabel] = {}
        for number, body in self._finished.rulings.items():
            if number not in self.outdated:
                labels |= self._label(number, body)
        return labels

    @cached_property
    def outdated(self) -> set[int]:
        """The items at which a reviewer has changed a label since the coordinator ruled."""
        return {
            number
            for number, body in self._finished.rulings.items()
            if body["basis"] not in self.bases(number)
        }

    def bases(self, number: int) -> list[str]:
        """What a ruling on the present answers has as its `basis`. The second is that of 0.1.0."""
        if not (answers := self._answers.get(number)):
            return []
        verdicts = {name: Form.model_validate(body).verdicts for name, body in answers.items()}
        return [digest(verdicts), digest(answers)]

    @cached_property
    def disputes(self) -> dict[int, Dispute]:
        """Every window with a lost label or a ruling, so that no ruling lapses unseen."""
        lost: dict[Span, list[str]] = {}
        for candidate in self.consensus.candidates:
            if not candidate.kept:
                lost.setdefault(candidate.span, []).append(_topic(candidate))
        disputes = {}
        for number, item in self._finished.items.items():
            about = list(dict.fromkeys(lost.get(span_of(item), ())))
            is_ruled, is_outdated = number in self._finished.rulings, number in self.outdated
            if about or is_ruled:
                disputes[number] = Dispute(about, is_ruled and not is_outdated, is_outdated)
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
            grades = [body["actions"][place]["grade"] for body in answers.values()]
            if is_majority(grades.count("routine"), len(grades)):  # which no label holds
                action.grade = "routine"
        form.basis = self.bases(item.id)[0]
        return form

    def suggestions(self, item: Item) -> Mapping[str, list[Json]]:
        """By list, every entry with who gave it. An earlier ruling may lack agreed ones too."""
        span, answers = span_of(item), self._answers[item.id]
        offered: dict[str, list[Json]] = {part: [] for part in _LISTS}
        for part, listed in _LISTS.items():
            for candidate in self.consensus.candidates:
                if (candidate.span, candidate.listed, candidate.event_id) == (span, listed, None):
                    evidence = {
                        event_id
                        for reviewer, wording in candidate.wordings.items()
                        for entry in answers[reviewer][part]
                        if entry["name"].strip().lower() == wording.lower()
                        for event_id in entry["evidence"]
                    }
                    name, by = (
                        next(iter(candidate.wordings.values())),
                        ", ".join(candidate.wordings),
                    )
                    offered[part].append({"name": name, "evidence": sorted(evidence), "by": by})
        return offered

    def _label(self, number: int, body: Json) -> dict[Span, WindowLabel]:
        item = self._finished.items[number]
        span = span_of(item)
        return {span: Form.model_validate(body).as_label(item, self._entered[span.stay])}


def _topic(candidate: Candidate) -> str:
    return _TOPICS[candidate.listed] if candidate.event_id is None else "Actions taken"
