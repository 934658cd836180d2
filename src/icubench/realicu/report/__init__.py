"""RealICU's and its probes' sections of the report, and their cases."""
