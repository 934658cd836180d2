"""Finding a user's own Python object by its name."""

import pkgutil
import sys
from pathlib import Path

from icubench.core.errors import InputError


def load_object(name: str) -> object:
    """`package.module:object`, from an installed package or from the current folder."""
    file, _, inside = name.rpartition(":")
    if file.endswith(".py"):
        raise InputError(
            f"{name} names a file. From its folder, write the module: {Path(file).stem}:{inside}"
        )
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        found: object = pkgutil.resolve_name(name)
    except Exception as error:  # importing runs the user's code, which may fail in any way
        raise InputError(
            f"Cannot load {name} ({type(error).__name__}: {error}). Write "
            "package.module:Name, for a module that is installed or in this folder."
        ) from error
    return found
