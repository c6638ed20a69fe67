"""Choosing the bins and the number of populations."""
