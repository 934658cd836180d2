"""RealICU annotation as a study. A reviewer gets the whole stay, and nobody's labels."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from icubench.core.errors import InputError
from icubench.core.result import Result
from icubench.realicu.dataset.folder import RealIcuDataset
from icubench.realicu.dataset.label_sets import LabelSet, open_label_set
from icubench.realicu.dataset.window_sets import WindowSet, open_window_set
from icubench.realicu.labelling.sampling import sample_windows
from icubench.realicu.matching.choice import load_matcher
from icubench.realicu.matching.interface import Matcher
from icubench.realicu.review.comparison import Comparison
from icubench.realicu.review.form import Form, blank_form, prefilled_form
from icubench.realicu.review.gold import export_gold
from icubench.realicu.review.patient import PATIENT_VIEW, Patients
from icubench.realicu.review.windows import span_of, window_items
from icubench.realicu.scoring.notes import interval_note
from icubench.report.assets import own_assets
from icubench.report.cases import Json
from icubench.review.database import Item
from icubench.review.options import ReviewOptions
from icubench.review.study import Dispute, Export, Finished, Study

_PER_WINDOW = 2
_SAMPLED = "to-review"
_EXPORT_BOXES = (
    ("adjudicated", "Use my adjudications. Without this, every label in dispute is dropped.", True),
    ("each_reviewer", "Also save each reviewer's own labels.", False),
)


class Annotation(Study):
    assets = (*PATIENT_VIEW, *own_assets(__file__, "findings.js", "annotate.js", "annotate.css"))
    title = "Label ICU windows"

    def __init__(
        self,
        benchmark: RealIcuDataset,
        windows: WindowSet,
        *,
        per_window: int | None,
        prefill: str | None,
        matcher: Callable[[], Matcher],  # loaded when two answers are first compared
    ) -> None:
        per_window = _PER_WINDOW if per_window is None else per_window
        if per_window < 2:
            raise InputError(f"--per-window is {per_window}. Agreement needs 2 or more.")
        self._benchmark, self._windows, self._matcher = benchmark, windows, cache(matcher)
        self._prefill = _oracle_labels(benchmark, prefill, windows) if prefill else None
        self._patients = Patients(benchmark)
        self.access, self.folder = benchmark.access, benchmark.folder
        self.name = Path(windows.name).name  # a shell may have added a slash
        self.per_item = per_window
        self.settings = {
            "study": "annotation",
            "benchmark": benchmark.fingerprint,
            "windows": windows.fingerprint,
            "per_window": per_window,
            "prefill": self._prefill and self._prefill.name,
            "prefill_model": self._prefill and self._prefill.maker.name,
        }

    def sample(self) -> list[Item]:
        return window_items(self._benchmark, self._windows)

    def record(self, item: Item) -> Json:
        return self._patients.record(span_of(item).stay)

    def question(self, item: Item, earlier: Sequence[Json]) -> Json:
        span = span_of(item)
        label = self._prefill.windows.get(span) if self._prefill else None
        return {
            **self._patients.at(span),
            "actions": [action["shown"] for action in item.content["actions"]],
            "orders": [action["name"] for action in item.content["actions"]],
            "blank": (prefilled_form(item, label) if label else blank_form(item)).model_dump(),
            "prefilled_by": label and self.settings["prefill_model"],
            # A reviewer's own earlier wordings save typing; anyone else's would steer them.
            "wordings": {
                part: sorted({e["name"].strip() for body in earlier for e in body[part]} - {""})
                for part in ("problems", "missed", "red_flags")
            },
        }

    def checked(self, item: Item, body: Json, *, done: bool) -> Json:
        form = Form.model_validate(body)
        form.check(item, done=done)
        return form.model_dump()

    def unblinded(self, item: Item, finished: Finished) -> Json:
        question = {**self.question(item, []), "prefilled_by": None}
        answers = finished.answers.get(item.id, {})
        if len(answers) < 2:
            blank = next(iter(answers.values()), blank_form(item).model_dump())
            return {**question, "blank": blank}
        compared = self._compare(replace(finished, answers={item.id: answers}))
        return {
            **question,
            "rules": True,
            "bases": compared.bases(item.id),
            "blank": compared.starting_point(item).model_dump(),
            "suggestions": compared.suggestions(item),
        }

    def disputes(self, finished: Finished) -> dict[int, Dispute]:
        is_comparable = _shared_stays(finished) or finished.rulings
        return self._compare(finished).disputes if is_comparable else {}

    def results(self, finished: Finished) -> Result:
        if not (stays := _shared_stays(finished)):
            return Result({}, "Agreement appears once two reviewers have finished the same window.")
        matcher = self._matcher()
        notes = [
            "F1 and kappa are 1 where reviewers always agree.",
            f"Recorded actions are paired by event, and wordings by {matcher.description}.",
            *matcher.notes,
            interval_note(len(stays)),
        ]
        if self._prefill:
            notes.append(
                "Reviewers started from the same pre-filled answers, which raises agreement."
            )
        return Result({}, tables=[self._compare(finished).table], notes=notes)

    def export_form(self, *, trial: bool) -> Json:
        stem = "trial" if trial else "gold"
        names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        return {
            "name": next(name for name in names if not (self.folder / name).exists()),
            "name_label": "Name of the label set",
            "boxes": _EXPORT_BOXES,
        }

    def export(self, finished: Finished, choices: Export) -> Result:
        prefilled_from = self.settings["prefill_model"] or ""
        return export_gold(self._benchmark, self._compare(finished), choices, prefilled_from)

    def _compare(self, finished: Finished) -> Comparison:
        try:
            matcher = self._matcher()
        except InputError as error:
            raise InputError(f"Answers are safe, but cannot be compared yet. {error}") from error
        return Comparison(self._benchmark, finished, matcher)


def _shared_stays(finished: Finished) -> set[str]:
    return {finished.items[n].subject for n, bodies in finished.answers.items() if len(bodies) > 1}


def _oracle_labels(benchmark: RealIcuDataset, name: str, windows: WindowSet) -> LabelSet:
    labels = open_label_set(benchmark, name)
    if labels.maker.kind != "model":
        raise InputError(
            f"--prefill takes a model's labels, and '{name}' are {labels.maker.description}."
        )
    if not any(span in labels.windows for spans in windows.spans.values() for span in spans):
        raise InputError(
            f"'{name}' labels none of these windows. Make it with "
            f"`icubench realicu label --windows {windows.name}`."
        )
    return labels


def annotation_study(benchmark: RealIcuDataset, options: ReviewOptions) -> Annotation:
    used = ("windows", "per_window", "prefill", *options.TEAM, *options.MATCHING)
    options.allow_only("a RealICU benchmark", *used)
    return Annotation(
        benchmark,
        _window_set(benchmark, options.windows),
        per_window=options.per_window,
        prefill=options.prefill,
        matcher=lambda: load_matcher(options.matcher, strict=True, threshold=options.threshold),
    )


def _window_set(benchmark: RealIcuDataset, name: str | None) -> WindowSet:
    """The named set, or the only one, or else a new Gold sample."""
    if name:
        return open_window_set(benchmark, name)
    names = sorted(path.parent.name for path in benchmark.folder.glob("[!.]*/windows.csv"))
    if len(names) > 1:
        raise InputError(
            f"{benchmark.folder} has several window sets. "
            f"Give --windows one of: {', '.join(names)}."
        )
    if not names:
        sample_windows(benchmark, _SAMPLED, total=None, per_stay=None, seed=0)
    return open_window_set(benchmark, names[0] if names else _SAMPLED)
