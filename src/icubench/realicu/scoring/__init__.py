"""Scoring predictions against hindsight labels: `protocols` has the rules, `metrics` the sums."""

from icubench.realicu.scoring.run import TRIVIAL, Scores, score_run

__all__ = ["TRIVIAL", "Scores", "score_run"]
