"""Samples a model with `pm.sample`, and converts between its trace and packed parameters."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from histmix_bayes.gibbs.driver import Round, Run, run_chains
from histmix_bayes.gibbs.options import SamplerOptions
from histmix_bayes.gibbs.protocols import Chain
from histmix_bayes.gibbs.step import ThreadedGibbs
from histmix_bayes.gibbs.variables import to_states, to_variables
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.model.base import Model
from histmix_bayes.model.graph import HistogramModel
from histmix_bayes.model.padded import padded_omega
from histmix_bayes.progress import progress


def sample(
    graph: HistogramModel,
    starts: Sequence[Floats],
    options: SamplerOptions,
    rng: np.random.Generator,
) -> tuple[xr.DataTree, Run]:
    """PyMC's trace less its draws, and those draws relabelled. Chains start near these states."""
    model, step = graph.definition, ThreadedGibbs(model=graph)
    scattered = [
        model.label_model.scattered(model, starts[c % len(starts)], rng)
        for c in range(options.n_chains)
    ]
    seed, trace, left = int(rng.integers(2**62)), xr.DataTree(), 1.0

    def by_pymc(chains: Sequence[Chain], work: Round) -> Floats:
        nonlocal trace, left
        # Chains that may have to go on leave a part of the progress bar for that.
        part = left if options.draws else 0.75 * left
        trace, left = step.sample(chains, work, seed, advance, part), left - part
        states = parameters_of(model, trace)
        trace["posterior"] = trace["posterior"].to_dataset().drop_vars(model.entries)
        return states

    with progress("Sampling", options.progressbar) as advance:
        run = run_chains(
            model.chains(scattered, np.random.default_rng(seed).spawn(len(scattered))),
            options.n_draws,
            options.n_tune,
            model.relabel,
            lambda parameters: model.label_model.monitored(model, parameters),
            most_thinning=options.most_thinning(model.cost),
            advance=by_pymc,
        )
    trace["posterior"].attrs["thinning"] = run.thinning
    return trace, run


def run_of(model: Model, trace: Any) -> Run:
    """The relabelled draws in a trace that the user has made of this model."""
    states = parameters_of(model, trace)
    model.relabel(pooled := states.reshape(-1, *states.shape[2:]))
    monitored = model.label_model.monitored(model, pooled)
    return Run(states, monitored.reshape(*states.shape[:2], *monitored.shape[1:]), 1)


def parameters_of(model: Model, trace: Any) -> Floats:
    """The (chain, draw, rows, k) parameters in a trace of this model."""
    posterior = trace.get("posterior", {})
    for name, positions in model.entries.items():
        if name not in posterior or posterior[name].shape[2:] != positions.shape:
            raise ValueError(
                f"The trace is not from this model: its posterior lacks {name!r} of shape "
                f"{positions.shape}."
            )
    return to_states(model.entries, {name: posterior[name].values for name in model.entries})


def posterior_group(graph: HistogramModel, run: Run, attrs: Any) -> xr.Dataset:
    """ArviZ's `posterior` of these draws: the free variables, the shares `theta` and `omega`."""
    model, (n_chains, n_draws) = graph.definition, run.states.shape[:2]
    layout, values = model.binned.layout, to_variables(model.entries, run.states)
    shares = run.monitored[:, :, : layout.n_samples]
    values.setdefault("theta", shares.reshape(values[model.label_model.weights].shape))
    if "omega" not in values:
        values["omega"] = padded_omega(layout, model.binned.k, values)
    dims = {name: ("chain", "draw", *graph.named_vars_to_dims.get(name, ())) for name in values}
    dims["theta"] = dims[model.label_model.weights]
    coords = {"chain": np.arange(n_chains), "draw": np.arange(n_draws)}
    coords |= {dim: np.array(graph.coords[dim]) for each in dims.values() for dim in each[2:]}
    return xr.Dataset({name: (dims[name], values[name]) for name in values}, coords, attrs)
