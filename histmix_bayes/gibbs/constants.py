"""How long the chains run, and when they have converged."""

# With this many effective draws, the ends of a 95% interval err by under a tenth of an sd.
LEAST_ESS = 1000

# The limit that Vehtari et al. (2021) recommend, and the effective size below which R-hat is itself
# too noisy to judge.
MOST_R_HAT, LEAST_ESS_FOR_R_HAT = 1.01, 400

# The tuning transitions of each chain. Chains start near the mode, and tune only a step size.
TUNE = 140

# Chains that have not converged give up after about this much work, but not before the first of
# these multiples of their first length, nor after the second.
MOST_NANOSECONDS, MOST_THINNING = 2.5e10, (4, 64)
