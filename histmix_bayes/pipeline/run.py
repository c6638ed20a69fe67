"""The stages of a fit, in their order."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from histmix_bayes.checks import CHECKS
from histmix_bayes.checks.evidence import Evidence
from histmix_bayes.gibbs.options import SamplerOptions
from histmix_bayes.goodness_of_fit.independence import check_fit
from histmix_bayes.kernels.compiler import announcing_compilation
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.limits import MAX_COLUMNS
from histmix_bayes.model.graph import HistogramModel
from histmix_bayes.model.sampling import run_of
from histmix_bayes.pipeline.alternatives import average_alternatives
from histmix_bayes.pipeline.analysis import Analysis, Streams
from histmix_bayes.pipeline.bins import bin_columns
from histmix_bayes.pipeline.correct import add_original_histograms, correct_draws, corrected
from histmix_bayes.pipeline.grouping import correct_in_groups
from histmix_bayes.pipeline.labelled_rows import place_labelled_rows
from histmix_bayes.pipeline.mode import find_mode
from histmix_bayes.pipeline.plan import Plan
from histmix_bayes.pipeline.posterior import record_of, sample_posterior
from histmix_bayes.pipeline.selection import attach_label_model, check_independence, select_model
from histmix_bayes.pipeline.sequences import dispute_states
from histmix_bayes.pipeline.weighting import round_weights
from histmix_bayes.reading.table import Table
from histmix_bayes.results.finding import Finding
from histmix_bayes.results.record import Record
from histmix_bayes.seeds import stream, streams
from histmix_bayes.threads import threads


def run_checks(analysis: Analysis) -> Analysis:
    """Makes every check of the fitted model, and keeps what each found."""
    fit, rows, rng = analysis.fit, analysis.scored_rows or analysis.table, analysis.streams.checks
    evidence = Evidence(fit, analysis.model, rows, analysis.original, analysis.verified_by, rng)
    return replace(analysis, fit=_with_findings(evidence, analysis.checks), evidence=evidence)


def _with_findings(evidence: Evidence, checks: Sequence[type[Finding]] = CHECKS) -> Record:
    of_sequences = not evidence.model.label_model.independent
    checks = [check for check in checks if check.of_sequences == of_sequences]
    findings = {check.kind: found for check in checks if (found := check.check(evidence))}
    return replace(evidence.fit, findings=findings)


_FROM_SAMPLING_ON = (
    sample_posterior,
    correct_draws,
    add_original_histograms,
    run_checks,
    dispute_states,
    average_alternatives,
)
# Independence is checked before sampling, so that only one model is sampled.
STAGES: tuple[Callable[[Analysis], Analysis], ...] = (
    place_labelled_rows,
    round_weights,
    bin_columns,
    find_mode,
    check_independence,
    select_model,
    attach_label_model,
    *_FROM_SAMPLING_ON,
    partial(correct_in_groups, stages=_FROM_SAMPLING_ON),
)


def run(
    table: Table, plan: Plan, options: SamplerOptions, random_seed: Any, by: Hashable = None
) -> Record:
    """Takes a table through the stages. One sample is the case of length one."""
    if (d := len(table.columns)) > MAX_COLUMNS:
        raise ValueError(
            f"{d:,} columns are past the limit of {MAX_COLUMNS:,}. Choose some with `columns=`."
        )
    analysis = Analysis(table, plan, options, Streams(*streams(0, 4), stream(random_seed)), by)  # type: ignore[call-arg]
    with threads(options.cores), announcing_compilation(options.progressbar):
        for stage in STAGES:
            analysis = stage(analysis)
    return by_falling_share(analysis.fit)


def from_trace(graph: HistogramModel, trace: xr.DataTree, rng: np.random.Generator) -> Record:
    """The stages after sampling, for a model that the user has sampled. Nothing is repaired."""
    binned = graph.definition.binned
    fit = corrected(record_of(graph, trace, run_of(graph.definition, trace)), rng, True)
    if not graph.definition.label_model.independent:  # whose checks need no measurements
        fit = _with_findings(Evidence(fit, graph.definition, Table(()), binned, (), rng))
    elif len(binned.partition.coordinates) > 1:
        dependence = check_fit(binned.pooled, binned.cells.pool(fit.mean_state()), rng)
        fit = replace(fit, dependence=dependence)
    return by_falling_share(fit)


def order_of(shares: Floats, user_prior: Floats | None) -> Ints:
    """By falling share, unless priors have given each population its place."""
    if user_prior is not None and np.ptp(user_prior, axis=1).any():
        return np.arange(len(shares))
    return np.argsort(-shares, kind="stable")


def by_falling_share(fit: Record) -> Record:
    """With its populations in the order of `order_of`, unless tests have named them."""
    if fit.setup.tests:
        return fit
    return fit.reordered(
        order_of(fit.setup.overall(fit.of_kind(None).estimate), fit.setup.user_prior)
    )
