"""The choice of bins by cross-validation: of the log-likelihood, or by the paper's criteria."""
