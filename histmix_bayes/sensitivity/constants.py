"""The constants that steer the repair and the sensitivity range.

"Real tasks" are those of docs/benchmarks/intervals.md.
"""

import numpy as np

# The range

# κ of `misclassification.py`, which gave the best interval score on real tasks.
GROUP_SIZE = 0.3
# The correlation within populations at which the disputed rows have the weight 1 − 1/e.
MARKED_CORRELATION = 0.1
# Each tail of this mass is moved out to the fitted model's, so that a range of 80% or more encloses
# the same interval of that model.
ENCLOSED_TAIL = 0.1
# A model of less weight hardly reaches a 95% range.
LEAST_WEIGHT = 0.1
# A range under this multiple of the fitted model's interval is within the Monte Carlo error.
NEGLIGIBLE_WIDENING = 1.1
# A 95% interval that is wider does not determine a share.
WIDEST_USEFUL = 0.5

# The selection of a model

# A check that fails by a smaller factor is often a false alarm, so the initial fit is kept.
CLEAR_FAILURE = 1.3
# A random effect that reassigns more of the rows has taken the place of the populations.
MOST_REASSIGNED = 0.1
# A round joins the pairs that are at least this part as strong as its strongest. That pair distorts
# the fit, and so makes weaker ones look dependent.
JOINED_STRENGTH = 0.8
# Rounds of joining, which allow blocks of up to four columns.
JOINING_ROUNDS = 2

# The t mixtures

# A column with fewer distinct values, such as a rating scale, is a set of ordered categories.
FEWEST_CONTINUOUS_VALUES = 13
# A t mixture costs the square of its columns, so it gets only this many of the most informative.
MOST_MIXTURE_COLUMNS = 64
# The curvatures of a column's warp, from none to nearly a logarithm. Negative ones shorten the left
# tail.
BENDS = np.array([1e-6, 1, -1, 3, -3, 10, -10, 30, -30])
# The best likelihood often splits a large, oddly shaped population and merges two small ones. Such
# a split overlaps, so a mixture pays this much for each unit of entropy in its responsibilities.
OVERLAP_PENALTY = 2.0

# Other splits of the rows

# In log-likelihood, for each added parameter. A population that is not there gains up to 1.
PARAMETER_PENALTY = 1.5
# A smaller population may be junk rows, so it need not fit better than a continuous trait does.
JUNK_SHARE = 0.06
# A column with less than this part of the best column's information may belong to another split.
UNINFORMATIVE = 0.1

# The alternative models

# The prior probabilities that a population has a random effect on all columns, and on one pair.
EFFECT_ON_ALL = 0.25
EFFECT_ON_A_PAIR = 0.1
# b in the Beta(1, b) prior of a correlation on all columns, for which large values are rare.
CORRELATION_DECAY = 2.5
# Among columns with more levels the check sees dependence well, and to average over random effects
# tripled the interval score of a true model.
FEW_LEVELS = 3
# The prior of a sample's shift: typical sizes in standard deviations, and their probabilities.
SHIFT_PRIOR = {0: 0.6, 0.05: 0.1, 0.1: 0.1, 0.2: 0.1, 0.4: 0.1}
# A sample is also fitted alone, with a weight that rises from 0 to 1 over both of these ranges: of
# the probability of a shift, from a little above the prior's; and of its effect on a share, in
# standard errors.
LIKELY_SHIFT = 0.45, 0.9
MATERIAL_SHIFT = 0.3, 0.6
# Informative missing values are left out if they move no share by this many standard deviations.
SLIGHT_MOVE = 0.25
# An alternative model sees at most about this many distinct rows, which bounds its time.
MOST_CELLS = 4000

# Hidden Markov models

# The larger model that measures a misfit, and stratifies random labels, has this many times k.
FINER_STATES = 2
