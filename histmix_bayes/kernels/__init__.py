"""Array algorithms on the counts of occupied cells: NumPy, SciPy and Numba only."""
