"""Sorting scored runs into the parts of a report: one for each benchmark."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from icubench.core.errors import InputError
from icubench.report.blocks import Part
from icubench.report.entrants import Scored
from icubench.report.sharing import Sharing, without_small_groups


def shareable(
    runs: Sequence[Scored[Any]], *, with_cases: bool
) -> tuple[list[Scored[Any]], list[str]]:
    """The runs that cover enough patients to be reported on, and a note on each of the others."""
    kept, left_out = without_small_groups(runs, with_cases=with_cases)
    cure = "`icubench report --with-cases` shows it, in a file that holds patient data."
    notes = [f"{why} {cure}" for why in left_out]
    if not kept:
        raise InputError(notes[0])
    return kept, notes


def compose(
    runs: Sequence[Scored[Any]],
    make_part: Callable[[Sequence[Scored[Any]], Sharing], Part],
    *,
    with_cases: bool,
) -> list[Part]:
    """One benchmark's parts: one for each group of its runs that can be compared."""
    groups: dict[Hashable, list[Scored[Any]]] = defaultdict(list)
    for scored in runs:
        groups[scored.scores.scoring_version, scored.scores.questions].append(scored)
    parts = []
    for group in groups.values():
        part = make_part(group, Sharing.of((scored.run for scored in group), with_cases))
        parts.append(replace(part, review_commands=list(map(_review_command, group))))
    return [_told_apart(part, parts) for part in parts]


def _review_command(scored: Scored[Any]) -> list[str]:
    """Its paths are absolute, so that the page can give the way to them from its own folder."""
    words = ["icubench", "review", str(scored.run.folder.resolve())]
    for flag, value in scored.scores.flags.items():
        is_path = Path(value).name != value and Path(value).exists()
        words += [flag, str(Path(value).resolve()) if is_path else value]
    return words


def _told_apart(part: Part, parts: Sequence[Part]) -> Part:
    alike = [other for other in parts if other.title == part.title]
    if len(alike) == 1:
        return part
    number = next(number for number, other in enumerate(alike, start=1) if other is part)
    warning = (
        f"The {len(alike)} {part.title} leaderboards are not comparable: their runs differ in "
        "benchmark, labels or scoring."
    )
    return replace(part, title=f"{part.title} {number}", warnings=[warning, *part.warnings])
