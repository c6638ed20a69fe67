"""The PyMC model: Dirichlet weights, Dirichlet histograms and the binned rows."""

from collections.abc import Hashable, Sequence
from typing import Any, Literal

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

from histmix_bayes.binning.binned import Binned
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Floats, Layout
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.model.distribution import HistogramMixture
from histmix_bayes.model.started import StartedDirichlet
from histmix_bayes.model.variables import variable_entries

type Sampler = Literal["gibbs", "nuts"]

# Up to here the observed variable has a row for each individual, as LOO needs. Beyond, no
# pointwise log-likelihood would fit in memory, and it has a row for each occupied cell.
MOST_POINTWISE_ROWS = 100_000
_NO_COMPILATION = pytensor.compile.Mode(linker="py", optimizer=None)


class HistogramModel(pm.Model):
    """A `pm.Model` that keeps its counts of cells, so that `LabelGibbs` can find them."""

    cells: Cells
    concentrations: Floats  # the prior, laid out as a state
    start: Floats
    sampler: Sampler
    own: list[Any]  # the variables that `cells` and `concentrations` account for
    binned: Binned
    prior: Prior

    @property
    def additions(self) -> list[str]:
        """What the user has added that changes the posterior."""
        return [v.name for v in self.basic_RVs + self.potentials if v not in self.own]

    def compile_fn(self, outs: Any, *, mode: Any = None, **kwargs: Any) -> Any:
        # PyMC would spend seconds compiling the trace's function, which only copies values.
        for_trace = isinstance(outs, list) and all(isinstance(o, pytensor.Out) for o in outs)
        if for_trace and mode is None and self.sampler == "gibbs":
            mode = _NO_COMPILATION
        return super().compile_fn(outs, mode=mode, **kwargs)


def model_of(
    binned: Binned, prior: Prior, start: Floats, sampler: Sampler = "gibbs"
) -> HistogramModel:
    """The model of one table, started at the state `start`."""
    cells, k = binned.cells, binned.k
    coords = {"population": binned.populations, "column": binned.partition.names}
    with HistogramModel() as model:
        model.binned, model.prior = binned, prior
        theta, omega = add_parameters(
            model, cells, prior.concentrations(cells, k), start, coords, sampler
        )
        known = np.zeros(len(binned.codes), bool) if binned.labels is None else binned.labels >= 0
        if cells.n > MOST_POINTWISE_ROWS:
            observe("bins", theta, omega, cells.codes, cells.counts, "cell")
        else:
            repeats = np.where(known, 0, 1 if binned.counts is None else binned.counts)
            observe("bins", theta, omega, binned.codes.repeat(repeats, axis=0), 1.0, "row")
        if binned.labels is not None:
            weights = np.eye(k)[binned.labels[known]]
            counts = 1.0 if binned.counts is None else binned.counts[known].astype(float)
            observe("labelled_bins", weights, omega, binned.codes[known], counts, "labelled_row")
            if binned.labels_in_shares:
                totals = cells.known_counts(k)[0].astype(np.int64)
                pm.Multinomial("labels", totals.sum(), theta, observed=totals, dims="population")
        model.own = list(model.basic_RVs)
    return model


def add_parameters(
    model: HistogramModel,
    cells: Cells,
    concentrations: Floats,
    start: Floats,
    coords: dict[str, Sequence[Hashable]],
    sampler: Sampler,
) -> tuple[Any, Any]:
    """Adds `theta` and the padded `omega`. `coords` names populations, columns and any samples."""
    if sampler not in ("gibbs", "nuts"):
        raise ValueError(f"sampler must be 'gibbs' or 'nuts', not {sampler!r}.")
    model.cells, model.concentrations, model.start = cells, concentrations, start
    model.sampler = sampler
    layout = cells.layout
    model.add_coords({dim: _one_type(names) for dim, names in coords.items()})
    weights = variable_entries(layout, start.shape[1])["theta"]
    dims = ("group", "population")[-weights.ndim :]
    theta = _dirichlet("theta", concentrations.take(weights), start.take(weights), dims, sampler)
    return theta, add_histograms(layout, concentrations, start, coords, sampler)


def add_histograms(
    layout: Layout,
    concentrations: Floats,
    start: Floats,
    coords: dict[str, Sequence[Hashable]],
    sampler: Sampler,
) -> Any:
    """Adds the padded `omega`, and `coords`, to the model in context."""
    model, k = pm.modelcontext(None), start.shape[1]
    model.add_coords({dim: _one_type(names) for dim, names in coords.items()})
    model.add_coord("bin", range(max(layout.levels)))
    padded_dims = ("population", "column", "bin")
    entries = variable_entries(layout, k)
    del entries["theta"]

    variables = []
    for name, own in entries.items():
        dims = padded_dims
        if name != "omega":
            dims = ("population", f"histogram_{own.shape[2]}", f"bin_{own.shape[2]}")
            model.add_coords({dims[1]: range(own.shape[1]), dims[2]: range(own.shape[2])})
        variables.append(_dirichlet(name, concentrations.take(own), start.take(own), dims, sampler))
    if "omega" in entries:
        return variables[0]

    values = pt.concatenate([np.zeros(1), *(variable.ravel() for variable in variables)])
    place = np.zeros(start.size, int)  # of each entry in `values`; padding takes the first
    positions = np.concatenate([own.ravel() for own in entries.values()])
    place[positions] = 1 + np.arange(len(positions))
    return pm.Deterministic("omega", values[layout.omega(place.reshape(-1, k))], dims=padded_dims)


def _dirichlet(name: str, a: Floats, start: Floats, dims: tuple[str, ...], sampler: Sampler) -> Any:
    # The simplex transform takes long to compile, and the step does not need it.
    transform = {"default_transform": None} if sampler == "gibbs" else {}
    variable = StartedDirichlet.dist(a)
    variable.tag.start, variable.tag.label_gibbs = start, sampler == "gibbs"
    return pm.modelcontext(None).register_rv(variable, name, dims=dims, **transform)


def observe(name: str, weights: Any, omega: Any, codes: Any, counts: Any, dim: str) -> None:
    """Adds binned rows, along a new dimension `dim`, to the model in context."""
    pm.modelcontext(None).add_coord(dim, length=len(codes))
    HistogramMixture(name, weights, omega, counts, observed=codes, dims=(dim, "column"))


def _one_type(names: Sequence[Hashable]) -> Sequence[Hashable]:
    """Coordinates that netCDF can hold: all whole numbers, or all text."""
    if all(isinstance(n, int | np.integer) and not isinstance(n, bool) for n in names):
        return names
    return [str(name) for name in names]
