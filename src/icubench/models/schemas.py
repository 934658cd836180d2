"""The JSON Schema of a reply type, as providers accept it, and made-up replies that fit one."""

import random
from collections.abc import Callable
from functools import cache
from typing import Any

from pydantic import BaseModel

from icubench.core.errors import InputError
from icubench.models.interface import WANTED_LENGTH

Json = dict[str, Any]

LIMITS = ("maxLength", "minLength", "maxItems", "minItems", "maximum", "minimum")
_LEFT_OUT = ("$defs", "title", "default")
_MEANINGFUL = ("type", "enum", "description", "pattern", "required", *LIMITS)
_LONGEST_IN_A_GRAMMAR = 1900  # llama.cpp refuses to repeat a character 2,000 times
_WORDS = ("acute", "renal", "shock", "sepsis", "oxygen", "fluid", "lactate", "pressure", "monitor")


@cache
def reply_schema(reply_type: type[BaseModel], *, limits: bool = True) -> Json:
    """The schema that is sent."""
    left_out = (WANTED_LENGTH,) if limits else (WANTED_LENGTH, *LIMITS)

    def sendable(node: Json) -> Json:
        schema = {key: value for key, value in node.items() if key not in left_out}
        if WANTED_LENGTH in node and schema.get("maxLength", 0) > _LONGEST_IN_A_GRAMMAR:
            del schema["maxLength"]
        return schema | _inner_schemas(schema, sendable)

    return sendable(whole_schema(reply_type))


@cache
def whole_schema(reply_type: type[BaseModel]) -> Json:
    """Without references, and with every field required, as strict decoding needs it."""
    root = reply_type.model_json_schema()
    for described in (root, *root.get("$defs", {}).values()):
        described.pop("description", None)  # a class's docstring; a field's description stays

    def strict(node: Json) -> Json:
        if reference := node.get("$ref"):
            beside = {key: value for key, value in node.items() if key not in ("$ref", "$defs")}
            return strict(root["$defs"][reference.rpartition("/")[2]] | beside)
        schema = {key: value for key, value in node.items() if key not in _LEFT_OUT}
        schema |= _inner_schemas(schema, strict)
        if "properties" in schema:
            schema |= {"required": [*schema["properties"]], "additionalProperties": False}
        return schema

    try:
        return strict(root)
    except RecursionError:
        raise InputError(
            f"The reply type {reply_type.__name__} holds itself, which providers cannot decode. "
            "Give it a fixed depth."
        ) from None


@cache
def lengths_in_words(reply_type: type[BaseModel]) -> str:
    """Such as "Most characters in a text: name 80." Many servers never show a model the schema."""
    wanted: dict[str, dict[str, int]] = {"string": {}, "array": {}}

    def collect(schema: Json, path: str) -> None:
        if WANTED_LENGTH in schema:
            wanted["array" if "maxItems" in schema else "string"][path] = schema[WANTED_LENGTH]
        for name, field in schema.get("properties", {}).items():
            collect(field, f"{path}.{name}".lstrip("."))
        for inner in filter(None, [schema.get("items"), *schema.get("anyOf", ())]):
            collect(inner, path)

    collect(whole_schema(reply_type), "")
    leads = {"string": "Most characters in a text", "array": "Most items in a list"}
    return " ".join(
        f"{leads[kind]}: {', '.join(f'{path} {most}' for path, most in lengths.items())}."
        for kind, lengths in wanted.items()
        if lengths
    )


def meaning_of(schema: Json) -> Json:
    """What a `reply_schema` asks for, without what pydantic has spelt differently over time."""
    meaning = {key: schema[key] for key in _MEANINGFUL if key in schema}
    if "const" in schema:
        meaning["enum"] = [schema["const"]]
    if "enum" in meaning:
        meaning.pop("type", None)
    return meaning | _inner_schemas(schema, meaning_of)


def _inner_schemas(schema: Json, change: Callable[[Json], Json]) -> Json:
    """The keywords of `schema` that hold schemas, with `change` applied to each of those."""
    inner: Json = {}
    for key, held in schema.items():
        if key == "properties":
            inner[key] = {name: change(field) for name, field in held.items()}
        elif key in ("anyOf", "oneOf", "prefixItems"):
            inner[key] = [change(option) for option in held]
        elif key in ("items", "additionalProperties") and isinstance(held, dict):
            inner[key] = change(held)
    return inner


def example(schema: Json, draw: random.Random) -> Any:
    """A value that fits a schema, with texts and lists about half as long as wanted."""
    if "const" in schema:
        return schema["const"]
    if "enum" in schema:
        return draw.choice(schema["enum"])
    if "anyOf" in schema:
        return example(schema["anyOf"][0], draw)
    if "prefixItems" in schema:
        return [example(item, draw) for item in schema["prefixItems"]]
    match schema.get("type"):
        case "object":
            fields = schema.get("properties", {})
            return {name: example(field, draw) for name, field in fields.items()}
        case "array":
            length = max(schema.get("minItems", 0), (schema.get("maxItems", 4) + 1) // 2)
            return [example(schema.get("items", {}), draw) for _ in range(length)]
        case "integer" | "number":
            low: Any = schema.get("minimum", min(1, schema.get("maximum", 1)))
            between = draw.randint if schema["type"] == "integer" else draw.uniform
            return between(low, schema.get("maximum", low + 9))
        case "boolean":
            return draw.random() < 0.5
        case _:
            wanted = schema.get(WANTED_LENGTH) or schema.get("maxLength", 80)
            length = max(schema.get("minLength", 1), wanted // 2)
            return " ".join(draw.choices(_WORDS, k=length // 5 + 1))[:length].strip()
