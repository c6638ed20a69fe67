"""Partitions, and the rows that they cut into bins."""
