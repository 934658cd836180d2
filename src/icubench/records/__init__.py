"""Patient records: their sources, the store, and the clinical concepts read from it."""
