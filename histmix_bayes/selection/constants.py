"""The constants that steer the choice of the number of populations."""

# The level of the rank test. It is low because the bound that it gives overrules prediction.
RANK_LEVEL = 0.001
# Bins are merged until each cell of a pair's table expects this many rows, as the χ² law needs.
LEAST_EXPECTED = 3
# A population that is less separated than this has a share that is poorly determined.
LEAST_SEPARATION = 0.5
# The starts of EM for a fold or a simulated table. The table itself gets twice as many.
N_STARTS = 6
# The bootstrap stops at this many exceedances, which give p to within about a third.
ENOUGH_EXCEEDANCES = 10
# A table with more distinct rows is subsampled, and one with more individuals is not bootstrapped.
MOST_ROWS = 100_000
