"""Making a RealICU benchmark from a store."""
