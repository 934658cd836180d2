"""The public Python interface: one function for each command, with the same arguments.

Importing it loads no heavy library: each function imports what it needs when it is called.
"""

from icubench.api._demo import demo
from icubench.api._open_track import open_track
from icubench.api._realicu import (
    realicu_amend,
    realicu_build,
    realicu_label,
    realicu_probe,
    realicu_sample,
)
from icubench.api._realicu_matching import realicu_agree, realicu_calibrate, realicu_score
from icubench.api._records import fetch, ingest, timeline
from icubench.api._results import report, review, score
from icubench.api._running import batch_export, batch_import, check, experiment, read_replies, run
from icubench.api._sharing import share
from icubench.api._supmimic import (
    supmimic_build,
    supmimic_export,
    supmimic_features,
    supmimic_sweep,
)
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
    "check",
    "demo",
    "experiment",
    "fetch",
    "ingest",
    "open_track",
    "read_replies",
    "realicu_agree",
    "realicu_amend",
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
    "share",
    "supmimic_build",
    "supmimic_export",
    "supmimic_features",
    "supmimic_sweep",
    "timeline",
]
