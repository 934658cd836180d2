"""What a clinician is shown of a patient: the whole stay, and the bedside at one window."""

from functools import lru_cache

from icubench.realicu.bedside.admission import admission_summary
from icubench.realicu.bedside.text import state_lines
from icubench.realicu.bedside.tracker import Bedside
from icubench.realicu.dataset.folder import RealIcuDataset
from icubench.realicu.dataset.hindsight import read_hindsight
from icubench.realicu.dataset.label_files import Span
from icubench.realicu.report.record import TIMELINE, stay_record
from icubench.realicu.windows import WINDOW_HOURS
from icubench.report.assets import own_assets
from icubench.report.cases import Json

PATIENT_VIEW = (*TIMELINE, *own_assets(__file__, "patient.js", "patient.css"))

# The lines that are always open, by the start of their headings, in the order of a ward round.
_AT_A_GLANCE = (
    *("Breathing", "Infusions running", "Other support", "Vital signs"),
    *("Consciousness", "Urine", "Results", "Allergies", "Care"),
)


class Patients:
    """It keeps the stays that were last asked for, since a reviewer works a stay at a time."""

    def __init__(self, benchmark: RealIcuDataset) -> None:
        self.record = lru_cache(32)(lambda stay: stay_record(read_hindsight(benchmark, stay)))
        self._course = lru_cache(4)(benchmark.course)

    def at(self, span: Span) -> Json:
        """The bedside state in the words in which the system `bedside` is shown it."""
        course = self._course(span.stay)
        bedside = Bedside(course.patient)
        seen = course.windows[: round(span.start_hour / WINDOW_HOURS) + 1]
        for window in seen:
            bedside.observe(window)
        lines = [line for line in state_lines(bedside.state(seen[-1])).items() if line[1]]
        first = [line for start in _AT_A_GLANCE for line in lines if line[0].startswith(start)]
        history = (line.partition(": ") for line in admission_summary(course.patient).splitlines())
        return {
            "hours": span[1:],
            "bedside": {
                "first": first,
                "more": [line for line in lines if line not in first],
                "history": [(heading, text) for heading, _, text in history],
            },
        }
