"""Dependence between columns within a population: the check, and the repair above the model."""
