"""Moved to `scoring`."""

from icubench.supmimic.scoring import OVERALL, ItemResult

__all__ = ["OVERALL", "ItemResult"]
