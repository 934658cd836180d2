"""Following `import` lines through a user's own modules, as far as the installed packages."""

import sys
import warnings
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from importlib import metadata
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import decode_source, find_spec, resolve_name
from pathlib import Path

from icubench.core.files import digest
from icubench.core.own_code.instructions import Names, names_in

_INSTALLED_IN = {"site-packages", "dist-packages"}
_OUR_INTERFACE = ("icubench", "pydantic", "pydantic_core")  # an upgrade of ours is no edit


class Modules:
    def __init__(self) -> None:
        self.sources: dict[str, str] = {}  # a digest of each of the user's files
        self.never_the_same: set[str] = set()  # see `Names`
        self._packages: set[str] = set()
        self._is_own: dict[str, bool] = {}

    def add(self, module: str, *, even_if_installed: bool = False) -> bool:
        """Note the module and all that it imports. Returns whether it is the user's own."""
        waiting = self._visit(module, even_if_installed)
        while waiting:
            waiting += self._visit(waiting.pop(), even_if_installed=False)
        return self._is_own[module]

    def add_imports(self, names: Names, package: str | None) -> None:
        self.never_the_same |= names.never_the_same
        for module in _absolute(names.imported, package):
            self.add(module)

    def has_a_file(self, module: str) -> bool:
        return f"module {module}" in self.sources

    def versions(self) -> dict[str, str]:
        versions = {f"package {name}": _version_of(name) for name in self._packages}
        return versions | {"Python's version": "{}.{}".format(*sys.version_info)}

    def _visit(self, module: str, even_if_installed: bool) -> list[str]:
        """The modules that this one leads to."""
        if module in self._is_own:
            return []
        top = module.partition(".")[0]
        self._is_own[module] = False
        if top in _OUR_INTERFACE or is_of_python(module):
            return []
        if _is_installed(top):
            self._packages.add(top)
            if not even_if_installed:
                return []
        self._is_own[module] = True
        if (file := _file_of(module)) is None:
            return []
        source_digest, names = _read(file.read_bytes())
        self.never_the_same |= names.never_the_same
        if module == "__main__":  # it also calls icubench, where a higher budget is no edit
            return []
        self.sources[f"module {module}"] = source_digest
        above = module.rpartition(".")[0]
        package = module if file.stem == "__init__" else above
        return [above or module, *_absolute(names.imported, package)]


def is_of_python(module: str) -> bool:
    """Whether it is of the standard library, and not a user's file of the same name."""
    if (top := module.partition(".")[0]) not in sys.stdlib_module_names:
        return False
    return all(place.is_relative_to(sys.base_prefix) for place in _places_of(top))


def _is_installed(top: str) -> bool:
    """An editable install lies outside these folders, and counts as the user's own."""
    return any(_INSTALLED_IN.intersection(place.parts) for place in _places_of(top))


def _places_of(top: str) -> list[Path]:
    if (spec := _spec_of(top)) is None or top == "__main__":
        return []
    places = [spec.origin] if spec.has_location else spec.submodule_search_locations
    return [Path(place) for place in places or () if place]


def _file_of(module: str) -> Path | None:
    name = getattr(sys.modules.get(module), "__file__", None)
    if name is None and (spec := _spec_of(module)) and spec.has_location:
        name = spec.origin
    return Path(name) if name and Path(name).is_file() else None


def _spec_of(module: str) -> ModuleSpec | None:
    """Where the module is or would be found. Unlike `find_spec`, this runs no package's code."""
    parent, _, last = module.rpartition(".")
    with suppress(ImportError, ValueError, AttributeError):
        if module in sys.modules or not parent:
            return find_spec(module)
        if (above := _spec_of(parent)) and above.submodule_search_locations:
            # By its last name, or a folder without `__init__.py` would need its parent imported.
            return PathFinder.find_spec(last, above.submodule_search_locations)
    return None


def _absolute(imported: Iterable[str], package: str | None) -> list[str]:
    modules = []
    for name in imported:
        with suppress(ImportError):  # a relative import that leads nowhere
            modules.append(resolve_name(name, package))
    return modules


@lru_cache(maxsize=1024)
def _read(content: bytes) -> tuple[str, Names]:
    """A file's digest, whatever its line ends, and what it mentions."""
    try:
        with warnings.catch_warnings(action="ignore"):
            code = compile(text := decode_source(content), "", "exec", dont_inherit=True)
    except (SyntaxError, ValueError):  # a compiled extension, or a file that nothing can import
        text, code = content.hex(), compile("", "", "exec")
    return digest(text), names_in(code)


def _version_of(top: str) -> str:
    """With the installer's digests of its source, since it may be rebuilt under one version."""
    distributions = list(metadata.distributions(name=top))[:1] or [
        metadata.distribution(name) for name in metadata.packages_distributions().get(top, ())
    ]
    rows = [row for found in distributions for row in (found.read_text("RECORD") or "").split()]
    sources = [row for row in rows if row.startswith(top) and ".py," in row]
    return digest([sorted({found.version for found in distributions}), sorted(sources)])
