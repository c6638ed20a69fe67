"""The PyMC model of several samples: weights for each, and histograms for all."""

from collections.abc import Hashable, Sequence

from histmix_bayes.binning.binned import Binned
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.model.histogram_model import (
    MOST_POINTWISE_ROWS,
    HistogramModel,
    add_parameters,
    observe,
)


def samples_model(
    pooled: Binned, cells: Cells, names: Sequence[Hashable], prior: Prior, start: Floats
) -> HistogramModel:
    """The model of `cells`, which split the `pooled` rows by sample. Its rows are by sample too."""
    coords = {"group": names, "population": pooled.populations, "column": pooled.partition.names}
    with HistogramModel() as model:
        concentrations = prior.concentrations(cells, pooled.k)
        theta, omega = add_parameters(model, cells, concentrations, start, coords, "gibbs")
        if cells.n > MOST_POINTWISE_ROWS:
            observe("bins", theta[cells.samples], omega, cells.codes, cells.counts, "cell")
        else:
            repeats = cells.counts.astype(int)
            rows = cells.codes.repeat(repeats, axis=0)
            observe("bins", theta[cells.samples.repeat(repeats)], omega, rows, 1.0, "row")
        model.own = list(model.basic_RVs)
    return model
