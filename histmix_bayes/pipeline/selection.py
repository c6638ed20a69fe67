"""Checks that the columns are independent, and selects the model that is to be sampled."""

from dataclasses import replace

import numpy as np

from histmix_bayes.binning.binned import Binned
from histmix_bayes.goodness_of_fit.design import design_effect
from histmix_bayes.goodness_of_fit.independence import Check, check_fit
from histmix_bayes.goodness_of_fit.residuals import views_of
from histmix_bayes.model.labels.cut import CutShares
from histmix_bayes.model.labels.dirichlet import DirichletShares
from histmix_bayes.model.labels.hierarchical import HierarchicalShares
from histmix_bayes.model.mixture import histogram_mixture
from histmix_bayes.pipeline.analysis import Analysis
from histmix_bayes.pipeline.grouping import in_groups
from histmix_bayes.pipeline.mode import search
from histmix_bayes.pipeline.orientation import constraint_of
from histmix_bayes.pipeline.score import with_score
from histmix_bayes.progress import progress
from histmix_bayes.sensitivity.repair import repair_model


def check_independence(analysis: Analysis) -> Analysis:
    """Compares each pair's residuals with those of tables simulated from the mode."""
    if analysis.scored_rows is not None or not analysis.plan.independent:
        return analysis
    original, (ordered, rows), start = analysis.original, analysis.canonical, analysis.model.start
    if (inflation := design_effect(original, start)) > 1:
        original, ordered = (replace(b, design_effect=inflation) for b in (original, ordered))
        analysis = replace(
            analysis, original=original, model=replace(analysis.model, binned=original)
        )
    if len(original.partition.coordinates) == 1:
        return analysis
    # Where the populations are the same in all samples, the pooled rows are one mixture of them.
    check = check_fit(ordered.pooled, original.cells.pool(start[rows]), analysis.streams.checks)
    if original.sample_names and not check.testable:  # the samples' own tables say more
        model = histogram_mixture(ordered, analysis.model.concentrations[rows], start[rows])
        model = in_groups(model, analysis.streams.checks) if analysis.many_and_small else model
        tables = replace(model.binned, user_prior=None)
        check = check_fit(tables, model.start, analysis.streams.checks)
    return replace(analysis, dependence=_in_order_of(check, original))


def select_model(analysis: Analysis) -> Analysis:
    """The user's own columns if they pass the check; or else a score; or else a repair.

    Bins and blocks that the user chose are never replaced.
    """
    plan, table, check = analysis.plan, analysis.table, analysis.dependence
    partition = analysis.original.partition
    replaceable = (
        plan.repair and partition.chosen and len(partition.coordinates) == len(table.columns)
    )
    if check is None or analysis.scored_rows is not None or not replaceable:
        return analysis
    coarse = partition.is_cut and partition.size < plan.k  # such bins can run classes together
    if plan.may_score(table) and (coarse or not check.ok):
        return with_score(analysis)
    return analysis if check.ok else _repaired(analysis, check)


def attach_label_model(analysis: Analysis) -> Analysis:
    """Gives the selected mixture its label model, and finds the mode of the two together.

    Until now a plain mixture has served, since that is the law of one row under any label model.
    """
    mixture, plan = analysis.model, analysis.plan
    default = CutShares() if CutShares.suits(mixture) else DirichletShares()
    label_model = plan.label_model or default
    if plan.prior.hierarchical and mixture.binned.sample_names:
        label_model = HierarchicalShares(label_model, np.ones((1, plan.k)), analysis.many_and_small)
    rng = analysis.streams.draws if analysis.repaired is None else None
    model, starts = label_model.attached(mixture, analysis.starts, plan.prior, rng)
    return replace(analysis, model=model, starts=starts)


def _repaired(analysis: Analysis, check: Check) -> Analysis:
    """With the model that is proposed for dependent columns, at its mode on all rows."""
    table, plan, original = analysis.table, analysis.plan, analysis.original
    (ordered, rows), streams = analysis.canonical, analysis.streams
    pooled, check = original.cells.pool(analysis.model.start[rows]), _in_order_of(check, ordered)
    # A random effect has no covariates or design, and its chain is slow on many small samples.
    allow_effect = not table.has_design and not analysis.many_and_small
    with progress("Allowing for dependent columns", analysis.options.progressbar) as advance:
        repaired = repair_model(
            table,
            ordered.partition,
            pooled,
            check,
            plan.prior,
            allow_effect,
            streams.checks,
            advance,
        )
    partition, effect = repaired.partition, repaired.effect
    if partition.coordinates == original.partition.coordinates and effect is None:
        partition = original.partition
    binned = replace(plan.binned(table, partition), design_effect=original.design_effect)
    prior = plan.prior if effect is None else plan.prior.flat
    model, starts = search(binned, prior, streams.draws, repaired.state)
    if effect is not None:
        start = np.vstack([repaired.state[[0] * binned.layout.n_samples], repaired.state[1:]])
        starts = [effect.mode(binned, model.concentrations, start)[0]]
        model = replace(model, start=starts[0], emission_model=effect)
    if analysis.model.constraint is not None:
        model = replace(model, constraint=constraint_of(partition, model.start, plan.tests))
    return replace(analysis, model=model, starts=starts, repaired=repaired)


def _in_order_of(check: Check, binned: Binned) -> Check:
    """The same check, with its columns in the order that these rows have them."""
    names = [view.name for view in views_of(binned.partition)]
    place = {name: c for c, name in enumerate(check.columns)}
    order = [place[name] for name in names]
    return replace(check, columns=tuple(names), strength=check.strength[np.ix_(order, order)])
