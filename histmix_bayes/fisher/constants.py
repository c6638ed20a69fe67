"""The constants that steer the information and the correction.

docs/benchmarks/correction.md measures the allowances for small samples, each by taking it out.
"""

# The information.

# Rows that stand for the model's distribution in the correction, at the least. That is all the
# cells of four columns with eight bins.
EXPECTED_ROWS = 4096
# A function of the histograms needs more: even between separate populations, N simulated rows add
# about 2q / N to its relative variance, for q parameters.
EXPECTED_ROWS_FOR_BINS = 4 * EXPECTED_ROWS
# A cell that expects this many rows is described as well by its observed count as by the model.
WELL_FILLED = 20.0
# The information costs the cube of the bin probabilities. With more of them than this, the
# correction allows only for the changes of histogram that can pass for a change of shares.
MOST_BIN_PROBABILITIES = 800
# Those changes move a population towards one of its nearest others, and the rest add little.
MOST_NEIGHBOURS = 7
# In simulated rows, for each bin: a bin too rare to be simulated is taken as known.
SIMULATION_RIDGE = 0.1
# Relative, and well above rounding error: shares that are not identified get a vast variance.
ROUNDING_RIDGE = 1e-10

# The correction.

# Corrected draws, with which the limits of a 95% interval have an error of 0.04 sd.
CORRECTED_DRAWS = 4000
# The influence function is costly, so each one serves at least this many draws.
DRAWS_PER_EXPANSION = 100
# Influence functions that are computed before their agreement is judged.
BATCH = 10
# They agree at this Monte Carlo error in sd, which is that of 1,000 independent draws.
MONTE_CARLO_ERROR = 0.03
# With more occupied cells than this, the Bayesian bootstrap's mean is as good as normal.
MOST_BOOTSTRAP_CELLS = 2000
# With fewer, this many carry nearly all of its skewness, and get weights of their own.
SKEWED_CELLS = 100
# With more rows than this the prior's bias is small beside what a check or a range looks for.
MOST_QUICK_ROWS = 5000

# Small samples. These were set by simulation.

# In rows, for each bin. It keeps a nearly empty bin from swinging the step.
DAMPING = 0.015
# The separation below which one step leaves a bias. Above it the step is damped instead, since
# between overlapping populations that would hide how little the rows say.
WELL_SEPARATED = 0.55
# A slope with a larger posterior sd, as under complete separation, is too far from normal to step.
VAGUE_SLOPE = 0.5

# The sandwich variance.

# Posterior draws. With far fewer, the variance's own noise widens the intervals.
SANDWICH_DRAWS = 1000
# How far its ratio to the model's variance is from 1, a priori. A noisier ratio is mostly ignored.
SANDWICH_RATIO_SD = 0.2
# A table with more occupied cells is sampled, and so is one with this many values in 100 columns.
SANDWICH_CELLS = 4000

# Identification.

# The rank of a matrix with more entries is not computed: such a table has far more cells than
# parameters, and simpler conditions decide.
LARGEST_MATRIX = 4_000_000
# The same for the parameters of a hidden Markov model, each of which costs several passes.
MOST_IDENTIFIED_ENTRIES = 400
