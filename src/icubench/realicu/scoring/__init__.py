"""Scoring predictions against hindsight labels: `protocols` has the rules, `metrics` the sums."""

from icubench.realicu.scoring.run import score_run
from icubench.realicu.scoring.scores import Scores
from icubench.realicu.scoring.trivial import TRIVIAL

__all__ = ["TRIVIAL", "Scores", "score_run"]
