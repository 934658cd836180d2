"""Accounting for every window: scored, failed, missing or unlabelled."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from icubench.realicu.answers import Failure, Prediction
from icubench.realicu.names import Task
from icubench.realicu.scoring.results import QUESTION_OF_TASK, WindowResult


class Coverage(NamedTuple):
    """The `coverage` of the authors' metrics.json. Each repeat of a window counts."""

    available_label_windows: int  # the label gives a right answer
    scored_prediction_windows: int  # of those, with a prediction, failures included
    unavailable_prediction_windows: int  # predictions for any other window
    missing_prediction_windows: int
    failed_prediction_windows: int


def coverage_of(
    task: Task, results: Iterable[WindowResult], predictions: Sequence[Prediction]
) -> Coverage:
    expected = [window.prediction(task) for window in results if window.labelled(task)]
    given = [prediction for prediction in expected if prediction]
    made = sum(prediction.task == QUESTION_OF_TASK[task] for prediction in predictions)
    failed = failures_by_kind(given).total()
    return Coverage(
        len(expected), len(given), made - len(given), len(expected) - len(given), failed
    )


def failures_by_kind(predictions: Iterable[Prediction]) -> Counter[str]:
    return Counter(p.answer.kind for p in predictions if isinstance(p.answer, Failure))
