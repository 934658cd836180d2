"""The one reader of users' tables: delimited text (gzipped or not), Parquet and xlsx.

A `layout.Layout` declares the columns and their types. `reading` streams a table of any size or
reads it whole, and `rows` gives a short table row by row, with line numbers for messages. Nothing
is guessed and no row is skipped: a cell that could mean two things stops the read.
"""
