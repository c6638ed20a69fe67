"""The PyMC variables that the parts of a model share: Dirichlet vectors, and the observed rows."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from histmix_bayes.binning.binned import Binned
from histmix_bayes.gibbs.started import StartedDirichlet
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.model.base import Model, Sampler, Variables
from histmix_bayes.model.distribution import HistogramMixture
from histmix_bayes.model.entries import variable_entries

# Up to here the observed variable has a row for each individual, as LOO needs. Beyond, no
# pointwise log-likelihood would fit in memory, and it has a row for each occupied cell.
MOST_POINTWISE_ROWS = 100_000


def transform_options(sampler: Sampler) -> dict[str, None]:
    """Keywords for a bounded variable. Transforms take long to compile, and the step needs none."""
    return {"default_transform": None} if sampler == "gibbs" else {}


def add_dirichlet(
    name: str, a: Floats, start: Floats, dims: tuple[str, ...], sampler: Sampler
) -> Any:
    """Adds Dirichlet(`a`) vectors, which start at `start`, to the model in context."""
    variable = StartedDirichlet.dist(a)
    variable.tag.start, variable.tag.label_gibbs = start, sampler == "gibbs"
    return pm.modelcontext(None).register_rv(
        variable, name, dims=dims, **transform_options(sampler)
    )


def add_weights(model: Model) -> Any:
    """Adds the first rows of the state, with the dimensions `weight_dims`."""
    binned, name = model.binned, model.label_model.weights
    a = model.label_model.weight_prior(model)
    a = a if binned.layout.n_samples > 1 else a[0]
    start = model.start.take(model.entries[name])
    return add_dirichlet(name, a, start, weight_dims(binned), model.sampler)


def weight_dims(binned: Binned) -> tuple[str, ...]:
    """The dimensions of the shares. ArviZ reserves the word "sample"."""
    return ("group", "population") if binned.layout.n_samples > 1 else ("population",)


def add_histograms(
    binned: Binned,
    concentrations: Floats,
    start: Floats,
    sampler: Sampler,
    add: Callable[..., Any] = add_dirichlet,
) -> Any:
    """Adds the padded `omega`, and its dimensions, to the model in context.

    `add` adds the variable of all histograms that have one number of bins.
    """
    model, layout, k = pm.modelcontext(None), binned.layout, binned.k
    model.add_coord("population", coordinates(binned.populations))
    model.add_coord("column", coordinates(binned.partition.names))
    model.add_coord("bin", range(max(layout.levels)))
    padded_dims = ("population", "column", "bin")
    entries = variable_entries(layout, k)
    del entries["theta"]

    variables = []
    for name, places in entries.items():
        dims = padded_dims
        if name != "omega":
            dims = ("population", f"histogram_{places.shape[2]}", f"bin_{places.shape[2]}")
            model.add_coords({dims[1]: range(places.shape[1]), dims[2]: range(places.shape[2])})
        variables.append(add(name, concentrations.take(places), start.take(places), dims, sampler))
    if "omega" in entries:
        return variables[0]

    values = pt.concatenate([np.zeros(1), *(variable.ravel() for variable in variables)])
    place = np.zeros(start.size, int)  # of each entry in `values`; padding takes the first
    positions = np.concatenate([places.ravel() for places in entries.values()])
    place[positions] = 1 + np.arange(len(positions))
    padded = values[pt.constant(layout.omega(place.reshape(-1, k)))]
    return pm.Deterministic("omega", padded, dims=padded_dims)


def observe_rows(
    model: Model,
    weights: Any,
    variables: Variables,
    of_rows: Callable[[Any, Any], Any] | None = None,
) -> None:
    """Adds `bins`, for rows whose labels are independent given their weights.

    A row has its sample's `weights`, or all on one population if it is labelled. Where rows differ
    further, `of_rows` turns those (rows, k) weights and the rows' positions into the rows' weights.
    """
    binned = model.binned
    n, n_samples = len(binned.codes), binned.layout.n_samples
    source = np.zeros(n, np.int16) if binned.samples is None else binned.samples
    if binned.labels is not None:
        source = np.where(binned.labels < 0, source, n_samples + binned.labels)
        weights = pt.concatenate([pt.atleast_2d(weights), np.eye(binned.k)])
    counts: Any = 1.0
    rows: Any = slice(None)
    if (n if binned.counts is None else binned.counts.sum()) <= MOST_POINTWISE_ROWS:
        rows = np.arange(n).repeat(1 if binned.counts is None else binned.counts)
        dim, codes, source = "row", binned.codes[rows], source[rows]
    elif of_rows is not None:
        dim, codes, counts = "row", binned.codes, 1.0 if binned.counts is None else binned.counts
    else:
        cells, sources = binned.cells, replace(binned.layout, n_samples=n_samples + binned.k)
        if binned.labels is not None:
            cells = Cells.count(sources, binned.codes, binned.counts, source)
        dim, codes, source, counts = "cell", cells.codes, cells.samples, cells.counts
    pm.modelcontext(None).add_coord(dim, length=len(codes))
    # PyTensor would inspect a NumPy index one entry at a time.
    weights = weights if weights.ndim == 1 else weights[pt.constant(source)]
    weights = weights if of_rows is None else of_rows(weights, rows)
    weights, omega = model.emission_model.as_mixture_variables(binned.layout, weights, variables)
    HistogramMixture("bins", weights, omega, counts, observed=codes, dims=(dim, "column"))


def coordinates(names: Sequence[Hashable]) -> Sequence[Hashable]:
    """Coordinates that netCDF can hold: all whole numbers, or all text."""
    if all(isinstance(n, int | np.integer) and not isinstance(n, bool) for n in names):
        return names
    return [str(name) for name in names]
