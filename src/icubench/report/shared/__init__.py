"""Results that can leave a hospital: the file that `share` writes, and its part of a report."""
