"""Section 3: making a benchmark. `build` runs the steps in order."""
