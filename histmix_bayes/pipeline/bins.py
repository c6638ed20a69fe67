"""Cuts the columns into bins."""

import math
from dataclasses import replace

import numpy as np

from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.cutting import cut
from histmix_bayes.pipeline.analysis import Analysis
from histmix_bayes.pipeline.plan import Plan
from histmix_bayes.pipeline.score import SHOWN_BINS, with_score_if_needed
from histmix_bayes.reading.table import Table


def bin_columns(analysis: Analysis) -> Analysis:
    """By cross-validation unless bins are given. A score brings its own bins and model."""
    table, plan, options = analysis.table, analysis.plan, analysis.options
    if few := _with_few_values(table, plan):
        return replace(analysis, original=few)
    if scored := with_score_if_needed(analysis):
        return scored
    original, selection = plan.cut(table, analysis.streams.bins, options.progressbar)
    options.require_room(original.layout, plan.k)
    return replace(analysis, original=original, selection=selection)


def _with_few_values(table: Table, plan: Plan) -> Binned | None:
    """One or two columns as one coordinate, if their values are too few to need a score."""
    labelled = np.count_nonzero(table.class_sizes) == plan.k
    asked = plan.classifier is not None or plan.scheme or plan.tied or not plan.automatic
    if len(table.columns) > 2 or not labelled or asked or plan.prior.columns or plan.unverified:
        return None
    columns = cut(table, SHOWN_BINS)
    n_values = math.prod(columns.layout.levels)
    if columns.is_cut or not plan.k <= n_values <= max(SHOWN_BINS, 3 * plan.k):
        return None
    if len(table.columns) > 1 and any(np.isnan(column.values).any() for column in table.columns):
        return None  # a block would lose the rows that have one value
    return plan.binned(table, cut(table, SHOWN_BINS, blocks=[table.names]))
