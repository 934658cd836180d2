"""SUP-MIMIC's sections of the report, and its cases."""
