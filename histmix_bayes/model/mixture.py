"""The paper's model, from which every fit starts: Dirichlet shares and independent histograms."""

from histmix_bayes.binning.binned import Binned
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.model.base import Model
from histmix_bayes.model.emissions.histograms import Histograms
from histmix_bayes.model.labels.dirichlet import DirichletShares


def histogram_mixture(binned: Binned, concentrations: Floats, start: Floats) -> Model:
    """p(x) = Σⱼ θⱼ Π_c ω[j, c, x_c], with (rows, k) Dirichlet `concentrations` and a `start`."""
    return Model(binned, concentrations, start, DirichletShares(), Histograms())
