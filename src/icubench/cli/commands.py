"""Turning the functions of `icubench.api` into commands, so the two cannot drift apart."""

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import asdict
from importlib.metadata import version
from typing import Annotated, Any

from cyclopts import App, Argument, CycloptsError, Group, Parameter, Token
from cyclopts.exceptions import MissingArgumentError, UnknownCommandError, UnusedCliTokensError

from icubench.api import InputError, Result
from icubench.api._arguments import Assignments, Names, StrPath, as_names
from icubench.cli.overview import COMMANDS, Command
from icubench.runs.options import DEFAULT_OPTIONS, RunOptions

_GROUPS = {
    "realicu": "Build, label and score the RealICU benchmark.",
    "supmimic": "Extract first-day features and build the SUP-MIMIC benchmark.",
    "batch": "Pass a run's requests through a batch file.",
}
_AS_TYPED_IN_A_SHELL = {
    StrPath: Annotated[str, Parameter(metavar="PATH")],
    StrPath | None: Annotated[str | None, Parameter(metavar="PATH")],
    Assignments | None: Annotated[list[str] | None, Parameter(metavar="NAME=VALUE")],
}
_MODEL_FLAGS = Annotated[RunOptions, Parameter(name="*", group=Group("Model", sort_key=9))]


def parse(words: Sequence[str]) -> Callable[[], Result | None]:
    """The call that the words ask for."""
    try:
        command, bound, _ = _app(words).parse_args(words, print_error=False, exit_on_error=False)
    except CycloptsError as error:
        raise InputError(f"{_explained(error, words)} See --help.") from error
    return functools.partial(command, *bound.args, **bound.kwargs)


def _explained(error: CycloptsError, words: Sequence[str]) -> str:
    match error:
        case MissingArgumentError(argument=Argument(name="--by")) if "--by" not in words:
            return "--by is missing. Give it the word rules, or a model such as openai/NAME."
        case MissingArgumentError(argument=Argument(name=name)) if name not in words:
            return f"{name} is missing."
        case UnusedCliTokensError() if words[0] == "score":
            return "score takes one run. To compare several, give them to `icubench report`."
        case UnusedCliTokensError(unused_tokens=[extra, *_]):
            return f"'{extra}' belongs to no flag. Write a list with commas, and no spaces."
        case UnknownCommandError():
            verbs = set(words[:2]) - set(_GROUPS)
            if meant := [name for name in COMMANDS if name.split()[-1] in verbs]:
                spellings = " or ".join(f"`icubench {name}`" for name in meant)
                return f"That command is spelled {spellings}."
    return str(error)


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
    asked = [name for name in COMMANDS if name.split() in (words[:1], words[:2])]
    for name in asked or COMMANDS:
        group, _, verb = name.rpartition(" ")
        (app[group] if group else app).command(_as_command(COMMANDS[name]), name=verb)
    return app


def _as_command(function: Command) -> Command:
    @functools.wraps(function)
    def command(*args: Any, model_options: RunOptions | None = None, **kwargs: Any) -> Result:
        return function(*args, **kwargs, **asdict(model_options) if model_options else {})

    signature = inspect.signature(function)
    parameters = [_as_flag(parameter) for parameter in signature.parameters.values()]
    command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def _as_flag(parameter: inspect.Parameter) -> inspect.Parameter:
    if parameter.kind is parameter.VAR_KEYWORD:  # each field of the record becomes a flag
        return parameter.replace(
            kind=parameter.KEYWORD_ONLY, annotation=_MODEL_FLAGS, default=DEFAULT_OPTIONS
        )
    annotation = _AS_TYPED_IN_A_SHELL.get(parameter.annotation, parameter.annotation)
    if parameter.annotation in (Names, Names | None):
        shown = parameter.default or False
        flag = Parameter(metavar="A,B", converter=_all_names, show_default=shown)
        return parameter.replace(annotation=Annotated[list[str], flag], default=[])
    if parameter.default is False:
        annotation = Annotated[annotation, Parameter(show_default=False)]
    return parameter.replace(annotation=annotation)


def _all_names(_: object, given: Sequence[Token]) -> list[str]:
    """A repeated flag adds to its list."""
    return [name for token in given for name in as_names(token.value)]
