"""The constants that steer how columns are cut, each with its reason."""

# A value that the user fixes is a Dirichlet prior worth this many rows, so it stays conjugate.
FIXED_CONCENTRATION = 1e11
# The entries of the largest state for which a chain with a random effect is quick enough.
MOST_COARSE_ENTRIES = 400
# The quantile bins of a column for which nothing chooses their number.
DEFAULT_BINS = 8

# Ratings and integer codes keep a bin for each value, even if fewer bins are asked for: always up
# to FEW_RESULTS values, and up to FEW_VALUES (both of `reading/`) if each has this many rows.
ROWS_PER_LEVEL = 10

# An isolated cluster lies beyond a spacing that is half as long as this many neighbouring ones
# together, and so is 12 times their mean. A smooth density hardly ever leaves such a spacing.
NEIGHBOURING_SPACINGS = 24
MOST_WIDE_SPACINGS = 6  # in a column: both sides of three clusters
SMALLEST_CLUSTER = 3  # individuals; fewer are outliers
LARGEST_CLUSTER_SHARE = 0.05  # quantile bins resolve a larger cluster by themselves
# The Jaccard index from which two columns' clusters are the same rows. It allows for a few strays.
LEAST_CLUSTER_AGREEMENT = 0.75
