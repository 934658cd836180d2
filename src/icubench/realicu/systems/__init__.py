"""The systems under test: the shared predictor, the memories, and the job that walks a stay."""
