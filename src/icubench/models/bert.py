"""BERT's forward pass in NumPy, for models such as PubMedBERT that ship safetensors weights.

The libraries that run such weights bring torch (gigabytes), or cannot load a model from a folder,
which a hospital machine without a network needs.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file
from scipy.special import erf, softmax

States = NDArray[np.float32]


def load_bert(path: Path, config: Mapping[str, Any]) -> Callable[[NDArray[np.int64]], States]:
    """A function from unpadded token ids [texts × tokens] to the last layer's states."""
    weights = {
        name.removeprefix("bert."): tensor.astype(np.float32, copy=False)
        for name, tensor in load_file(path).items()
    }
    heads, epsilon = config["num_attention_heads"], config["layer_norm_eps"]
    words, positions, segments = (
        weights[f"embeddings.{table}_embeddings.weight"]
        for table in ("word", "position", "token_type")
    )

    def linear(name: str, x: States) -> States:
        flat = x.reshape(-1, x.shape[-1]) @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]
        return np.asarray(flat).reshape(*x.shape[:-1], -1)

    def normalise(name: str, x: States) -> States:
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + epsilon)
        scale, shift = weights[f"{name}.LayerNorm.weight"], weights[f"{name}.LayerNorm.bias"]
        return np.asarray(x * scale + shift)

    def attend(name: str, x: States) -> States:
        query, key, value = (
            linear(f"{name}.self.{part}", x).reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)
            for part in ("query", "key", "value")
        )
        attention = softmax(query @ key.swapaxes(2, 3) / query.shape[-1] ** 0.5, axis=-1)
        return linear(f"{name}.output.dense", (attention @ value).swapaxes(1, 2).reshape(x.shape))

    def feed_forward(name: str, x: States) -> States:
        inner = linear(f"{name}.intermediate.dense", x)
        return linear(f"{name}.output.dense", inner * (1 + erf(inner / 2**0.5)) / 2)

    def forward(ids: NDArray[np.int64]) -> States:
        x = normalise("embeddings", words[ids] + positions[: ids.shape[1]] + segments[0])
        for number in range(config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            x = normalise(f"{layer}.attention.output", x + attend(f"{layer}.attention", x))
            x = normalise(f"{layer}.output", x + feed_forward(layer, x))
        return x

    return forward
