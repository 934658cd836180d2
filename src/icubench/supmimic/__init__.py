"""SUP-MIMIC (arXiv 2608.29582): verify diagnoses on look-alike and unlike patient pairs."""
