"""Constants that steer the checks' findings."""

# Two answers are the same if they differ by less than this fraction of the narrower 95% interval.
# That is about five Monte Carlo errors of an interval's end.
SAME_ANSWER = 0.2
