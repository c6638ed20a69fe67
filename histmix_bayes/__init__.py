"""The shares of k populations among unlabelled rows, with intervals that keep their level."""

from histmix_bayes import simulation
from histmix_bayes.data.cautions import TableWarning
from histmix_bayes.inference.build import build_model
from histmix_bayes.inference.fit import fit
from histmix_bayes.inference.mle import mle
from histmix_bayes.kernels.fisher import efficient_information
from histmix_bayes.model.distribution import HistogramMixture
from histmix_bayes.model.step import LabelGibbs
from histmix_bayes.results.fit import Fit
from histmix_bayes.results.verdict import FitWarning
from histmix_bayes.selection.bins import select_bins

__all__ = [
    "Fit",
    "FitWarning",
    "HistogramMixture",
    "LabelGibbs",
    "TableWarning",
    "build_model",
    "efficient_information",
    "fit",
    "mle",
    "select_bins",
    "simulation",
]
