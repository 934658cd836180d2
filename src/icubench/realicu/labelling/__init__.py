"""Hindsight labels from rules or from a model (the Oracle), and the choice of windows to label."""
