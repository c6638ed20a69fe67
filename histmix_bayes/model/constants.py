"""The constants that steer a model's prior or its posterior draws."""

# The cut posterior.

# Rounds of the inner chain for each draw of the histograms. It starts at the mode of its target.
CUT_ROUNDS = 8
# Sweeps that refit the histograms to all rows, before the correction's linear step.
CUT_REFITS = 10

# The prior that a wide table learns.

# Draws of the hierarchical model, which are enough to find one whose shares are typical.
LEARNING_DRAWS = 40
# Sweeps between them, since the concentrations move slowly.
LEARNING_SWEEPS = 8
# Draws that are discarded first, while the concentrations leave the default prior.
LEARNING_WARM_UP = 22

# Samples are many and small if their median size is below this many times their number. They are
# then corrected in groups. `benchmarks.herds threshold` has the errors on both sides of it.
ROWS_FOR_EACH_SAMPLE = 10

# The sweeps of the weights and α for each draw of a cut posterior's histograms. They start from a
# draw under a fixed α, so only α and the small samples need them, and those mix in a few sweeps.
CUT_SWEEPS = 25
