"""Section 4 and Appendix B: scoring a run. `metrics` has the equations."""

from icubench.supmimic.scoring.metrics import OVERALL, ItemResult
from icubench.supmimic.scoring.run import Scores, score_run

__all__ = ["OVERALL", "ItemResult", "Scores", "score_run"]
