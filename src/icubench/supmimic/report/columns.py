"""SUP-MIMIC's measures as columns, each with its definition and its own misses."""

from icubench.core.stats import Measure
from icubench.report.columns import Column, complement
from icubench.report.entrants import Entrant
from icubench.supmimic.dataset import TASKS
from icubench.supmimic.report import cases
from icubench.supmimic.scoring import OVERALL, Scores

_POOLED = "with all diagnoses pooled"
_RANKS = (
    "the chance that a sick patient gets a higher probability than a healthy one, a tie being half"
)


def _overall(metric: str, title: str, flag: str, definition: str = "", gloss: str = "") -> Column:
    return Column((OVERALL, metric), title, flag, definition, gloss)


SRS = _overall(
    *("srs", "SRS", cases.WRONG),
    "BA accuracy times the square root of the product of the two PDRAs (the paper's Equation 9)",
    "Robustness: high only if right in all three tasks",
)
ADR = _overall(
    *("adr", "ADR", cases.WRONG),
    "the mean of BA accuracy and the two PDRAs (the paper's Equation 6)",
    "Share right, averaged over the three tasks",
)
ROC_AUC = _overall(
    *("roc_auc", "ROC AUC", cases.MISJUDGED),
    f"{_RANKS}, {_POOLED}",
    "Gives higher probabilities to those who have it",
)
SICK = _overall(
    *("sick_recall", "Sick recall", cases.MISSED),
    f"the share of items with the diagnosis that got a yes, {_POOLED}",
)
HEALTHY = _overall(
    *("healthy_recall", "Healthy recall", cases.FALSE_ALARM),
    f"the share of items without the diagnosis that got a no, {_POOLED}",
)
ACCURACIES = [
    Column(
        *((task, "accuracy"), f"{task} accuracy", cases.wrong_in(task)),
        f"the share of {task} items answered rightly, {_POOLED}",
    )
    for task in TASKS
]
PDRAS = [
    Column(
        *((task, "pdra"), f"{task} PDRA", cases.wrong_in(task)),
        f"the share of {task} pairs with both answers right, {_POOLED}",
    )
    for task in TASKS[1:]
]
HEADLINES = [SRS, ADR, ROC_AUC, ACCURACIES[0], *PDRAS, SICK, HEALTHY]
HARMS = [
    _overall(
        *("missed_diagnosis_rate", "Missed diagnoses", cases.MISSED),
        f"the share of items with the diagnosis that got a no or no answer, {_POOLED}",
        "Has the diagnosis, and it was not found",
    ),
    _overall(
        *("false_alarm_rate", "False alarms", cases.FALSE_ALARM),
        f"the share of items without the diagnosis that got a yes or no answer, {_POOLED}",
        "Lacks the diagnosis, and it was not ruled out",
    ),
]

FROM_ACCURACY = [
    _overall(
        *(f"{name.lower()}_from_accuracy", f"{name} from accuracies", cases.WRONG),
        f"{name} with each pair task's accuracy in place of its PDRA",
    )
    for name in ("SRS", "ADR")
]
DEGRADATIONS = [
    Column(
        *((task, "degradation"), f"BA minus {task}", cases.wrong_in(task)),
        f"BA accuracy less {task} accuracy",
    )
    for task in TASKS[1:]
]
AUC_BY_TASK = [
    Column((task, "roc_auc"), f"{task} ROC AUC", cases.misjudged_in(task), f"{_RANKS}, {_POOLED}")
    for task in ("BA", "DDT")
]
_THRESHOLDS = {"half": "0.5", "eer": "equal error"}
CONFIDENCE = [
    ROC_AUC,
    _overall(
        *("average_precision", "Average precision", cases.MISJUDGED),
        f"the mean precision at each sick patient's probability, {_POOLED}",
    ),
    *(
        _overall(
            *(f"{metric}_at_{key}", f"{title} at {words}", cases.at_threshold(flag, words)),
            f"the share of items {which} that threshold, {_POOLED}",
        )
        for metric, title, flag, which in (
            ("missed_diagnosis_rate", "Missed", cases.MISSED, "with the diagnosis that fall below"),
            ("healthy_recall", "Healthy recall", cases.FALSE_ALARM, "without it that fall below"),
        )
        for key, words in _THRESHOLDS.items()
    ),
    _overall(
        *("confidence_gap", "Confidence in no minus in yes", ""),
        "the mean stated probability of the verdict given when it is no, less that when it is yes",
    ),
]


def extra_measures(entrant: Entrant[Scores]) -> list[Measure]:
    return [complement(entrant.measure(HEALTHY.key), "false_alarm_rate")]
