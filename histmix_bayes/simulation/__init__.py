"""Describe populations with SciPy distributions, draw from them, and repeat a study."""

from histmix_bayes.simulation.populations import Populations
from histmix_bayes.simulation.scenarios import cosine_populations, paper_simulation
from histmix_bayes.simulation.study import repeat

__all__ = ["Populations", "cosine_populations", "paper_simulation", "repeat"]
