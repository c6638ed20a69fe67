"""The shares of k populations among unlabelled rows, with intervals that keep their level."""

from histmix_bayes import simulation
from histmix_bayes.api.build import bin_data, build_model
from histmix_bayes.api.compare import compare
from histmix_bayes.api.comparison import Comparison
from histmix_bayes.api.estimate import estimate, mle
from histmix_bayes.api.fit import fit
from histmix_bayes.api.load import load
from histmix_bayes.api.prevalence import prevalence
from histmix_bayes.api.result import Fit
from histmix_bayes.efficiency.fisher import efficient_information
from histmix_bayes.kernels.spectral import SpectralError
from histmix_bayes.model.distribution import HistogramMixture
from histmix_bayes.model.step import LabelGibbs
from histmix_bayes.reading.cautions import TableWarning
from histmix_bayes.results.verdict import FitWarning
from histmix_bayes.selection.bins import select_bins
from histmix_bayes.selection.number import select_k
from histmix_bayes.selection.reference import check_reference

__all__ = [
    "Comparison",
    "Fit",
    "FitWarning",
    "HistogramMixture",
    "LabelGibbs",
    "SpectralError",
    "TableWarning",
    "bin_data",
    "build_model",
    "check_reference",
    "compare",
    "efficient_information",
    "estimate",
    "fit",
    "load",
    "mle",
    "prevalence",
    "select_bins",
    "select_k",
    "simulation",
]
