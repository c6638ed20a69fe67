"""The fit of one given partition."""

from collections.abc import Sequence

import numpy as np

from histmix_bayes.binning.binned import Binned
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.search import chain_starts
from histmix_bayes.model.histogram_model import model_of
from histmix_bayes.model.sampling import SamplerOptions, sample_states
from histmix_bayes.results.fit import Fit


def best_starts(binned: Binned, prior: Prior, rng: np.random.Generator) -> list[Floats]:
    """The optima that could hold real posterior mass, best first."""
    cells, k = binned.cells, binned.k
    return chain_starts(cells, prior.concentrations(cells, k), rng)


def fit_binned(
    binned: Binned,
    prior: Prior,
    options: SamplerOptions,
    rng: np.random.Generator,
    starts: Sequence[Floats],
) -> Fit:
    """Samples, relabels and corrects. Chains start near `starts`."""
    options.require_room(binned.partition.layout, binned.k)
    model = model_of(binned, prior, starts[0])
    trace, states = sample_states(model, starts, options, rng, binned.labelled)
    return Fit.from_states(model, trace, states, rng, options.progressbar)
