"""What a user's own model or system is made of, so that an edit to it can be noticed.

Two things are followed from its name: the `import` lines of its files (`modules`), and the
variables that its functions read (`variables`). Nothing that it imports later is run for this.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from icubench.core.files import digest
from icubench.core.own_code.modules import Modules
from icubench.core.own_code.variables import Variables
from icubench.core.own_code.weights import file_digests


class Parts(NamedTuple):
    """A digest of each part, by a name that a user knows it under."""

    code: dict[str, str]  # their own modules, installed packages, Python itself, and weights
    variables: dict[str, str]


def parts_of(names: Sequence[str | Path]) -> Parts:
    """For objects named as `package.module:object`, and for folders of weights."""
    objects = [name for name in names if isinstance(name, str)]
    modules, variables = _followed(objects)
    code = modules.sources | modules.versions() if objects else {}
    for folder in names:
        if isinstance(folder, Path):
            code |= file_digests(folder)
    return Parts(code, variables.digests)


def source_digest(name: str) -> str:
    """Of the user's code alone, so that it is the same on another machine."""
    modules, variables = _followed([name])
    return digest(sorted([*modules.sources.values(), *variables.code_without_a_file]))[:12]


def _followed(names: Iterable[str]) -> tuple[Modules, Variables]:
    modules = Modules()
    variables = Variables(modules)
    for name in sorted(names):
        variables.follow(name)
    return modules, variables
