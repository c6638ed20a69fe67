"""The constants that steer how a table is read, each with its reason.

A threshold that serves one rule alone is explained in that rule's docstring. `benchmarks/reader`
measures how often the rules together are wrong.
"""

# A diagnostic test or a short rating scale has at most this many results.
FEW_RESULTS = 5
# A column with no more distinct values holds exact codes, ratings or counts, not rounded
# measurements. That takes in a scale of 0 to 10, and the months.
FEW_VALUES = 12
# More distinct numbers than this are neither categories nor the levels of a design.
MANY_VALUES = 100

# Rows enough to show a pattern that holds throughout a column.
PROBED_ROWS = 2000
# Rows enough to show a pattern of few rows, such as a repeating identifier.
SCREENED_ROWS = 20_000
# Computed columns are sought by inverting the correlation matrix, at a cost in the cube of this.
MOST_SCREENED_COLUMNS = 128
# The rules that try sets of columns one by one are affordable only up to this many.
FEW_COLUMNS = 24
# The most of a computed column's variance that rounding may account for.
MOST_ROUNDING_VARIANCE = 0.005

# More individuals than a thinning tail leaves on its last value.
HEAP = 6
# A footer has at most this many rows, as many as `DataFrame.describe` gives.
FOOTER_ROWS = 8
# It takes this many rows to tell that one of them is unlike the others.
FEWEST_JUDGED_ROWS = 10

# A covariate's rarer levels are pooled, so that the test of its direct effects keeps its power.
MOST_COVARIATE_GROUPS = 6
# At a leverage of 1 a unit has no residual, as when it alone has a covariate's level.
MOST_LEVERAGE = 0.99

# Times may be off their grid by this part of a step: enough for months, and for a clock's jitter.
GRID_TOLERANCE = 0.1
# Where more steps than this are skipped for each one that is seen, the times are not on a grid.
MOST_SKIPPED = 10
