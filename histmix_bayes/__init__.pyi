from . import simulation
from .api.build import bin_data, build_model
from .api.compare import compare
from .api.comparison import Comparison
from .api.convergence import bvm_convergence
from .api.estimate import estimate, mle
from .api.fit import fit
from .api.hidden_markov import hidden_markov
from .api.latent_classes import latent_classes
from .api.load import load
from .api.prevalence import prevalence
from .api.result import Fit
from .binning.user_priors import beta_prior
from .cross_validation.bins import select_bins
from .cross_validation.identifiability import check_reference
from .fisher.information import efficient_information
from .gibbs.step import LabelGibbs
from .kernels.spectral import SpectralError
from .model.distribution import HistogramMixture
from .reading.cautions import TableWarning
from .results.warning import FitWarning
from .selection.number import select_k

__version__: str

__all__ = [
    "Comparison",
    "Fit",
    "FitWarning",
    "HistogramMixture",
    "LabelGibbs",
    "SpectralError",
    "TableWarning",
    "beta_prior",
    "bin_data",
    "build_model",
    "bvm_convergence",
    "check_reference",
    "compare",
    "efficient_information",
    "estimate",
    "fit",
    "hidden_markov",
    "latent_classes",
    "load",
    "mle",
    "prevalence",
    "select_bins",
    "select_k",
    "simulation",
]
