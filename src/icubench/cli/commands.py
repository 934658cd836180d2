"""Turning the functions of `icubench.api` into commands, so the two cannot drift apart."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Annotated, Any

from cyclopts import App, CycloptsError, Parameter

from icubench import api
from icubench.api._arguments import Names, StrPath
from icubench.core.errors import InputError
from icubench.core.result import Result

_GROUPS = {
    "realicu": "Build, label and score the RealICU benchmark.",
    "supmimic": "Extract first-day features and build the SUP-MIMIC benchmark.",
    "batch": "Pass a run's requests through a batch file.",
}
_TYPED_AS_TEXT = {StrPath: str, Names: str, StrPath | None: str | None, Names | None: str | None}


def parse(words: Sequence[str]) -> Callable[[], Result | None]:
    """The call that the words ask for."""
    try:
        command, bound, _ = _app(words).parse_args(words, print_error=False, exit_on_error=False)
    except CycloptsError as error:
        raise InputError(f"{error} See --help.") from error
    return functools.partial(command, *bound.args, **bound.kwargs)


def _app(words: Sequence[str]) -> App:
    app = App(
        name="icubench",
        help_epilogue="Every command takes --json, and then prints one JSON object.",
        help_format="plaintext",
        version=lambda: version("icubench"),
        default_parameter=Parameter(negative=()),
    )
    for group, summary in _GROUPS.items():
        app.command(App(name=group, help=summary))
    asked = [name for name in api.COMMANDS if name.split("_") in (words[:1], words[:2])]
    for name in asked or api.COMMANDS:
        group, _, verb = name.rpartition("_")
        (app[group] if group else app).command(_as_command(getattr(api, name)), name=verb)
    return app


def _as_command(function: Callable[..., Result]) -> Callable[..., Result]:
    @functools.wraps(function)
    def command(*args: Any, **kwargs: Any) -> Result:
        return function(*args, **kwargs)

    signature = inspect.signature(function)
    parameters = [_as_flag(parameter) for parameter in signature.parameters.values()]
    command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def _as_flag(parameter: inspect.Parameter) -> inspect.Parameter:
    annotation = parameter.annotation
    if dataclasses.is_dataclass(annotation):  # its fields become flags of their own
        return parameter.replace(annotation=Annotated[annotation, Parameter(name="*")])
    return parameter.replace(annotation=_TYPED_AS_TEXT.get(annotation, annotation))
