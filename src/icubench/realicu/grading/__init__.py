"""Grading a run's advice in hindsight: `icubench score --grade`. See docs/grading.md."""
