"""The public Python interface: one function for each command, with the same arguments."""

from importlib import import_module
from typing import Any

COMMANDS = {
    "demo": "_demo",
    "fetch": "_fetch",
    "ingest": "_ingest",
    "timeline": "_timeline",
    "realicu_build": "_realicu_build",
    "realicu_sample": "_realicu_label",
    "realicu_label": "_realicu_label",
    "realicu_agree": "_realicu_score",
    "realicu_score": "_realicu_score",
    "realicu_calibrate": "_realicu_calibrate",
    "realicu_probe": "_realicu_probe",
    "supmimic_features": "_supmimic_features",
    "supmimic_build": "_supmimic_build",
    "supmimic_export": "_supmimic_build",
    "supmimic_sweep": "_supmimic_build",
    "run": "_run",
    "experiment": "_experiment",
    "batch_export": "_batch",
    "batch_import": "_batch",
    "score": "_score",
    "report": "_report",
    "review": "_review",
}


def __getattr__(name: str) -> Any:
    if name not in COMMANDS:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{COMMANDS[name]}"), name)
