"""The JSON Schema of a reply type, as providers accept it, and made-up replies that fit one."""

import random
from functools import cache
from typing import Any

from pydantic import BaseModel

from icubench.models.exchange import Json

LIMITS = ("maxLength", "minLength", "maxItems", "minItems", "maximum", "minimum")
_LEFT_OUT = ("$defs", "title", "default")
_WORDS = ("acute", "renal", "shock", "sepsis", "oxygen", "fluid", "lactate", "pressure", "monitor")


@cache
def reply_schema(reply_type: type[BaseModel], *, limits: bool = True) -> Json:
    """Without references, and with every field required, as strict decoding needs it."""
    root = reply_type.model_json_schema()
    left_out = _LEFT_OUT if limits else _LEFT_OUT + LIMITS

    def strict(node: Json) -> Json:
        if reference := node.get("$ref"):
            return strict(root["$defs"][reference.rpartition("/")[2]])
        schema = {key: value for key, value in node.items() if key not in left_out}
        if "items" in schema:
            schema["items"] = strict(schema["items"])
        for key in schema.keys() & {"anyOf", "prefixItems"}:
            schema[key] = [strict(option) for option in schema[key]]
        if "properties" in schema:
            fields = {name: strict(field) for name, field in schema["properties"].items()}
            schema |= {"properties": fields, "required": [*fields], "additionalProperties": False}
        return schema

    return strict(root)


def example(schema: Json, draw: random.Random) -> Any:
    """A value that fits a `reply_schema`, with texts and lists about half as long as allowed."""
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
            length = max(schema.get("minLength", 1), schema.get("maxLength", 80) // 2)
            return " ".join(draw.choices(_WORDS, k=length // 5 + 1))[:length].strip()
