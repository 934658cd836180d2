"""BERT's forward pass in NumPy, for models such as PubMedBERT that ship safetensors weights.

The libraries that run such weights bring torch (gigabytes), or cannot load a model from a folder,
which a hospital machine without a network needs. Arrays are changed in place wherever they can be,
since making new ones would take about as long as the arithmetic.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

States = NDArray[np.float32]

# GELU is x / (1 + exp(x·P(x²))), with P fitted so that it is off by 7e-8 at most, which is about
# what float32 rounds by. SciPy's erf takes several times as long. The highest power comes first.
_P = (
    -3.618728244e-09,
    2.672938102e-07,
    -7.946227592e-06,
    0.0001105558918,
    6.59094928e-05,
    -0.07266782266,
    -1.595768985,
)
_VALUES_IN_A_CPU_CACHE = 50_000


def load_bert(
    path: Path, config: Mapping[str, Any]
) -> Callable[[Sequence[NDArray[np.int64]]], list[States]]:
    """A function from groups of unpadded token ids [texts × tokens] to their last states."""
    weights = {
        _usual_name(name): tensor.astype(np.float32, copy=False)
        for name, tensor in load_file(path).items()
    }
    heads, epsilon = config["num_attention_heads"], config["layer_norm_eps"]
    words, positions, segments = (
        weights[f"embeddings.{table}_embeddings.weight"]
        for table in ("word", "position", "token_type")
    )
    width = words.shape[1]

    def linear(name: str, x: States) -> States:
        result: States = x @ weights[f"{name}.weight"].T
        result += weights[f"{name}.bias"]
        return result

    def normalise(name: str, x: States) -> States:
        x -= x.mean(-1, keepdims=True)
        x /= np.sqrt(np.vecdot(x, x) / width + epsilon)[:, None]
        x *= weights[f"{name}.LayerNorm.weight"]
        x += weights[f"{name}.LayerNorm.bias"]
        return x

    def add_and_normalise(name: str, inner: States, x: States) -> States:
        result = linear(f"{name}.dense", inner)
        result += x
        return normalise(name, result)

    def forward(groups: Sequence[NDArray[np.int64]]) -> list[States]:
        # All tokens are rows of one matrix, which multiplies far faster than a few at a time.
        ends = np.cumsum([ids.size for ids in groups])

        def by_group(x: States, *last: int) -> list[States]:
            parts = zip(groups, ends, strict=True)
            return [x[end - ids.size : end].reshape(*ids.shape, *last) for ids, end in parts]

        def attend(name: str, x: States) -> States:
            query, key, value = (linear(f"{name}.{part}", x) for part in ("query", "key", "value"))
            query /= (width // heads) ** 0.5
            mixed = np.empty_like(x)
            by_head = (by_group(part, heads, -1) for part in (query, key, value, mixed))
            for group in zip(*by_head, strict=True):
                _attend(*(part.swapaxes(1, 2) for part in group))
            return mixed

        embedded = (words[ids] + positions[: ids.shape[1]] + segments[0] for ids in groups)
        x = normalise("embeddings", np.concatenate([part.reshape(-1, width) for part in embedded]))
        for number in range(config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            mixed = attend(f"{layer}.attention.self", x)
            x = add_and_normalise(f"{layer}.attention.output", mixed, x)
            x = add_and_normalise(
                f"{layer}.output", gelu(linear(f"{layer}.intermediate.dense", x)), x
            )
        return by_group(x, width)

    return forward


def _usual_name(name: str) -> str:
    """Weights that were converted from TensorFlow keep its names for those of a layer norm."""
    return name.removeprefix("bert.").replace(".gamma", ".weight").replace(".beta", ".bias")


def _attend(query: States, key: States, value: States, out: States) -> None:
    """Each is [texts × heads × tokens × width]."""
    texts, heads, tokens, _ = query.shape
    step = max(1, _VALUES_IN_A_CPU_CACHE // (texts * tokens**2))
    for first in range(0, heads, step):
        some = np.s_[:, first : first + step]
        # A key to a row, since NumPy reduces across rows faster than along them.
        attention = key[some] @ query[some].swapaxes(2, 3)
        attention -= attention.max(2, keepdims=True)
        np.exp(attention, out=attention)
        np.divide(
            attention.swapaxes(2, 3) @ value[some], attention.sum(2)[..., None], out=out[some]
        )


@np.errstate(over="ignore")  # an infinite exp gives 0, which is right
def gelu(rows: States) -> States:
    """x·(1 + erf(x/√2))/2, in place."""
    step = max(1, _VALUES_IN_A_CPU_CACHE // rows.shape[1])
    for first in range(0, len(rows), step):
        x = rows[first : first + step]
        squares = x * x
        result = squares * _P[0]
        for coefficient in _P[1:-1]:
            result += coefficient
            result *= squares
        result += _P[-1]
        result *= x
        np.exp(result, out=result)
        result += 1
        x /= result
    return rows
