"""Constants of the comparison with the Gaussian."""

# Draws of the Gaussian that the posterior's are compared with. Their error, about 0.006 in total
# variation, is far below that of a chain's 1,000 effective draws.
GAUSSIAN_DRAWS = 20_000
# Simulated chains whose distances are averaged for the noise floor.
FLOOR_REPEATS = 20
# The verdict's grades, in total variation beyond the noise floor. A Gaussian is this far from
# itself when it is shifted by 0.25 and by 0.64 standard errors.
GOOD_DISTANCE = 0.1
ROUGH_DISTANCE = 0.25
