"""The model on a classifier's score, which labelled rows allow in place of independence."""

from dataclasses import replace

import numpy as np

from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.cutting import cut
from histmix_bayes.binning.user_priors import with_user_priors
from histmix_bayes.fisher.identification import is_identified
from histmix_bayes.goodness_of_fit.constants import NARROW_FAILURE
from histmix_bayes.goodness_of_fit.independence import check_fit
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.em import run_em
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.model.mixture import histogram_mixture
from histmix_bayes.pipeline.analysis import Analysis
from histmix_bayes.pipeline.plan import SHOWN_BINS
from histmix_bayes.reference.constants import FEWEST_LABELS
from histmix_bayes.reference.crossfit import can_score, scored


def with_score(analysis: Analysis) -> Analysis:
    """With the model whose one coordinate is a cross-fitted score, started at the labels' mode."""
    table, plan = analysis.table, analysis.plan
    if table.counts is not None:  # rows will be split, and those without a count are lost
        table = replace(table, origin=np.arange(table.n_rows))
    in_shares, rng = bool(plan.labels_in_shares), analysis.streams.score
    rows, binned, prior = scored(table, plan.k, plan.prior, in_shares, plan.classifier, rng)
    if binned.survey is not None:
        survey = replace(binned.survey, weights=rows.row_counts.astype(float))
        binned = replace(binned, survey=survey)
    binned = with_user_priors(binned, replace(plan.prior, bins=None))
    if binned.user_prior is not None:
        prior = np.where(binned.user_prior > 0, binned.user_prior, prior)
    start = _mode_from_labels(binned.cells, prior, 200)
    model = histogram_mixture(binned, prior, start)
    return replace(analysis, model=model, starts=[start], scored_rows=rows)


def with_score_if_needed(analysis: Analysis) -> Analysis | None:
    """`with_score`, if one is asked for, or the columns are unidentified or clearly dependent."""
    table, plan = analysis.table, analysis.plan
    k, asked = plan.k, plan.classifier is not None
    if asked and not can_score(table):
        raise ValueError(
            f"A `classifier` needs `labels` of two or more classes, with {FEWEST_LABELS} or more "
            "rows in each."
        )
    if asked and (plan.scheme or plan.tied or plan.blocks or plan.prior.columns):
        raise ValueError(
            "A `classifier` takes the place of `scheme`, `tied`, `blocks` and column priors."
        )
    left_open = plan.automatic and not plan.scheme and len(table.label_names) == k
    if not asked and not (left_open and plan.may_score(table) and not plan.has_few_values(table)):
        return None
    bins = cut(table, SHOWN_BINS if plan.automatic else plan.bins, plan.tied, plan.blocks)
    original = Binned.of(table, bins, k, bool(plan.labels_in_shares))
    if asked or not is_identified(bins.layout, k):
        return with_score(replace(analysis, original=original))
    if plan.repair and not plan.blocks:  # which spares a search for bins that would not be used
        cells = original.pooled.cells
        start = _mode_from_labels(cells, plan.prior.concentrations(cells, k), 20)
        check = check_fit(original.pooled, start, analysis.streams.checks)
        if check.excess > NARROW_FAILURE:
            return with_score(replace(analysis, original=original, dependence=check))
    return None


def _mode_from_labels(cells: Cells, concentrations: Floats, cycles: int) -> Floats:
    """The mode that EM reaches from the histograms of the labelled rows."""
    start = cells.layout.normalise(concentrations + cells.known_counts(concentrations.shape[1]))
    return run_em(cells, start, concentrations, 1e-3, cycles).state
