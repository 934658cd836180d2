"""Deciding whether two free-text findings say the same."""
