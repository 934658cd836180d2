"""The clinical tables and their evaluation, for the labeller, the baseline and the probes."""
