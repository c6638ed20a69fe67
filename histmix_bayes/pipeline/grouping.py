"""The correction and the range of many small samples, found with the samples merged into groups.

Both are large-sample methods, and would undo the pooling of a herd of ten. But what they allow for
is error in the histograms, which all samples share. So the samples are merged into k large groups
of like shares, and those are fitted, corrected and given a range. The groups come from one
posterior draw of the shares: under the model, they are then like groups by the true shares.

Knowing the groups adds a little information and noise. So only the way in which the grouped fit's
draws differ from its own exact posterior is carried back, in units of its standard deviation.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from histmix_bayes.binning.binned import Binned
from histmix_bayes.checks.priors import PriorConflict
from histmix_bayes.checks.shifts import Shifts
from histmix_bayes.gibbs.driver import run_chains
from histmix_bayes.kernels.hamiltonian import TRIAL_LENGTH
from histmix_bayes.kernels.layout import TINY, Floats, Ints
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.model.base import Model
from histmix_bayes.model.labels.hierarchical import HierarchicalShares
from histmix_bayes.pipeline.analysis import Analysis
from histmix_bayes.pipeline.correct import corrected_group
from histmix_bayes.reading.dataset import Dataset
from histmix_bayes.results.constants import N_STATES
from histmix_bayes.results.draws import Draws, Kind, normalised
from histmix_bayes.results.record import Record
from histmix_bayes.sensitivity.ranges import enclosing, enclosing_shares

_FITTING_STEPS = 8  # of iterative proportional fitting; each cuts the error by 1 + Σα or so


def correct_in_groups(
    analysis: Analysis, stages: Sequence[Callable[[Analysis], Analysis]]
) -> Analysis:
    """Takes the merged samples through these `stages`, from sampling on, and carries that back."""
    if not analysis.many_and_small:
        return analysis
    fit, shifts = analysis.fit, analysis.fit.finding(Shifts)
    shifted = np.arange(0) if shifts is None else shifts.shifted
    weights = np.asarray(fit.idata["posterior"][fit.setup.label_model.weights])[0, -1]
    groups = _groups(weights, shifted)
    merged = _merged_analysis(analysis, groups)
    if shifts is None or (shifts.ok and not shifts.reference):  # groups have no shifts of their own
        merged = replace(merged, checks=tuple(c for c in merged.checks if c is not Shifts))
    for stage in stages:
        merged = stage(merged)
    grouped, kinds = merged.fit, {**fit.kinds}
    for kind in ("corrected", "sensitivity"):
        if kind in grouped.kinds:
            kinds[kind] = _carried(fit, grouped, kind)
    repair, estimate = grouped.repair, kinds["corrected"].estimate
    if repair is not None:
        carried = kinds["sensitivity"].shares
        carried[:, shifted] = grouped.kinds["sensitivity"].shares[: len(carried), groups[shifted]]
        ranges = kinds["sensitivity"] = _enclosing(kinds["sensitivity"], kinds["corrected"], fit)
        shares, draws = fit.setup.overall(estimate), fit.setup.overall(ranges.shares)
        others = (repair.candidate_shares + shares - repair.shares).clip(0)
        others /= others.sum(axis=1, keepdims=True)
        repair = replace(repair, candidate_shares=others, shares=shares, draws=draws)
    unbiased = grouped.unbiased
    if unbiased is not None:
        bins = (unbiased - grouped.original_state)[len(grouped.setup.sizes) :]
        unbiased = np.vstack([estimate, fit.original_state[len(estimate) :] + bins])
    fit.idata.attrs |= grouped.idata.attrs
    fit.idata["corrected"] = corrected_group(fit, kinds["corrected"].shares)
    # The test of the priors is a likelihood ratio, which needs large samples too.
    findings = {kind: found for kind, found in fit.findings.items() if kind != PriorConflict.kind}
    if conflict := grouped.finding(PriorConflict):
        findings = {conflict.kind: conflict} | findings
    fit = replace(fit, kinds=kinds, findings=findings, repair=repair, unbiased=unbiased)
    return replace(analysis, fit=fit)


def in_groups(mixture: Model, rng: np.random.Generator) -> Model:
    """A plain mixture of many small samples, with those merged. A short chain gives the draw."""
    pooling = HierarchicalShares(mixture.label_model, np.ones((1, mixture.binned.k)), True)
    model = pooling.attached(mixture, [mixture.start], Prior(), None)[0]
    chains = model.chains([model.parameters(model.start)], [rng])
    draws = run_chains(chains, 1, TRIAL_LENGTH, model.relabel).pooled
    return _merged_model(model, _groups(draws[-1, : len(model.binned.sizes)], np.arange(0)))


def _groups(weights: Floats, alone: Ints) -> Ints:
    """Each sample's group: the population in which its (samples, k) weight has the highest rank.

    The samples that are to be `alone`, since their histograms differ, each get their own.
    """
    groups = weights.argsort(axis=0).argsort(axis=0).argmax(axis=1)
    groups[alone] = weights.shape[1] + alone
    return np.unique(groups, return_inverse=True)[1]


def _merged_analysis(analysis: Analysis, groups: Ints) -> Analysis:
    """The same analysis before sampling, with the groups as its samples."""
    model, plan = _merged_model(analysis.model, groups), analysis.plan
    return replace(
        analysis,
        as_read=_merged_rows(analysis.as_read, groups),
        table=_merged_rows(analysis.table, groups),
        original=_merged_rows(analysis.original, groups),
        scored_rows=analysis.scored_rows and _merged_rows(analysis.scored_rows, groups),
        plan=plan._replace(prior=replace(plan.prior, hierarchical=False)),
        model=model,
        starts=[model.start],
    )


def _merged_model(model: Model, groups: Ints) -> Model:
    """The model within a hierarchical one, on the groups, with Jeffreys's prior on their shares."""
    assert isinstance(model.label_model, HierarchicalShares)
    sizes = np.eye(groups.max() + 1)[groups].T * model.binned.sizes
    shares = sizes @ model.start[: len(groups)] / sizes.sum(axis=1, keepdims=True)
    return replace(
        model,
        binned=_merged_rows(model.binned, groups),
        concentrations=_with_weights(model.concentrations, groups, 0.5),
        start=_with_weights(model.start, groups, shares),
        label_model=model.label_model.within,
        constraint=_with_weights(model.constraint, groups, 0),
    )


