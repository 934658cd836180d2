"""Judging the phrase pairs of a run, to calibrate the matcher (RealICU's Table 8)."""

import random
import shlex
from collections import Counter
from collections.abc import Sequence
from itertools import chain

from icubench.core.errors import InputError
from icubench.core.files import write_text
from icubench.core.kappa import kappa_table
from icubench.core.result import Result, Table
from icubench.realicu.matching.calibration import LabelledPair, calibrate
from icubench.realicu.matching.interface import Pair, Role
from icubench.realicu.scoring import Scores
from icubench.realicu.scoring.pairing import ListResult
from icubench.report.assets import own_assets
from icubench.report.cases import Json
from icubench.report.export import csv_text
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

_PAIRS = 100  # as in the paper


class Calibration(Study):
    title, name = "Compare phrases", "matcher"
    assets = own_assets(__file__, "phrases.js")

    def __init__(self, scores: Scores, size: int | None) -> None:
        if scores.matcher.fingerprint is None:
            raise InputError(
                f"{scores.run.folder} was matched by a judge, which has no threshold to calibrate. "
                "Give --matcher an embedding model."
            )
        self._scores, self._size = scores, size or _PAIRS
        self.access, self.folder = scores.run.manifest.access, scores.run.folder
        self.settings = {"study": "calibration", "size": self._size}

    def sample(self) -> list[Item]:
        """Half that the matcher accepts and half that it does not. Equal phrases are no test."""
        found: dict[Pair, bool] = {}
        for window in chain.from_iterable(self._scores.results.values()):
            lists: dict[Role, ListResult | None]
            lists = {"problem": window.problems, "action": window.actions, "red_flag": window.harms}
            for role, result in lists.items():
                for item in result.verdicts if result else ():
                    if item.reference and item.reference.lower() != item.predicted.lower():
                        pair = Pair(item.predicted, item.reference, role)
                        found[pair] = item.matched or item.surplus
        if not found:
            raise InputError(f"{self.folder} has no phrases to compare. Give a model's run.")
        draw = random.Random(0)
        shuffled = draw.sample(sorted(found), len(found))
        same, other = ([pair for pair in shuffled if found[pair] is side] for side in (True, False))
        same = same[: max(self._size // 2, self._size - len(other))]
        pairs = same + other[: self._size - len(same)]
        draw.shuffle(pairs)
        return [
            Item(number, "phrases", "Phrases", f"Pair {number}", pair._asdict())
            for number, pair in enumerate(pairs, start=1)
        ]

    def question(self, item: Item, earlier: Sequence[Json]) -> Json:
        return {**item.content, "blank": Choices().model_dump()}

    def checked(self, item: Item, body: Json, *, done: bool) -> Json:
        return Choices.model_validate(body).checked([ONLY_QUESTION], YES_OR_NO, done=done)

    def results(self, finished: Finished) -> Result:
        labelled = _majorities(finished)
        if len({match for _, match in labelled}) < 2:
            return Result({}, "The sweep appears once there is a 'yes' pair and a 'no' pair.")
        matcher, votes = self._scores.matcher, finished.answers.items()
        found = calibrate(labelled, matcher)
        kappas = kappa_table({"Pairs": [(str(n), yes_votes(answers)) for n, answers in votes]})
        notes = [
            f"Pairs left out because the reviewers are split evenly: {len(votes) - len(labelled)}.",
            "The matcher had accepted about half of these pairs, so its figures on all may differ.",
            *matcher.notes,
        ]
        data = {"threshold": found.best.threshold, "f1": found.best.f1}
        return Result(data, found.summary, [found.table, kappas], notes)

    def export(self, finished: Finished, choices: Export) -> Result:
        if not (labelled := _majorities(finished)):
            raise InputError("There is nothing to export until a pair has been judged.")
        maker = "clinicians" if choices.clinicians else "test"
        path = self.folder / f"pairs-{maker}.csv"
        rows = [(*pair, int(match), maker) for pair, match in labelled]
        write_text(path, csv_text(Table("", ("a", "b", "role", "match", "labelled_by"), rows)))
        command = f"icubench realicu calibrate {shlex.quote(str(path))}"
        text = f"Saved {len(rows)} pairs in {path}."
        return Result({"file": str(path), "commands": [command]}, text)


def _majorities(finished: Finished) -> list[LabelledPair]:
    labelled = []
    for number, answers in finished.answers.items():
        votes = Counter(yes_votes(answers).values())
        if votes[True] != votes[False]:
            pair = Pair(**finished.items[number].content)
            labelled.append(LabelledPair(pair, votes[True] > votes[False]))
    return labelled
