"""Moved to `core.kappa`."""

from icubench.core.kappa import cohen_kappa, fleiss_kappa, kappa_table

__all__ = ["cohen_kappa", "fleiss_kappa", "kappa_table"]
