"""Starting a review, or picking it up again with the same links and items."""

import re
import unicodedata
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
    left: Sequence[str]  # who was on the team until this start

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
        before = list(database.team())
        names = reviewers or before or _UNNAMED
        _check_spellings(names, database.names())
        renewed = _renewed(renew, names)
        if set(names) != set(before):
            answers = database.all_answers()
            database.set_team(assign(database.items.values(), names, study.per_item, answers))
        database.renew(renewed)
    except BaseException:
        database.close()
        raise
    left = [name for name in before if name not in names]
    return Review(study, database, trial, database.team(), database.secrets(), left)


def _renewed(renew: Collection[str], reviewers: Sequence[str]) -> Collection[str]:
    """The coordinator's page shows every link, so renewing their link renews them all."""
    people = (COORDINATOR, *reviewers)
    if unknown := [name for name in renew if name not in people]:
        raise InputError(f"'{unknown[0]}' has no link. Give --renew any of: {', '.join(people)}.")
    return people if COORDINATOR in renew else renew


def _check_names(names: Sequence[str], fewest: int) -> None:
    if len(names) < fewest:
        raise InputError(f"Each item needs {fewest} reviewers. Name that many with --reviewers.")
    spellings: dict[str, str] = {}
    for name in names:
        if (twin := spellings.setdefault(_letters(name), name)) != name:
            raise InputError(f"The reviewers '{twin}' and '{name}' are too alike. Rename one.")
        if not re.fullmatch(r"\w[\w .'’-]{0,59}", name) or name.lower() == COORDINATOR:
            raise InputError(
                f"'{name}' cannot name a reviewer. Use letters, digits, spaces, '.' and '-', "
                f"and any name but '{COORDINATOR}'."
            )


def _check_spellings(names: Sequence[str], known: Collection[str]) -> None:
    """Another spelling would be another person, without the first one's link and answers."""
    spellings = {_letters(name): name for name in sorted(known)}
    for name in names:
        if name not in known and (earlier := spellings.get(_letters(name))):
            raise InputError(
                f"This review knows '{earlier}', and --reviewers has '{name}'. For the same "
                f"person, write '{earlier}'. For someone else, choose a name that differs more."
            )


def _letters(name: str) -> str:
    """All that a reader, or the folder of a reviewer's export, tells two names apart by."""
    return re.sub(r"\W", "", unicodedata.normalize("NFKC", name)).casefold()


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
