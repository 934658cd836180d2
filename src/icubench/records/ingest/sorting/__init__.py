"""The sort engine."""
