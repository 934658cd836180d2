"""Judging the phrase pairs of a run, to calibrate the matcher (RealICU's Table 8)."""

import random
import shlex
from collections import Counter
from collections.abc import Sequence
from itertools import chain, zip_longest

from icubench.core.errors import InputError
from icubench.core.files import write_text
from icubench.core.kappa import kappa_table
from icubench.core.result import Result, Table
from icubench.realicu.matching.calibration import LabelledPair, calibrate, is_open
from icubench.realicu.matching.choice import matcher_flags
from icubench.realicu.matching.interface import Pair, Role
from icubench.realicu.scoring import TRIVIAL, Scores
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
_MOST_CANDIDATES = 20_000  # pairs that the matcher is asked about, to find those to draw from


class Calibration(Study):
    title, name = "Compare phrases", "matcher"
    assets = own_assets(__file__, "phrases.js", "phrases.css")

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
        """Evenly over the range of cosines, from the pairs that a threshold can decide.

        Where there is none, the other pairs still show how well the matcher's tables do.
        """
        draw, candidates = random.Random(0), sorted(self._compared_pairs())
        candidates = draw.sample(candidates, min(len(candidates), _MOST_CANDIDATES))
        verdicts = self._scores.matcher.compare(candidates)
        scores = {pair: verdict.score for pair, verdict in zip(candidates, verdicts, strict=True)}
        undecided = [pair for pair in candidates if is_open(scores[pair])]
        reworded = [p for p in candidates if p.predicted.casefold() != p.reference.casefold()]
        by_tenth: dict[int, list[Pair]] = {}
        for pair in undecided or reworded:
            by_tenth.setdefault(int(scores[pair] * 10), []).append(pair)
        if not by_tenth:
            raise InputError(
                f"{self.folder} has no phrase that differs from its label, so there is nothing to "
                "compare. Give a run with freer wordings, such as a model's on more windows."
            )
        in_turn = chain.from_iterable(zip_longest(*by_tenth.values()))
        pairs = [pair for pair in in_turn if pair][: self._size]
        draw.shuffle(pairs)
        return [
            Item(number, "phrases", "Phrases", f"Pair {number}", pair._asdict())
            for number, pair in enumerate(pairs, start=1)
        ]

    def _compared_pairs(self) -> set[Pair]:
        """Every predicted phrase with every label that it was held against."""
        pairs = set()
        answers = (found for system, found in self._scores.results.items() if system != TRIVIAL)
        for window in chain.from_iterable(answers):
            lists: dict[Role, ListResult | None]
            lists = {"problem": window.problems, "action": window.actions, "red_flag": window.harms}
            for role, result in lists.items():
                if result:
                    pairs |= {
                        Pair(item.predicted, reference, role)
                        for item in result.verdicts
                        for reference in result.references
                    }
        return pairs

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
            "Pairs were drawn where a threshold matters most, so the figures on all pairs differ.",
            *matcher.notes,
        ]
        best = found.best
        data = {"threshold": best and best.threshold, "f1": (best or found.in_use).f1}
        return Result(data, f"Matching by {found.summary}", [found.table, kappas], notes)

    def export(self, finished: Finished, choices: Export) -> Result:
        if not (labelled := _majorities(finished)):
            raise InputError("There is nothing to export until a pair has been judged.")
        maker = "clinicians" if choices.clinicians else "test"
        path = self.folder / f"pairs-{maker}.csv"
        rows = [(*pair, int(match), maker) for pair, match in labelled]
        write_text(path, csv_text(Table("", ("a", "b", "role", "match", "labelled_by"), rows)))
        flags = {"--protocol": self._scores.protocol.name, **matcher_flags(self._scores.matcher)}
        words = ["icubench", "realicu", "calibrate", str(path), *chain.from_iterable(flags.items())]
        command = shlex.join(words)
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
