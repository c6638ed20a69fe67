"""Constants that steer what a fit reports."""

# A population overlaps the rest if the columns explain less than half of its label's variance.
LEAST_SEPARATION = 0.5

# States that each kind of draws keeps. They give a bin's 95% limits an error of 0.09 sd.
N_STATES = 1000
# Histograms on other bins than the model's come from this many draws of the rows' labels.
LABEL_DRAWS = 100
# Those draws are of at most this many individuals, since each takes a pass over all of them.
MOST_LABELLED_INDIVIDUALS = 20_000
