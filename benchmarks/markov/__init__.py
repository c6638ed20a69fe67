"""Hidden Markov models: coverage, error beside hmmlearn, published fits, the range and speed."""
