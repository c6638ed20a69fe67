"""Samples the selected model, and records what was fitted."""

from collections.abc import Hashable
from dataclasses import replace

import xarray as xr

from histmix_bayes.binning.binned import Binned, checksum
from histmix_bayes.fisher.identification import fixes_shares
from histmix_bayes.gibbs.driver import Run
from histmix_bayes.model.base import Model
from histmix_bayes.model.graph import HistogramModel, graph_of
from histmix_bayes.model.sampling import posterior_group, sample
from histmix_bayes.pipeline.analysis import Analysis
from histmix_bayes.pipeline.weighting import weighted_sizes
from histmix_bayes.reading.table import Table
from histmix_bayes.results.draws import Draws
from histmix_bayes.results.record import Record
from histmix_bayes.results.setup import Setup

# Groups of a trace that do not depend on the order of the populations.
_KEPT_GROUPS = ("sample_stats", "observed_data", "log_likelihood", "posterior_predictive")


def sample_posterior(analysis: Analysis) -> Analysis:
    """Runs the chains until the shares have converged."""
    model, plan, as_read = analysis.model, analysis.plan, analysis.as_read
    analysis.options.require_room(model.binned.layout, plan.k)
    setup = setup_of(analysis.table, analysis.original, model, analysis.by)
    setup = replace(setup, tests=dict(plan.tests), covariates=plan.covariates)
    if (sizes := weighted_sizes(as_read, bool(plan.labels_in_shares))) is not None:
        # Individuals, and not the rounded weights that the sampler counts.
        setup = replace(setup, sizes=sizes, n_individuals=as_read.n_individuals)
        setup = setup.with_individuals(replace(analysis.original, counts=as_read.counts))
    graph = graph_of(model, setup)
    fit = record_of(
        graph, *sample(graph, analysis.starts, analysis.options, analysis.streams.draws)
    )
    fit = replace(fit, selection=analysis.selection, dependence=analysis.dependence)
    return replace(analysis, fit=fit)


def setup_of(table: Table, original: Binned, model: Model, by: Hashable = None) -> Setup:
    """What a fit keeps of this model and table, even when it is saved without its rows."""
    binned, survey = model.binned, table.survey
    return replace(
        Setup.of(table, original, by),
        partition=binned.partition,
        sizes=binned.sizes if table.clock is None else binned.tree.sizes.sum(keepdims=True),
        label_model=model.label_model,
        emission_model=model.emission_model,
        user_prior=binned.user_prior,
        needs_priors=binned.user_prior is not None
        and model.label_model.independent
        and not fixes_shares(binned.cells, binned.k),
        design=None
        if survey is None
        else (
            survey.multiplicities.sum(),
            round(survey.multiplicities.sum() - survey.degrees_of_freedom),
        ),
        checksum=checksum(original.codes[: table.n_rows - table.n_appended]),
    )


def record_of(graph: HistogramModel, trace: xr.DataTree, run: Run) -> Record:
    """The record that has only the exact posterior's draws."""
    exact = posterior_group(graph, run, trace["posterior"].attrs)
    exact = exact.assign_coords({dim: trace["posterior"][dim].values for dim in ("chain", "draw")})
    groups = {name: trace[name].to_dataset() for name in _KEPT_GROUPS if name in trace}
    shares = exact["theta"].values.reshape(len(run.pooled), len(graph.setup.sizes), -1)
    idata = xr.DataTree.from_dict({"posterior": exact, **groups})
    return Record(
        graph.setup, idata, {"posterior": Draws(shares.mean(axis=0), shares)}, graph.definition
    )
