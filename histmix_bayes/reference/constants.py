"""The constants that steer a fit with labelled rows. docs/benchmarks/reference.md tests them."""

# The score

# Each class needs this many labelled rows. With two, the repair gives narrower intervals.
FEWEST_LABELS = 3
# The most individuals that train a classifier or enter a comparison, which bounds the time.
MOST_LABELLED = 10_000
MOST_UNLABELLED = 3000
# Steps of EM in the classifier's t mixture. More would let the unlabelled rows overrule the labels.
MIXTURE_STEPS = 5
# Added to each classifier's probabilities, so that none alone can rule a class out.
LEAST_PROBABILITY = 1e-6
# Classes without labels start from this part of the unlabelled rows: those least like any class.
OUTLYING_PART = 0.1
# The quantiles of a class's margin at which it is cut. Its errors lie among the least clear rows.
MARGIN_QUANTILES = 0.1, 0.3
# A histogram's prior is this many rows, spread as the classifier's probabilities imply,
IMPLIED_PRIOR_ROWS = 6.0
# and this many, spread evenly. There are more if the labelled rows count in the shares, where a few
# may show none of a strong classifier's errors.
EVEN_PRIOR_ROWS = 0.25
EVEN_PRIOR_ROWS_IN_SHARES = 0.75

# Classes that have moved

# The level of the comparison of each sample with the labelled rows, over all of its statistics.
FALSE_ALARMS = 0.01
# The part of the rows beyond this quantile of distance from their class is one of those statistics.
FAR_QUANTILE = 0.9
# Rows beyond this quantile of the labelled rows' distances may belong to no class.
OUTLIER_QUANTILE = 0.99
# The prior of τ in `moves.py`: sizes of a move in standard deviations, and their probabilities.
MOVE_PRIOR = {0: 0.3, 0.05: 0.1, 0.1: 0.1, 0.2: 0.2, 0.4: 0.25, 0.8: 0.04, 1.6: 0.01}
# At lower odds, a swap of two names could not reach a 95% interval.
LEAST_ODDS = 0.025

# Labelled rows of sequences

# The chance that rows picked at random are taken to favour some times. It is small, since they
# would then lose their guarantee.
UNEVEN_LEVEL = 1e-4

# Rules of verification

# The leaves of the tree that predicts who is labelled. Each multiplies the bins of a score.
MOST_STRATA = 8
# For each labelled row, this many may break a rule of several cut-offs. More suggest a trend.
MOST_LAPSES = 0.05
# If other columns give this part of a rule's gain, the labelled rows are from another batch.
COMPETING_GAIN = 0.8
