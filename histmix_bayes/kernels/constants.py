"""The kernels' constants that steer a result. Those that change only speed are where they act."""

import numpy as np

# The default Dirichlet concentration of an average bin. It lies between Jeffreys's ½ and the
# uniform prior's 1.
MEAN_CONCENTRATION = 0.75

# The concentrations of an average bin among which a wide table's columns choose: from the default
# to one so large that the populations have the same histogram.
CONCENTRATION_GRID = MEAN_CONCENTRATION * np.array([1.0, 3.0, 9.0, 27.0, 81.0, 729.0])

# The prior sd of each population's slope on a standardised covariate. It is weak, but keeps the
# posterior proper where a covariate separates the populations.
SLOPE_SD = 2.0

# The random effect is integrated by the trapezoidal rule on these values of a standard normal.
NODES = np.linspace(-4.5, 4.5, 16)

# The upper end of the latent correlation's prior. Beyond it the nodes are too far apart.
MOST_CORRELATION = 0.95

# Of each entry in a row of a transition matrix: Jeffreys's prior. In simulations, uniform rows and
# a prior that favours staying both lowered the coverage.
TRANSITION_CONCENTRATION = 0.5
