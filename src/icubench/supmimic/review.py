"""SUP-MIMIC's expert validation (section 3.4).

Stage 1 shows the features that a diagnosis's pairs were mined on, and stage 2 must not. So the two
stages get different diagnoses.
"""

import random
from collections.abc import Iterator, Sequence

from pydantic import Field

from icubench.core.errors import InputError
from icubench.core.estimates import estimate_text
from icubench.core.result import Result, Table
from icubench.core.stats import estimate
from icubench.report.assets import own_assets
from icubench.report.cases import Json
from icubench.review.database import Item
from icubench.review.study import (
    ONLY_QUESTION,
    YES_OR_NO,
    Choices,
    Export,
    Finished,
    Study,
    yes_votes,
)
from icubench.supmimic import dataset as supmimic
from icubench.supmimic.report.cases import PAIR_VIEW, patients_record
from icubench.supmimic.validation import CATEGORIES, Validation

_DIAGNOSES = 10  # in each stage
_UNITS = {"DDT": 2, "DCT": 2, "BA": 4}  # for each diagnosis: pairs, pairs and single patients


class Verdict(Choices):
    evidence: list[str] = Field(default_factory=list)  # the features behind it, by name


class ExpertValidation(Study):
    title, name = "Check diagnoses and their features", "validation"
    assets = (*PAIR_VIEW, *own_assets(__file__, "validation.js", "validation.css"))

    def __init__(self, benchmark: supmimic.SupMimicDataset, size: int | None) -> None:
        self._benchmark, self._size = benchmark, size or _DIAGNOSES
        self._asked = {item.id: item for item in benchmark.items}
        self.access, self.folder = benchmark.manifest.access, benchmark.folder
        self.settings = {
            "study": "validation",
            "benchmark": benchmark.manifest.fingerprint,
            "size": self._size,
        }

    def sample(self) -> list[Item]:
        diagnoses, draw = self._benchmark.diagnoses, random.Random(0)
        names = draw.sample(sorted(diagnoses), min(2 * self._size, len(diagnoses)))
        items: list[Item] = []
        for about in (diagnoses[name] for name in names[1::2] if self._shown_features(name)):
            content = {"diagnosis": about.diagnosis}
            items.append(Item(len(items) + 1, "features", "Sort features", about.wording, content))
        for name in names[0::2]:
            cases = list(self._cases(name, draw))
            draw.shuffle(cases)  # so that neither place nor number tells a task or a pair
            for number, case in enumerate(cases, start=1):
                subject, title = diagnoses[name].wording, f"Patient {number}"
                items.append(Item(len(items) + 1, "patient", subject, title, {"item": case.id}))
        wanted = {self._asked[i.content["item"]].stay_id for i in items if i.view == "patient"}
        texts = {stay: text for stay, text in self._benchmark.texts() if stay in wanted}
        for item in items:
            if item.view == "patient":
                item.content["text"] = texts[self._asked[item.content["item"]].stay_id]
        return items

    def question(self, item: Item, earlier: Sequence[Json]) -> Json:
        if item.view == "patient":  # the very text that a model reads, and nothing else
            return {"blank": Verdict().model_dump(), "text": item.content["text"]}
        columns = (self._benchmark.columns[name] for name in self._features(item))
        by_group = sorted(columns, key=lambda column: (column.group, column.label))
        return {"blank": Choices().model_dump(), "features": [col._asdict() for col in by_group]}

    def unblinded(self, item: Item, finished: Finished) -> Json:
        if item.view != "patient":
            return self.question(item, [])
        asked = self._asked[item.content["item"]]
        unit = [other for other in self._asked.values() if other.unit == asked.unit]
        stays = [other.stay_id for other in sorted(unit, key=lambda other: other != asked)]
        truth = {
            "label": asked.label,
            "task": asked.task,
            "stays": list(map(str, stays)),
            "record": patients_record(self._benchmark, asked.diagnosis, stays),
        }
        return {**self.question(item, []), "truth": truth}

    def checked(self, item: Item, body: Json, *, done: bool) -> Json:
        if item.view != "patient":
            return Choices.model_validate(body).checked(self._features(item), CATEGORIES, done=done)
        verdict = Verdict.model_validate(body)
        verdict.evidence = list(dict.fromkeys(verdict.evidence))
        if not {*verdict.evidence} <= {*_feature_names(item.content["text"])}:
            raise InputError("That is not one of this patient's features. Reload the page.")
        return verdict.checked([ONLY_QUESTION], YES_OR_NO, done=done)

    def results(self, finished: Finished) -> Result:
        if not finished.answers:
            return Result({}, "Results appear once a reviewer has finished an item.")
        found = self._validation(finished, clinicians=False)
        accuracy = [
            (measure.task, estimate_text(estimate(measure)), len(measure.items))
            for measure in found.accuracies(self._benchmark)
            if measure.items
        ]
        tables = [
            found.kappas(self._benchmark),
            found.categories(),
            Table("Accuracy of the blind diagnoses", ("Task", "Accuracy", "Patients"), accuracy),
            found.named_features(self._benchmark),
        ]
        notes = ["Kappa is 1 where reviewers always agree, and 0 where they agree by chance."]
        return Result({}, tables=tables, notes=[*notes, "Intervals resample diagnoses."])

    def export(self, finished: Finished, choices: Export) -> Result:
        if not finished.answers:
            raise InputError("There is nothing to export until an item has been finished.")
        found = self._validation(finished, clinicians=choices.clinicians)
        path = found.save(self._benchmark)
        text = f"Saved the answers of {found.who} in {path}. Reports on this benchmark show them."
        return Result({"file": str(path)}, text)

    def _features(self, item: Item) -> Sequence[str]:
        return self._shown_features(item.content["diagnosis"])

    def _shown_features(self, diagnosis: str) -> Sequence[str]:
        """Case files may have been mined on a column that the import left out."""
        mined_on = self._benchmark.diagnoses[diagnosis].features
        return [name for name in mined_on if name in self._benchmark.columns]

    def _cases(self, diagnosis: str, draw: random.Random) -> Iterator[supmimic.Item]:
        """Whole pairs and single patients, with no patient twice."""
        seen: set[supmimic.StayId] = set()
        for task, wanted in _UNITS.items():
            units: dict[int, list[supmimic.Item]] = {}
            for item in self._asked.values():
                if (item.diagnosis, item.task) == (diagnosis, task):
                    units.setdefault(item.number, []).append(item)
            for unit in draw.sample(list(units.values()), len(units)):
                if wanted and seen.isdisjoint(stays := [item.stay_id for item in unit]):
                    seen.update(stays)
                    wanted -= 1
                    yield from unit

    def _validation(self, finished: Finished, *, clinicians: bool) -> Validation:
        features, verdicts, evidence = {}, {}, {}
        for number, bodies in finished.answers.items():
            item = finished.items[number]
            if item.view == "patient":
                verdicts[item.content["item"]] = yes_votes(bodies)
                evidence[item.content["item"]] = {who: bodies[who]["evidence"] for who in bodies}
            else:
                features[item.content["diagnosis"]] = {
                    feature: {name: body["choices"][feature] for name, body in bodies.items()}
                    for feature in self._features(item)
                }
        return Validation(
            benchmark=self._benchmark.manifest.fingerprint,
            clinicians=clinicians,
            features=features,
            verdicts=verdicts,
            evidence=evidence,
        )


def _feature_names(text: str) -> Iterator[str]:
    """Each line's heading and label, as in validation.js. A label alone may occur twice."""
    heading = None
    for line in text.split("\n"):
        if line.startswith("## "):
            heading = line.removeprefix("## ")
        elif heading:
            label, colon, _ = line.partition(": ")
            yield f"{heading}: {label}" if colon else heading
