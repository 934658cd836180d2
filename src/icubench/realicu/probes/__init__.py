"""Probes that need no labels: pairs of stays that differ in one edit."""
