"""Constants that steer what a fit reports."""

# A population overlaps the rest if the columns explain less than half of its label's variance.
LEAST_SEPARATION = 0.5
