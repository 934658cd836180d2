"""Starting a review, or picking it up again with the same links and items."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from icubench.core.errors import InputError
from icubench.core.stage import only_writer
from icubench.review.assignment import assign
from icubench.review.database import COORDINATOR, Database, create_database
from icubench.review.study import Finished, Study

_UNNAMED = ("reviewer-a", "reviewer-b")


@dataclass(frozen=True)
class Review:
    study: Study
    database: Database
    trial: bool
    team: Mapping[str, Sequence[int]]  # each reviewer's items
    secrets: Mapping[str, str]  # by person; whoever left the team has none

    def finished(self) -> Finished:
        return Finished.of(self.database.items, self.database.all_answers())


def open_review(study: Study, reviewers: Sequence[str], *, trial: bool) -> Review:
    """Without `reviewers`, the team stays as it is. A trial never shares a file with real work."""
    path = study.folder / "reviews" / ("trials" if trial else "") / f"{study.name}.sqlite"
    if reviewers:
        _check_names(reviewers, study.per_item or 1)
    with only_writer(path):
        if not path.exists():
            create_database(path, study.settings, study.sample())
        database = Database(path)
        _check_unchanged(database, study)
        team = database.team()
        names = reviewers or list(team) or _UNNAMED
        _check_names(names, study.per_item or 1)
        if set(names) != team.keys():
            each = study.per_item or len(names)
            team = assign(database.items.values(), names, each, database.all_answers())
            database.set_team(team)
    secrets = {person: database.secret(person) for person in (COORDINATOR, *team)}
    return Review(study, database, trial, {n: sorted(ids) for n, ids in team.items()}, secrets)


def _check_names(names: Sequence[str], fewest: int) -> None:
    if len(names) < fewest:
        raise InputError(f"Each window needs {fewest} reviewers. Name that many with --reviewers.")
    spellings: dict[str, str] = {}
    for name in names:
        # Each reviewer's labels can be exported to a folder, whose name keeps only so much.
        if (twin := spellings.setdefault(re.sub(r"\W", "", name).casefold(), name)) != name:
            raise InputError(f"The reviewers '{twin}' and '{name}' are too alike. Rename one.")
        if not re.fullmatch(r"\w[\w .'’-]{0,59}", name) or name.lower() == COORDINATOR:
            raise InputError(
                f"'{name}' cannot name a reviewer. Use letters, digits, spaces, '.' and '-', "
                f"and any name but '{COORDINATOR}'."
            )


def _check_unchanged(database: Database, study: Study) -> None:
    changes = [
        f"{name} was {database.settings.get(name)!r}, now {value!r}"
        for name, value in study.settings.items()
        if database.settings.get(name) != value
    ]
    if changes:
        database.close()
        raise InputError(
            f"The review in {database.path} was started differently: {'; '.join(changes)}. "
            "Repeat the command that started it, or move that file away to start again."
        )
