"""Pairing a predicted list with a reference list, given a matcher's verdict on each two items."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, repeat
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from icubench.core.coded import Coded, Mask, Places
from icubench.core.files import file_digest, json_bytes
from icubench.realicu.matching.cosine import CosineMatcher
from icubench.realicu.matching.interface import Matcher, Pair, Role, Verdict
from icubench.realicu.matching.repeats import repeats
from icubench.runs.log import Cache

_MOST_CACHED_BYTES = 200 * 2**20

Pairing = Literal["one_to_one", "any", "nearest", "each_prediction"]
"""What is counted as found:

one_to_one       references, each by a prediction of its own that repeats no other
any              references that any prediction matches
nearest          references that are some matching prediction's nearest
each_prediction  predictions that match some reference
"""

_Grid = Sequence[Sequence[Verdict]]  # a row for each prediction, a column for each reference
_Item = tuple[int | None, bool, float | None, str, bool]
_Decision = tuple[list[_Item], int]
"""A `ListResult` as it is cached: with the references' positions in place of any text."""

_Kept = TypeVar("_Kept")
_Read = TypeVar("_Read")


class Comparison(NamedTuple):
    """Two lists, in the words that the matcher is given."""

    predicted: tuple[str, ...]
    references: tuple[str, ...]
    role: Role
    pairing: Pairing


class ItemVerdict(NamedTuple):
    """Whether one predicted item counted. If it did not, `reference` is the nearest one."""

    predicted: str
    reference: str | None  # None when there are no references
    matched: bool
    score: float | None
    why: str
    surplus: bool = False  # it matches, but repeats an item or needs a reference that is taken


class ListResult(NamedTuple):
    verdicts: tuple[ItemVerdict, ...]  # one for each item that was counted, in rank order
    lists: Comparison
    found: int  # see `Pairing`
    credited: int  # how many of the verdicts are matches

    @property
    def references(self) -> tuple[str, ...]:
        return self.lists.references


def pair_lists(comparisons: Iterable[Comparison], matcher: Matcher) -> dict[Comparison, ListResult]:
    """Every comparison's result."""
    batch = list(dict.fromkeys(comparisons))
    return _cached(
        batch, matcher, lambda: _decide(batch, matcher), lambda kept: _with_texts(batch, kept)
    )


def count_found(
    lists: Sequence[Comparison], donors: Places, takers: Places, matcher: Matcher
) -> Places:
    """`found` for the predicted items of each donor against the references of its taker.

    Donors and takers are places in `lists`, which must all have one role and one pairing.
    """
    places = hashlib.sha256(np.array([donors, takers], np.int64).tobytes()).hexdigest()
    return _cached(
        [lists, places],
        matcher,
        lambda: _count(lists, donors, takers, matcher).tolist(),
        lambda kept: np.array(kept, np.intp).reshape(len(takers)),
    )


def _cached(
    question: object, matcher: Matcher, decide: Callable[[], _Kept], read: Callable[[_Kept], _Read]
) -> _Read:
    """The same question to the same matcher is answered from the cache."""
    if matcher.fingerprint is None:
        return read(decide())
    asked = json_bytes([file_digest(Path(__file__)), matcher.fingerprint, question])
    key = hashlib.sha256(asked).hexdigest()
    cache = Cache("matches", enabled=True)
    with suppress(ValueError, TypeError, LookupError):  # absent or damaged
        return read((cache.get(key) or {})["decisions"])
    decisions = decide()
    cache.add(key, {"decisions": decisions})
    cache.trim(_MOST_CACHED_BYTES)
    return read(decisions)


def _with_texts(
    batch: Sequence[Comparison], decisions: Sequence[_Decision]
) -> dict[Comparison, ListResult]:
    results = {}
    for lists, (items, found) in zip(batch, decisions, strict=True):
        verdicts = [
            ItemVerdict(
                predicted, None if r is None else lists.references[r], hit, score, why, spare
            )
            for predicted, (r, hit, score, why, spare) in zip(lists.predicted, items, strict=True)
        ]
        results[lists] = ListResult(
            tuple(verdicts), lists, found, sum([v.matched for v in verdicts])
        )
    return results


def _decide(batch: Sequence[Comparison], matcher: Matcher) -> list[_Decision]:
    return [_pair_up(lists, grid) for lists, grid in _grids(batch, matcher)]


