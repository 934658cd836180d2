"""Dealing the items out: evenly, a subject at a time, and in changing pairs."""

import random
from collections.abc import Iterable, Sequence

from icubench.review.database import COORDINATOR, Answer, Item


def assign(
    items: Iterable[Item], reviewers: Sequence[str], per_item: int | None, answers: Iterable[Answer]
) -> dict[str, list[int]]:
    """Give every item `per_item` reviewers. Begun work stays with whoever began it, and what
    someone finished before leaving the team still counts. With None, everyone gets every item."""
    if per_item is None:
        ids = [item.id for item in items]
        return {name: list(ids) for name in reviewers}
    begun: dict[int, set[str]] = {}
    for answer in answers:
        if answer.person in reviewers or (answer.done and answer.person != COORDINATOR):
            begun.setdefault(answer.item, set()).add(answer.person)
    by_subject: dict[str, list[int]] = {}
    for item in items:
        by_subject.setdefault(item.subject, []).append(item.id)

    team: dict[str, list[int]] = {name: [] for name in sorted(reviewers)}
    draw = random.Random(0)
    for ids in sorted(by_subject.values(), key=len, reverse=True):
        know_it = set[str]().union(*(begun.get(number, ()) for number in ids))
        shuffled = draw.sample(list(team), len(team))
        queue = sorted(shuffled, key=lambda name: (name not in know_it, len(team[name])))
        for number in ids:
            have = begun.get(number, set())
            added = [name for name in queue if name not in have][: max(0, per_item - len(have))]
            for name in team.keys() & {*have, *added}:
                team[name].append(number)
    return team
