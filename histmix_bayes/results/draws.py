"""From a chain's states to the groups of draws that a fit keeps."""

import numpy as np
import xarray as xr

from histmix_bayes.efficiency.correction import corrected_draws
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.model.histogram_model import HistogramModel, model_of
from histmix_bayes.model.sampling import posterior_of
from histmix_bayes.progress import progress

# Groups of a trace that do not depend on the order of the populations.
_KEPT_GROUPS = ("sample_stats", "observed_data", "log_likelihood", "posterior_predictive")


def correct(model: HistogramModel, states: Floats, rng: np.random.Generator, show: bool) -> Floats:
    """The corrected weights (draws, samples, k) of relabelled (chain, draw, rows, k) states."""
    with progress("Correcting the draws", show) as advance:
        return corrected_draws(model.cells, states.reshape(-1, *states.shape[2:]), rng, advance)


def arrange(
    model: HistogramModel, trace: xr.DataTree, states: Floats, corrected: Floats, order: Ints
) -> tuple[HistogramModel, xr.DataTree]:
    """The model and its draws, with the populations in this order. `corrected` is (draws, k)."""
    if model.binned.labels is not None:
        binned = model.binned.reordered(order)
        model = model_of(binned, model.prior, model.start[:, order], model.sampler)
    posterior = posterior_of(model, states[..., order], trace["posterior"].attrs)
    groups = {name: trace[name].to_dataset() for name in _KEPT_GROUPS if name in trace}
    groups["corrected"] = xr.Dataset(
        {"theta_corrected": (("chain", "draw", "population"), corrected[None][..., order])},
        {"chain": [0], "draw": np.arange(len(corrected)), "population": posterior["population"]},
    )
    return model, xr.DataTree.from_dict({"posterior": posterior, **groups})
