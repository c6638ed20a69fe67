"""The PyMC model and its step method."""
