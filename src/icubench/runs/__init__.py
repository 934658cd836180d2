"""Running jobs against a model: the run folder, scheduling, resuming and clusters."""
