"""A `Model` as a PyMC model."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.model.base import Model, Sampler
from histmix_bayes.model.variables import coordinates

_NO_COMPILATION = pytensor.compile.Mode(linker="py", optimizer=None)


class HistogramModel(pm.Model):
    """A `pm.Model` that keeps the values that define it, so that `LabelGibbs` can find them."""

    definition: Model
    concentrations: Floats  # the prior, laid out as a state
    sampler: Sampler
    defined: list[Any]  # the variables that `definition` accounts for
    setup: Any  # what was read, for the result that is made of its draws

    @property
    def additions(self) -> list[str]:
        """What the user has added that changes the posterior."""
        return [v.name for v in self.basic_RVs + self.potentials if v not in self.defined]

    def compile_fn(self, outs: Any, *, mode: Any = None, **kwargs: Any) -> Any:
        """As in PyMC, which would spend seconds on the trace's function that only copies values."""
        for_trace = isinstance(outs, list) and all(isinstance(o, pytensor.Out) for o in outs)
        if for_trace and mode is None and self.sampler == "gibbs":
            if [out.variable for out in outs] == self.value_vars:
                return partial(_unchanged, [variable.name for variable in self.value_vars])
            mode = _NO_COMPILATION
        return super().compile_fn(outs, mode=mode, **kwargs)


def _unchanged(names: list[str], /, *values: Any, **named: Any) -> Sequence[Any]:
    return values or [named[name] for name in names]


def graph_of(model: Model, setup: Any = None) -> HistogramModel:
    """The PyMC model: the label model's variables, the emission model's, and the observed rows."""
    if model.sampler not in ("gibbs", "nuts"):
        raise ValueError(f"sampler must be 'gibbs' or 'nuts', not {model.sampler!r}.")
    binned, layout = model.binned, model.binned.layout
    with HistogramModel(model=None) as graph:  # never part of a model that the user has open
        graph.definition, graph.setup = model, setup
        graph.concentrations, graph.sampler = model.concentrations, model.sampler
        graph.add_coord("population", coordinates(binned.populations))
        if binned.sample_names:
            graph.add_coord("group", coordinates(binned.sample_names))
        variables = model.label_model.add_variables(model)
        variables |= model.emission_model.add_variables(model)
        for variable in graph.free_RVs:
            variable.tag.label_gibbs = model.sampler == "gibbs"
        model.label_model.observe(model, variables)
        if model.constraint is not None:
            uses = np.bincount(layout.histogram_of)[list(layout.histogram_of), None]
            product = (variables["omega"] * (layout.omega(model.constraint) / uses)).sum()
            pm.Potential("orientation", pt.switch(product > 0, 0.0, -np.inf))
        graph.defined = graph.basic_RVs + graph.potentials
    return graph
