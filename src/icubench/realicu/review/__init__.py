"""RealICU's studies for the review app: annotation (section 3.3) and matcher calibration."""
