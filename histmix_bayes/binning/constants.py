"""The constants that steer how columns are cut, each with its reason."""

# A value that the user fixes is a Dirichlet prior worth this many rows, so it stays conjugate.
FIXED_CONCENTRATION = 1e11
# The entries of the largest state for which a chain with a random effect is quick enough.
MOST_COARSE_ENTRIES = 400
