"""RealICU annotation (section 3.3): from windows to a Gold label set."""
