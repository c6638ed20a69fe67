"""The choice of the number of populations."""
