"""The one path from a table to a fit. `run.py` lists the stages, and each has a module."""
