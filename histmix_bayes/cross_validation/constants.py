"""The constants that steer the choice of bins."""

from histmix_bayes.binning.quantiles import Quantiles

# The default candidates. Each has about √2 times the bins of the last.
LADDER = tuple(Quantiles(m, fine_tails=True) for m in (4, 6, 8, 12, 16))
# The held-out likelihood is that of at most this many individuals, which bounds its time.
MOST_INDIVIDUALS = 6000
# As a check on that choice, C_CV has this many blocks of rows. Each is a quarter of the rows, up to
# this size: so the reference partition sees at least three times as many.
N_ROW_BLOCKS = 12
LARGEST_ROW_BLOCK = 500
# The runs of EM from random starts among the estimators of ID(M₀).
EM_RUNS = 10
# The nominal level at which the k-th population must add to the likelihood. It is low because the
# χ² law is only a guide to the gain from a population that is not there.
GAIN_LEVEL = 0.001
