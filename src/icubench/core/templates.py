"""Prompt templates: the shipped ones, each replaceable by a user's file of the same name."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

from jinja2 import StrictUndefined, Template, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from icubench.core.errors import InputError
from icubench.core.files import digest
from icubench.core.user_files import read_text

_SUFFIX = ".j2"


@dataclass(frozen=True)
class Templates:
    """Template texts by name. They are held in memory, so a job that uses them reads no file."""

    sources: Mapping[str, str]
    replaced: tuple[str, ...] = ()

    @property
    def fingerprint(self) -> str:
        """Identifies the user's replacements, for a run's settings; empty if there are none."""
        changed = {name: self.sources[name] for name in self.replaced}
        return digest(changed)[:12] if changed else ""

    def render(self, template: str, /, **values: object) -> str:
        try:
            return _compiled(self.sources[template]).render(values).strip()
        except TemplateError as error:
            raise InputError(
                f"The prompt template {template}{_SUFFIX} cannot be filled in: {error}. "
                f"It may use: {', '.join(sorted(values))}."
            ) from error


def load_templates(package: str, replacements: Path | None = None) -> Templates:
    """Read `prompts/*.j2` of `package`, then lay the files in `replacements` over them."""
    shipped = {
        file.name.removesuffix(_SUFFIX): file.read_text(encoding="utf-8")
        for file in (files(package) / "prompts").iterdir()
        if file.name.endswith(_SUFFIX)
    }
    if replacements is None:
        return Templates(shipped)

    known = ", ".join(name + _SUFFIX for name in sorted(shipped))
    own = {path.stem.lower(): path for path in sorted(replacements.glob(f"*{_SUFFIX}"))}
    if not own:
        raise InputError(f"{replacements} holds no prompt template. Name yours one of: {known}.")
    for name, path in own.items():
        if name not in shipped:
            raise InputError(f"{path} replaces no prompt template. Name it one of: {known}.")
    return Templates(shipped | {name: read_text(path) for name, path in own.items()}, tuple(own))


@cache
def _compiled(source: str) -> Template:
    # A misspelt name must stop the run, never leave a silent hole in a paid prompt.
    environment = SandboxedEnvironment(
        undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.from_string(source)
