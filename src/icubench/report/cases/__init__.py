"""The cases behind the scores, as JSON for the viewer in `static/`. They hold patient data."""
