"""Turning raw records into a store.

A reader describes its records as a `source.Source`. `pipeline.write_store` then reads each table
once, sets its rows aside by patient (`spill`), and turns each group of patients into one sorted
file of events (`shards`). Memory depends on the size of a group, never on the size of the source.
"""