def _merged_rows[D: Dataset](rows: D, groups: Ints) -> D:
    changes: dict[str, Any] = {"samples": groups[rows.samples].astype(np.int16)}
    if isinstance(rows, Binned):
        changes["user_prior"] = _with_weights(rows.user_prior, groups, 0)
    return replace(rows, sample_names=(*range(groups.max() + 1),), **changes)


def _with_weights(state: Floats | None, groups: Ints, weights: Floats | float) -> Any:
    """The (rows, k) array with these `weights` for the groups, in place of the samples'."""
    if state is None:
        return None
    rows = np.broadcast_to(weights, (groups.max() + 1, state.shape[1]))
    return np.vstack([rows, state[len(groups) :]])


def _carried(fit: Record, grouped: Record, kind: Kind) -> Draws:
    """The fit's draws of this kind, from the grouped fit's."""
    setup, theirs, ours = fit.setup, grouped.kinds[kind], fit.kinds["corrected"]
    exact, their_exact = fit.kinds["posterior"], grouped.kinds["posterior"]
    n_samples, n_groups = len(setup.sizes), len(grouped.setup.sizes)
    overall = _moved_probabilities(
        grouped.setup.overall(theirs.shares),
        grouped.setup.overall(their_exact.shares),
        setup.overall(exact.shares),
    )
    overall = overall[: max(len(exact.shares), N_STATES)]
    overall /= overall.sum(axis=1, keepdims=True)
    before = np.resize(ours.shares, (len(overall), *ours.estimate.shape))
    tilted = _with_overall(before, overall, fit)
    # No interval can tell a share of less than one row in the whole table from 0, and a sample
    # may well be free of a population.
    shares = np.where(tilted < 1 / max(setup.sizes.sum(), 2 * overall.shape[1]), 0, tilted)
    shares /= shares.sum(axis=2, keepdims=True)

    def states(drawn: Floats, before: Floats, after: Floats, partition: Any) -> Floats:
        bins = _moved_probabilities(drawn[:, n_groups:], before[:, n_groups:], after[:, n_samples:])
        return normalised(partition, np.hstack([shares[: len(bins)], bins[: len(shares)]]))

    draws = Draws(tilted.mean(axis=0), shares)
    if theirs.states is not None:
        moved = states(theirs.states, grouped.states(), fit.states(), setup.partition)
        draws = replace(draws, states=moved)
    if theirs.margins is not None:
        margins = (each.original_states("posterior") for each in (grouped, fit))
        draws = replace(
            draws, margins=states(theirs.margins, next(margins), next(margins), fit.margins)
        )
    if (drawn := theirs.coefficients) is not None:
        assert exact.coefficients is not None and their_exact.coefficients is not None
        intercepts, slopes = np.split(exact.coefficients, [n_samples], axis=1)
        slopes = _moved(drawn[:, n_groups:], their_exact.coefficients[:, n_groups:], slopes)
        # Every intercept gains the logarithm of the factor on the odds.
        gains = np.log(
            (overall + 1 / setup.sizes.sum()) / (setup.overall(before) + 1 / setup.sizes.sum())
        )
        intercepts = np.resize(intercepts, before.shape) + gains[:, None]
        draws = replace(
            draws, coefficients=np.hstack([intercepts[: len(drawn)], slopes[: len(overall)]])
        )
    return draws


