"""The constants that steer the search for a sample size, each with its reason."""

import math

# The rows of one simulated study, in all its samples. The default fit needs a few dozen, and a
# plan stays interactive up to the most. The search starts in between if no formula gives a start.
FEWEST_ROWS, USUAL_ROWS, MOST_ROWS = 30, 500, 50_000

# The fits at one size: enough for a standard error, and at most some seconds' worth.
FEWEST_FITS, MOST_FITS = 4, 16

# The relative standard error of a half-width at which no more fits are made. Twice as much is
# still "about" the margin.
PRECISION = 0.04

# The logarithm of the largest factor by which one step changes the size. Past it, the rate at which
# the half-width falls may be quite another.
LONGEST_STEP = math.log(8)
MOST_STEPS = 6  # three cross the whole range of sizes, and the rest refine
