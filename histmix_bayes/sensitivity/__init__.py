"""What to fit, and how far to widen its intervals, once a check has failed."""