def _enclosing(ranges: Draws, corrected: Draws, fit: Record) -> Draws:
    """The ranges about the corrected estimate, which still enclose its intervals once carried."""
    shares = enclosing_shares(ranges.shares, np.resize(corrected.shares, ranges.shares.shape))

    def states(drawn: Floats | None, fitted: Floats | None, partition: Any) -> Floats | None:
        if drawn is None or fitted is None:
            return drawn
        bins = np.s_[:, shares.shape[1] :]
        wider = enclosing(drawn[bins], np.resize(fitted[bins], drawn[bins].shape))
        return normalised(partition, np.hstack([shares[: len(drawn)], wider]))

    return replace(
        ranges,
        estimate=corrected.estimate,
        shares=shares,
        states=states(ranges.states, corrected.states, fit.setup.partition),
        margins=states(ranges.margins, corrected.margins, fit.margins),
    )


def _moved(draws: Floats, before: Floats, after: Floats) -> Floats:
    """(m, ...) draws under the linear map that gives `before` the mean and sd of `after`."""
    scale = after.std(axis=0) / (before.std(axis=0) + TINY)
    return after.mean(axis=0) + (draws - before.mean(axis=0)) * scale


def _moved_probabilities(draws: Floats, before: Floats, after: Floats) -> Floats:
    """The same on the arcsine scale, where a probability's sd does not depend on its size."""
    angles = _moved(*(np.arcsin(np.sqrt(p.clip(0, 1))) for p in (draws, before, after)))
    return np.sin(angles.clip(0, np.pi / 2)) ** 2


def _with_overall(shares: Floats, overall: Floats, fit: Record) -> Floats:
    """(m, samples, k) `shares`, with all odds scaled alike to give the (m, k) `overall`."""
    by_population = np.ascontiguousarray(np.moveaxis(shares, 2, 0)) + TINY  # quicker to sum
    parts = fit.setup.sizes / fit.setup.sizes.sum()
    for _ in range(_FITTING_STEPS):
        by_population *= ((overall.T + TINY) / (by_population @ parts + TINY))[..., None]
        by_population /= by_population.sum(axis=0)
    return np.ascontiguousarray(np.moveaxis(by_population, 0, 2))
