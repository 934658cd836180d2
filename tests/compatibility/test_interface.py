"""The public interface is exactly what interface.txt lists.

A released line of that file may gain entries. It never loses or changes one.
"""

import enum
import inspect
from importlib.resources import files
from pathlib import Path
from typing import Literal, get_args, get_origin

from jinja2 import Environment, meta

from icubench import api, inspect_tasks, systems
from icubench.realicu.systems import catalogue as realicu
from icubench.realicu.systems.settings import Settings
from icubench.supmimic import systems as supmimic

LISTED = Path(__file__).with_name("interface.txt")
PRIVATE_FIELDS = {
    "Result": {"tables_shown", "notes_in_json"},
    "Tools": {"model", "templates", "settings", "bank", "tally", "saved"},
}
REPLACEABLE_TEMPLATES = ("realicu", "realicu.labelling", "supmimic")


def arguments(function):
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.name == "self":
            continue
        by_place = parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)
        entry = str(parameter.replace(annotation=parameter.empty))
        yield f"{place}.{entry}" if by_place else entry
        for part in (parameter.annotation, *get_args(parameter.annotation)):
            if get_origin(part) is Literal:
                yield from (f"{parameter.name}:{word}" for word in get_args(part))


def described(name, public):
    """(name, entries) for a function, or for a class and each of its methods."""
    if not inspect.isclass(public):
        yield name, [*arguments(public)]
    elif issubclass(public, enum.Enum):
        yield name, [member.value for member in public]
    else:
        members = dict.fromkeys([*inspect.get_annotations(public), *vars(public)])
        hidden = PRIVATE_FIELDS.get(public.__name__, ())
        shown = [member for member in members if member[0] != "_" and member not in hidden]
        yield name, shown
        for member in shown:
            if inspect.isfunction(method := getattr(public, member, None)):
                yield f"{name}.{member}", [*arguments(method)]


def interface():
    found = {}
    for module in (api, systems):
        for name in module.__all__:
            found.update(described(f"{module.__name__}.{name}", getattr(module, name)))
    for task in ("realicu", "supmimic"):
        found[f"Inspect task {task}"] = [*arguments(getattr(inspect_tasks, task))]
    found["RealICU systems"] = [*realicu.SYSTEMS]
    found["RealICU settings"] = [*Settings.model_fields]
    found["SUP-MIMIC systems"] = [*supmimic.SYSTEMS]
    for package in REPLACEABLE_TEMPLATES:
        for file in sorted((files(f"icubench.{package}") / "prompts").iterdir(), key=str):
            variables = meta.find_undeclared_variables(Environment().parse(file.read_text()))
            found[f"template {package}/{file.name}"] = sorted(variables)
    return found


def test_the_interface_is_the_listed_one():
    lines = (line.partition(":") for line in LISTED.read_text().splitlines())
    listed = {name: set(entries.split()) for name, _, entries in lines}
    assert {name: set(entries) for name, entries in interface().items()} == listed