def _count(lists: Sequence[Comparison], donors: Places, takers: Places, matcher: Matcher) -> Places:
    """A swap has a cell for each of its items against each of its references."""
    role, pairing = lists[0].role, lists[0].pairing
    items = Coded.of(chain.from_iterable(compared.predicted for compared in lists))
    references = Coded.of(chain.from_iterable(compared.references for compared in lists))
    lengths = np.array([(len(c.predicted), len(c.references)) for c in lists], np.intp)
    first_item, first_reference = (lengths.cumsum(axis=0) - lengths).T
    widths = lengths[takers, 1]
    sizes = lengths[donors, 0] * widths
    starts, swap = sizes.cumsum() - sizes, np.repeat(np.arange(len(sizes)), sizes)
    row, column = np.divmod(np.arange(len(swap)) - starts[swap], widths[swap])
    ours = items.rows(first_item[donors][swap] + row)
    theirs = references.rows(first_reference[takers][swap] + column)
    is_match, verdict_at = _verdicts(ours, theirs, role, matcher)

    if pairing in ("any", "each_prediction"):
        counted = starts[swap] + (column if pairing == "any" else row)
        _, firsts = np.unique(counted[is_match], return_index=True)
        return np.bincount(swap[is_match][firsts], minlength=len(sizes))
    found = np.bincount(swap[is_match], minlength=len(sizes))
    for place in np.flatnonzero(found > 1).tolist():  # only these can contest a reference
        cells = np.arange(sizes[place]).reshape(-1, widths[place]) + starts[place]
        grid = [list(map(verdict_at, of_item)) for of_item in cells.tolist()]
        swapped = lists[takers[place]]._replace(predicted=lists[donors[place]].predicted)
        found[place] = _pair_up(swapped, grid)[1]
    return found


def _verdicts(
    ours: Coded, theirs: Coded, role: Role, matcher: Matcher
) -> tuple[Mask, Callable[[int], Verdict]]:
    """Which rows of the two columns match, and the way to a row's verdict."""
    codes = ours.codes * len(theirs.texts) + theirs.codes
    _, firsts, pair_of_row = np.unique(codes, return_index=True, return_inverse=True)
    ours, theirs = ours.rows(firsts), theirs.rows(firsts)
    if isinstance(matcher, CosineMatcher):  # which needs no record for each pair
        cosines = matcher.cosines(ours, theirs)[pair_of_row]
        return cosines >= matcher.threshold, lambda row: matcher.verdict(float(cosines[row]))
    pairs = list(map(Pair, ours, theirs, repeat(role)))
    verdicts = matcher.compare(pairs) if pairs else []
    is_match = np.array([verdict.matched for verdict in verdicts], np.bool_)
    return is_match[pair_of_row], lambda row: verdicts[pair_of_row[row]]


def _grids(batch: Sequence[Comparison], matcher: Matcher) -> Iterator[tuple[Comparison, _Grid]]:
    """The matcher sees each distinct pair of phrases once."""
    keys = dict.fromkeys(
        (predicted, reference, lists.role)
        for lists in batch
        for predicted in lists.predicted
        for reference in lists.references
    )
    pairs = list(map(Pair._make, keys))
    verdicts: dict[tuple[str, str, Role], Verdict] = dict(
        zip(pairs, matcher.compare(pairs) if pairs else [], strict=True)
    )
    for lists in batch:
        yield (
            lists,
            [[verdicts[p, r, lists.role] for r in lists.references] for p in lists.predicted],
        )


def _pair_up(lists: Comparison, grid: _Grid) -> _Decision:
    if not lists.references:
        return [(None, False, None, "none is labelled", False)] * len(lists.predicted), 0

    # Each prediction's references, nearest first. The sort is stable: the first wins a tie.
    ranked = [
        sorted(range(len(row)), key=[(not v.matched, -v.score) for v in row].__getitem__)
        for row in grid
    ]
    matches = [
        [r for r in order if row[r].matched] for row, order in zip(grid, ranked, strict=True)
    ]
    if lists.pairing == "one_to_one":
        credited = _one_to_one(lists, grid, matches)
    else:
        credited = {p: options[0] for p, options in enumerate(matches) if options}

    items: list[_Item] = []
    for p, row in enumerate(grid):
        r = credited.get(p, ranked[p][0])
        score, matched, why = row[r]
        surplus = matched and p not in credited
        why = f"adds nothing to an item already credited ({why})" if surplus else why
        items.append((r, p in credited, float(score), why, surplus))

    if lists.pairing == "any":
        found = len(set().union(*matches))
    else:
        found = len(set(credited.values()) if lists.pairing == "nearest" else credited)
    return items, found


def _one_to_one(lists: Comparison, grid: _Grid, matches: Sequence[Sequence[int]]) -> dict[int, int]:
    """The largest pairing of predictions with references; of several, the closest in wording.

    Taking each prediction's nearest reference could use up the only one that a later one matches.
    """
    repeated = repeats(lists.predicted, lists.references, lists.role, matches)
    options = [(p, r) for p, found in enumerate(matches) for r in found if p not in repeated]
    if len(set(dict(options).values())) == len(options):  # nothing is contested
        return dict(options)

    from scipy.optimize import linear_sum_assignment

    worth = np.zeros((len(lists.predicted), len(lists.references)))
    for p, r in options:
        same_words = lists.predicted[p].lower() == lists.references[r].lower()
        worth[p, r] = 1e6 + same_words + grid[p][r].score - p * 1e-6  # ties go to the higher rank
    rows, columns = linear_sum_assignment(worth, maximize=True)
    return {int(p): int(r) for p, r in zip(rows, columns, strict=True) if worth[p, r]}
