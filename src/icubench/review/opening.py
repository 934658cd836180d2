"""Starting a review, or picking it up again with the same links and items."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from icubench.core.errors import InputError
from icubench.report.cases import Json
from icubench.review.assignment import assign
from icubench.review.database import COORDINATOR, Database
from icubench.review.study import Finished, Study

_UNNAMED = ("reviewer-a", "reviewer-b")


@dataclass(frozen=True)
class Review:
    study: Study
    database: Database
    trial: bool
    team: Mapping[str, Sequence[int]]  # each reviewer's items
    secrets: Mapping[str, str]  # by person

    def finished(self) -> Finished:
        return Finished.of(self.database.items, self.database.all_answers())


def open_review(
    study: Study, reviewers: Sequence[str], *, renew: Collection[str], trial: bool
) -> Review:
    """Without `reviewers`, the team stays as it is. A trial never shares a file with real work."""
    path = study.folder / "reviews" / ("trials" if trial else "") / f"{study.name}.sqlite"
    if reviewers or not path.exists():  # before a file is made that fixes the settings
        _check_names(reviewers or _UNNAMED, study.per_item or 1)
    settings = {**study.settings, "trial": trial}
    database = Database(path, settings, study.sample)
    try:
        _check_unchanged(database, settings)
        names = reviewers or list(database.team()) or _UNNAMED
        renewed = _renewed(renew, names)
        if set(names) != database.team().keys():
            answers = database.all_answers()
            database.set_team(assign(database.items.values(), names, study.per_item, answers))
        database.renew(renewed)
    except BaseException:
        database.close()
        raise
    return Review(study, database, trial, database.team(), database.secrets())


def _renewed(renew: Collection[str], reviewers: Sequence[str]) -> Collection[str]:
    """The coordinator's page shows every link, so renewing their link renews them all."""
    people = (COORDINATOR, *reviewers)
    if unknown := [name for name in renew if name not in people]:
        raise InputError(f"'{unknown[0]}' has no link. Give --renew any of: {', '.join(people)}.")
    return people if COORDINATOR in renew else renew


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


def _check_unchanged(database: Database, settings: Json) -> None:
    changes = [
        f"{name} was {_brief(database.settings.get(name))}, now {_brief(value)}"
        for name, value in settings.items()
        if database.settings.get(name) != value
    ]
    if changes:
        raise InputError(
            f"The review in {database.path} was started differently: {'; '.join(changes)}. "
            "Repeat the command that started it, or move that file away to start again."
        )


def _brief(setting: object) -> str:
    """A fingerprint is cut short."""
    return "not given" if setting is None else re.sub(r"[0-9a-f]{52}(?='$)", "", repr(setting))
