"""What the bedside knows at a window, worked out by rule from the past alone."""
