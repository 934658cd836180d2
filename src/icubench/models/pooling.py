"""How a sentence-transformers folder turns the states of a text's tokens into one vector."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

States = NDArray[np.float32]
"""[texts × tokens × width], without padding."""

POOLINGS: Mapping[str, Callable[[States], Any]] = {
    "cls": lambda states: states[:, 0],
    "max": lambda states: states.max(axis=1),
    "mean": lambda states: states.mean(axis=1),
    "mean_sqrt_len_tokens": lambda states: states.sum(axis=1) / states.shape[1] ** 0.5,
    "weightedmean": lambda states: np.average(states, 1, np.arange(1, states.shape[1] + 1)),
    "lasttoken": lambda states: states[:, -1],
}
# The older spelling has a switch for each mode, and joins their vectors in this order.
_SWITCHES = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}


class UnusableError(Exception):
    """Why a model cannot be had, as the middle of a sentence."""


def pooling_modes(folder: Path) -> tuple[str, ...]:
    """The modes whose vectors are joined. A plain transformer's folder gets the mean."""
    if settings_in(folder / "config_sentence_transformers.json").get("default_prompt_name"):
        raise UnusableError("it puts a prompt before every text, which icubench does not")
    settings = settings_in(_pooling_folder(folder) / "config.json")
    switched_on = [mode for switch, mode in _SWITCHES.items() if settings.get(switch)]
    named = settings.get("pooling_mode") or switched_on or "mean"
    modes = tuple(map(str, named if isinstance(named, list) else [named]))
    if unknown := [mode for mode in modes if mode not in POOLINGS]:
        raise UnusableError(f"it pools by '{unknown[0]}', which icubench cannot compute")
    return modes


def settings_in(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}
    except (ValueError, TypeError, RecursionError) as error:
        raise UnusableError(f"{path} is damaged") from error


def _pooling_folder(folder: Path) -> Path:
    listing = folder / "modules.json"
    if not listing.is_file():
        return folder / "1_Pooling"
    try:
        modules = json.loads(listing.read_bytes())
        places = {module["type"].rpartition(".")[2]: folder / module["path"] for module in modules}
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise UnusableError(f"{listing} is damaged") from error
    if others := sorted(places.keys() - {"Transformer", "Pooling", "Normalize"}):
        raise UnusableError(f"it has a {others[0]} module, which icubench cannot compute")
    if "Pooling" not in places or not (places["Pooling"] / "config.json").is_file():
        raise UnusableError(f"the settings of its pooling, which {listing} must name, are missing")
    return Path(places["Pooling"])
