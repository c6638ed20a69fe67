"""A fit in words: what was fitted, the verdict and the methods paragraph. Words come last."""
