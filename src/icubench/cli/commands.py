"""Turning the functions of `icubench.api` into commands, so the two cannot drift apart."""

import difflib
import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import asdict
from importlib.metadata import version
from typing import Annotated, Any

from cyclopts import App, Argument, CycloptsError, Group, Parameter, Token
from cyclopts.exceptions import (
    CoercionError,
    MissingArgumentError,
    UnknownCommandError,
    UnusedCliTokensError,
)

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
_NUMBERS: dict[object, str] = {int: "a whole number", float: "a number"}
_MODEL_FLAGS = Annotated[RunOptions, Parameter(name="*", group=Group("Model", sort_key=9))]


def parse(words: Sequence[str]) -> Callable[[], Result | None]:
    """The call that the words ask for."""
    if words and words[0] == "help":
        words = [*words[1:], "--help"]
    try:
        command, bound, _ = _app(words).parse_args(words, print_error=False, exit_on_error=False)
    except CycloptsError as error:
        helping = " ".join(["icubench", *_asked_for(words), "--help"])
        raise InputError(f"{_explained(error, words)} See `{helping}`.") from error
    return functools.partial(command, *bound.args, **bound.kwargs)


def _asked_for(words: Sequence[str]) -> list[str]:
    """The command that the words begin with, if there is one."""
    return [name for name in COMMANDS if name.split() in (words[:1], words[:2])]


def _explained(error: CycloptsError, words: Sequence[str]) -> str:
    match error:
        case MissingArgumentError(argument=Argument(name=name)) if name not in words:
            return " ".join([f"{name} is missing.", *_help_on(name, words).split()])
        case CoercionError(token=Token(keyword=str(flag), value=value), target_type=wanted) if (
            wanted in _NUMBERS
        ):
            return f"{flag} is '{value}'. Give {_NUMBERS[wanted]}, without a unit."
        case UnusedCliTokensError() if words[0] == "score":
            return "score takes one run. To compare several, give them to `icubench report`."
        case UnusedCliTokensError(unused_tokens=[extra, *_]):
            return f"'{extra}' belongs to no flag. Write a list with commas, and no spaces."
        case UnknownCommandError(unused_tokens=[unknown, *_]):
            verbs = {name: name.split()[-1] for name in (*COMMANDS, *_GROUPS)}
            nearest = difflib.get_close_matches(unknown, verbs.values(), n=1)
            meant = [f"`icubench {name}`" for name, verb in verbs.items() if verb in nearest]
            guess = f" Did you mean {' or '.join(meant)}?" if meant else ""
            return f"'{unknown}' is no command here.{guess}"
    return str(error)


def _help_on(name: str, words: Sequence[str]) -> str:
    """What `--help` says of an argument."""
    _, apps, _ = _app(words).parse_commands(words)
    arguments = apps[-1].assemble_argument_collection(parse_docstring=True)
    return next((found.parameter.help or "" for found in arguments if found.name == name), "")


def _app(words: Sequence[str]) -> App:
    app = App(
        name="icubench",
        help_epilogue="Every command takes --json, and then prints one JSON object.",
        help_format="markdown",  # which joins the lines of a docstring before it wraps them
        version=lambda: version("icubench"),
        default_parameter=Parameter(negative=()),
    )
    for group, summary in _GROUPS.items():
        app.command(App(name=group, help=summary))
    for name in _asked_for(words) or COMMANDS:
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
