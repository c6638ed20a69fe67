"""The constants that steer the checks of a fitted model."""

# A statistic beats all simulations once in 250, so three statistics give 1.2% false alarms.
SIMULATIONS = 249
# A pseudo-count for each bin, which keeps the refits of simulated tables off the boundary.
SMOOTHING = 0.1
# A check that fails by a smaller factor may only show that EM missed a rare population.
NARROW_FAILURE = 1.5
# Roughly the largest normal deviate that chance gives a table's pairs, where none is simulated.
LARGEST_BY_CHANCE = 3.5
# The level of the test within labelled classes, which adds to the false alarms of the main check.
WITHIN_CLASSES_LEVEL = 0.005
# The level of the test of user priors. It is low because its χ² law is only a guide.
PRIOR_CONFLICT_LEVEL = 0.001
# A statistic that needs no simulation sees about this many individuals, which bounds its time.
MOST_TESTED_CELLS = 20_000
# The overall level of the checks of a hidden Markov model.
SERIAL_LEVEL = 0.01
# The paths whose statistics they average, which leaves a Monte Carlo error under a quarter.
SERIAL_DRAWS = 16
