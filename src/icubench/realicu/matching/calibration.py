"""How well a matcher agrees with labelled pairs, threshold by threshold (the paper's Table 8)."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass
from pathlib import Path
from typing import NamedTuple, cast, get_args

from icubench.core.errors import InputError
from icubench.core.result import Result, Table
from icubench.core.tables.rows import Row, read_table
from icubench.core.user_files import column_name
from icubench.realicu.matching.interface import JUDGE, Matcher, Pair, Role, Verdict

_SWEPT = [step / 20 for step in range(2, 20)]
_MOST_MISTAKES_SHOWN = 20
_ROLES = ", ".join(get_args(Role))


class LabelledPair(NamedTuple):
    pair: Pair
    match: bool


@dataclass(frozen=True)
class Operating:
    """The matcher at one threshold. Precision is None where it matches nothing."""

    threshold: float
    accuracy: float
    precision: float | None
    recall: float
    f1: float


@dataclass(frozen=True)
class Calibration:
    matcher: Matcher
    pairs: int
    in_use: Operating
    sweep: tuple[Operating, ...]  # empty for a judge, which has no threshold
    roc_auc: float
    mistakes: tuple[tuple[LabelledPair, Verdict], ...]

    @property
    def best(self) -> Operating | None:
        """The highest F1; of equals, the nearest to the threshold in use. None if all are equal."""
        if len({at.f1 for at in self.sweep}) < 2:
            return None
        return max(self.sweep, key=lambda at: (at.f1, -abs(at.threshold - self.in_use.threshold)))

    @property
    def summary(self) -> str:
        found = f"{self.matcher.name} on {self.pairs} pairs: F1 {self.in_use.f1:.3f}"
        if not self.sweep:
            return f"{found}."
        found += f" at the threshold in use ({self.in_use.threshold:g}), AUROC {self.roc_auc:.3f}."
        if not (best := self.best):
            return f"{found} F1 is the same at every threshold, so these pairs cannot choose one."
        equals = sum(at.f1 == best.f1 for at in self.sweep) - 1
        tied = f" (tied with {equals} more in the sweep)" if equals else ""
        return f"{found} The best F1 on these pairs is {best.f1:.3f}, at {best.threshold:g}{tied}."

    @property
    def table(self) -> Table:
        columns = ("threshold", "accuracy", "precision", "recall", "F1")
        return Table("Threshold sweep", columns, [astuple(at) for at in self.sweep])

    def as_result(self, protocol: str) -> Result:
        mistakes = [
            (pair.predicted, pair.reference, int(match), verdict.why)
            for (pair, match), verdict in self.mistakes
        ]
        columns = ("a", "b", "match", "why")
        shown = mistakes[:_MOST_MISTAKES_SHOWN]
        wrong = Table(f"Disagreements ({len(shown)} of {len(mistakes)})", columns, shown)
        data = {
            "protocol": protocol,
            "matcher": self.matcher.choice,
            "pairs": self.pairs,
            **asdict(self.in_use),
            "threshold": self.in_use.threshold if self.sweep else None,
            "roc_auc": self.roc_auc,
            "best_threshold": self.best.threshold if self.best else None,
            "sweep": [asdict(at) for at in self.sweep],
            "disagreements": [dict(zip(columns, row, strict=True)) for row in mistakes],
        }
        tables = [table for table in (self.table, wrong) if table.rows]
        return Result(data, self.summary, tables, self.matcher.notes)


def is_open(score: float) -> bool:
    """Whether the sweep has thresholds on both sides of it. The tables' verdicts are 0 or 1."""
    return _SWEPT[0] <= score < _SWEPT[-1]


def read_pairs(path: Path) -> list[LabelledPair]:
    """Columns `a` (predicted), `b` (reference), `match` and, if wanted, `role`."""
    labelled = [
        LabelledPair(Pair(row.text("a"), row.text("b"), _role(row)), row.flag("match"))
        for row in read_table(path, ("a", "b", "match"))
    ]
    if {match for _, match in labelled} != {True, False}:
        raise InputError(
            f"{path} needs both kinds of pair. Add rows so that 'match' is 1 in some and 0 in some."
        )
    return labelled


def shipped_pairs() -> list[LabelledPair]:
    """Model-labelled pairs that had no part in building the strict matcher."""
    return read_pairs(Path(__file__).parent / "tables" / "held_out_pairs.csv")


def calibrate(labelled: Sequence[LabelledPair], matcher: Matcher) -> Calibration:
    """`labelled` must hold both matching and non-matching pairs."""
    judged = list(zip(labelled, matcher.compare([pair for pair, _ in labelled]), strict=True))
    same = [verdict.score for (_, match), verdict in judged if match]
    other = [verdict.score for (_, match), verdict in judged if not match]
    steps = [] if matcher.choice == JUDGE else sorted({*_SWEPT, matcher.threshold})
    return Calibration(
        matcher=matcher,
        pairs=len(labelled),
        in_use=_at(matcher.threshold, same, other),
        sweep=tuple(_at(step, same, other) for step in steps),
        roc_auc=_roc_auc(same, other),
        mistakes=tuple(
            (item, verdict) for item, verdict in judged if verdict.matched != item.match
        ),
    )


def _roc_auc(same: Sequence[float], other: Sequence[float]) -> float:
    """A tie counts half. scipy.stats has this too, and takes a second to load."""
    ranked = sorted(other)
    beaten = sum(bisect_left(ranked, score) + bisect_right(ranked, score) for score in same)
    return beaten / (2 * len(same) * len(other))


def _at(threshold: float, same: Sequence[float], other: Sequence[float]) -> Operating:
    right, wrong = (sum(score >= threshold for score in scores) for scores in (same, other))
    return Operating(
        threshold=threshold,
        accuracy=(right + len(other) - wrong) / (len(same) + len(other)),
        precision=right / (right + wrong) if right + wrong else None,
        recall=right / len(same),
        f1=2 * right / (right + wrong + len(same)),
    )


def _role(row: Row) -> Role:
    role = column_name(row.cells.get("role") or "action")
    if role not in get_args(Role):
        raise row.error(f"'role' is '{row.cells['role']}'. Write one of {_ROLES}.")
    return cast(Role, role)
