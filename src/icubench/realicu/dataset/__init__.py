"""A RealICU benchmark folder: building it, and its label, window and prediction files."""
