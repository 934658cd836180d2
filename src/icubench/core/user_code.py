"""Finding a user's own Python object by its name."""

import inspect
import pkgutil
import sys
from contextlib import suppress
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


def source_of(kind: type) -> object:
    """What changes when a class is edited: the text of the file that holds it.

    One that was made in a notebook has no file, so its instructions and constants stand in.
    """
    with suppress(OSError, TypeError):
        return Path(inspect.getfile(kind)).read_text(encoding="utf-8", errors="replace")
    return {
        name: _plain(member)
        for name, member in vars(kind).items()
        if callable(member) or not name.startswith("__")
    }


def _plain(member: object) -> object:
    """A function as its instructions, and a constant as itself. Of anything else, nothing."""
    code = getattr(member, "__code__", member)
    if inspect.iscode(code):
        return [code.co_code.hex(), code.co_names, _plain(code.co_consts)]
    if isinstance(member, tuple | list):
        return [_plain(item) for item in member]
    return member if isinstance(member, str | int | float) else None
