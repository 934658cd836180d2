"""Prompt templates: the shipped ones, each replaceable by a user's file of the same name."""

import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateError, TemplateSyntaxError, meta
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment

from icubench.core.errors import InputError
from icubench.core.files import digest
from icubench.core.progress import note
from icubench.core.user_files import MIB, read_text

_SUFFIX = ".j2"
_LONGEST_PROMPT = 32_000_000  # characters; a context of a million tokens holds a tenth of it
_TOO_LONG = f"it is past the limit of {_LONGEST_PROMPT:,} characters"


class _Environment(SandboxedEnvironment):
    intercepted_binops = frozenset({"*"})

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        """A repeated text is measured before it is made."""
        for repeated, times in ((left, right), (right, left)):
            is_repetition = isinstance(repeated, str | list | tuple) and isinstance(times, int)
            if is_repetition and len(repeated) * times > _LONGEST_PROMPT:
                raise TemplateError(_TOO_LONG)
        return super().call_binop(context, operator, left, right)


# A misspelt name must stop the run, never leave a silent hole in a paid prompt.
_ENVIRONMENT = _Environment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


@dataclass(frozen=True)
class Templates:
    """Template texts by name. They are held in memory, so a job that uses them reads no file."""

    sources: Mapping[str, str]
    replaced: tuple[str, ...] = ()
    _texts: dict[str, str] = field(default_factory=dict, init=False, compare=False, repr=False)

    @property
    def fingerprint(self) -> str:
        """Identifies the user's replacements, for a run's settings; empty if there are none."""
        changed = {name: self.sources[name] for name in self.replaced}
        return digest(changed)[:12] if changed else ""

    def text(self, template: str) -> str:
        """A template that takes no values. It is filled in once."""
        if template not in self._texts:
            self._texts[template] = self.render(template)
        return self._texts[template]

    def render(self, template: str, /, **values: object) -> str:
        compiled = _compiled(self.sources[template])
        if template not in self.replaced:
            return compiled.render(values).strip()
        try:
            return _within_the_limit(compiled.generate(values)).strip()
        except Exception as error:  # a user's template may fail in any way that Python can
            raise InputError(
                f"The prompt template {template}{_SUFFIX} cannot be filled in: {error}. "
                f"It may use: {', '.join(sorted(values))}."
            ) from error


def load_templates(package: str, replacements: Path | None = None) -> Templates:
    """Read `prompts/*.j2` of `package`, then lay the files in `replacements` over them."""
    folder = files(package) / "prompts"
    shipped = {
        file.name.removesuffix(_SUFFIX): file.read_text(encoding="utf-8")
        for file in folder.iterdir()
        if file.name.endswith(_SUFFIX)
    }
    if replacements is None:
        return Templates(shipped)

    if replacements.is_file():
        raise InputError(f"{replacements} is a file. Give --prompts the folder that holds it.")
    known = ", ".join(name + _SUFFIX for name in sorted(shipped))
    cure = f"Copy one from {folder}, and keep its name: {known}."
    replaced = {}
    for path in sorted(replacements.glob(f"*{_SUFFIX}")):
        if (name := path.stem.lower()) not in shipped:
            raise InputError(f"{path} replaces no prompt template. {cure}")
        replaced[name] = _checked(path, shipped[name])
    if not replaced:
        raise InputError(f"{replacements} holds no prompt template. {cure}")
    return Templates(shipped | replaced, tuple(replaced))


def _checked(path: Path, shipped: str) -> str:
    """A user's template, unless it hides the patient: that would still be paid for and scored."""
    text = read_text(path, MIB)
    try:
        used = _variables(text)
        _compiled(text)
    except (RecursionError, SyntaxError):  # the latter is Python's limit, on the compiled template
        raise InputError(
            f"{path} is nested too deeply. Keep within the limit of 20 levels."
        ) from None
    except TemplateSyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.message}. Correct it.") from error
    left_out = sorted(_variables(shipped) - used)
    if missed := [name for name in left_out if f"{{{name}}}" in text or not used]:
        wanted = ", ".join(f"{{{{ {name} }}}}" for name in missed)
        raise InputError(f"{path} would show the model none of: {wanted}. Write them like that.")
    if left_out:
        note(f"{path} leaves out what the shipped template shows: {', '.join(left_out)}.")
    return text


def _within_the_limit(pieces: Iterable[str]) -> str:
    text = io.StringIO()
    for piece in pieces:
        if text.tell() + len(piece) > _LONGEST_PROMPT:
            raise TemplateError(_TOO_LONG)
        text.write(piece)
    return text.getvalue()


def _variables(source: str) -> set[str]:
    return meta.find_undeclared_variables(_ENVIRONMENT.parse(source))


@cache
def _compiled(source: str) -> Template:
    return _ENVIRONMENT.from_string(source)
