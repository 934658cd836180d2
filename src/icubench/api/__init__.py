"""The public Python interface: one function for each command, with the same arguments.

Importing it loads no heavy library: each function imports what it needs when it is called.
"""

from icubench.api._batch import batch_export, batch_import
from icubench.api._demo import demo
from icubench.api._experiment import experiment
from icubench.api._fetch import fetch
from icubench.api._ingest import ingest
from icubench.api._realicu_build import realicu_build
from icubench.api._realicu_calibrate import realicu_calibrate
from icubench.api._realicu_label import realicu_label, realicu_sample
from icubench.api._realicu_probe import realicu_probe
from icubench.api._realicu_score import realicu_agree, realicu_score
from icubench.api._report import report
from icubench.api._review import review
from icubench.api._run import run
from icubench.api._score import score
from icubench.api._supmimic_build import supmimic_build
from icubench.api._supmimic_export import supmimic_export
from icubench.api._supmimic_features import supmimic_features
from icubench.api._supmimic_sweep import supmimic_sweep
from icubench.api._timeline import timeline
from icubench.core.errors import InputError, StoppedError
from icubench.core.result import Result, Table
from icubench.runs.options import ModelOptions

__all__ = [
    "InputError",
    "ModelOptions",
    "Result",
    "StoppedError",
    "Table",
    "batch_export",
    "batch_import",
    "demo",
    "experiment",
    "fetch",
    "ingest",
    "realicu_agree",
    "realicu_build",
    "realicu_calibrate",
    "realicu_label",
    "realicu_probe",
    "realicu_sample",
    "realicu_score",
    "report",
    "review",
    "run",
    "score",
    "supmimic_build",
    "supmimic_export",
    "supmimic_features",
    "supmimic_sweep",
    "timeline",
]
