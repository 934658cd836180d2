"""The systems under test, by the name that `--system` takes."""

import inspect
from collections.abc import Iterable, Mapping

from pydantic import JsonValue

from icubench.core.errors import InputError
from icubench.core.own_code import source_digest
from icubench.core.user_code import load_object
from icubench.realicu.rules.baseline import BedsideRules
from icubench.realicu.systems.a_mem import AMem
from icubench.realicu.systems.agentfold import AgentFold
from icubench.realicu.systems.baselines import Guesser, Majority
from icubench.realicu.systems.bedside import AtTheBedside
from icubench.realicu.systems.context import Full, FullTruncated, Local, Retrieval
from icubench.realicu.systems.evo_memory import EvoMemory
from icubench.realicu.systems.guarded.agent import ADDITIONS, Guarded
from icubench.realicu.systems.icu_evo.agent import PARTS, IcuEvo
from icubench.realicu.systems.interface import System

SYSTEMS: Mapping[str, type[System]] = {
    "majority": Majority,
    "random": Guesser,
    "rules": BedsideRules,
    "bedside": AtTheBedside,
    "local": Local,
    "full": Full,
    "full-truncated": FullTruncated,
    "rag": Retrieval,
    "agentfold": AgentFold,
    "a-mem": AMem,
    "evo-memory": EvoMemory,
    "icu-evo": IcuEvo,
    **{f"icu-evo-no-{part}": IcuEvo.without(part) for part in PARTS},
    "icu-evo-guarded": Guarded,
    **{f"icu-evo-guarded-no-{part}": Guarded.lacking(part) for part in ADDITIONS},
}
BASELINES = tuple(name for name, system in SYSTEMS.items() if not system.needs_model)


def find_system(name: str) -> type[System]:
    """A built-in system, or a user's own named as `package.module:Class`."""
    if name in SYSTEMS:
        return SYSTEMS[name]
    if ":" not in name:
        raise InputError(
            f"RealICU has no system '{name}'. Give one of {', '.join(SYSTEMS)}, "
            "or your own as package.module:Class."
        )
    found = load_object(name)
    if not (isinstance(found, type) and issubclass(found, System)):
        raise InputError(f"{name} is not a system. Name a subclass of icubench.systems.System.")
    for method in ("observe", "show", "assess", "recommend"):
        if not inspect.iscoroutinefunction(getattr(found, method)):
            raise InputError(f"{name} has a plain '{method}'. Declare it with `async def`.")
    return found


def own_code_digests(names: Iterable[str]) -> dict[str, JsonValue]:
    """What tells the versions of users' systems apart, in reports and shared files."""
    return {name: source_digest(name) for name in names if name not in SYSTEMS}
