"""The systems under test, by the name that `--system` takes."""

import inspect
from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import JsonValue

from icubench.core.errors import InputError
from icubench.core.files import file_digest
from icubench.realicu.labelling.bedside import BedsideRules
from icubench.realicu.system import System
from icubench.realicu.systems.baselines import Guesser, Majority
from icubench.realicu.systems.context import Full, FullTruncated, Local, Retrieval
from icubench.realicu.systems.icu_evo.agent import PARTS, IcuEvo

SYSTEMS: Mapping[str, type[System]] = {
    "majority": Majority,
    "random": Guesser,
    "rules": BedsideRules,
    "local": Local,
    "full": Full,
    "full-truncated": FullTruncated,
    "rag": Retrieval,
    "icu-evo": IcuEvo,
    **{f"icu-evo-no-{part}": IcuEvo.without(part) for part in PARTS},
}
BASELINES = tuple(name for name, system in SYSTEMS.items() if not system.needs_model)


def find_system(name: str) -> type[System]:
    """A built-in system, or a user's own named as `package.module:Class`."""
    if name in SYSTEMS:
        return SYSTEMS[name]
    raise InputError(
        f"RealICU has no system '{name}'. Give one of {', '.join(SYSTEMS)}, "
        "or your own as package.module:Class."
    )


def own_code_digests(names: Iterable[str]) -> dict[str, JsonValue]:
    """What identifies the source of users' systems, so that one run never mixes two versions."""
    files = {name: inspect.getfile(find_system(name)) for name in names if name not in SYSTEMS}
    return {name: file_digest(Path(file))[:12] for name, file in files.items()}
