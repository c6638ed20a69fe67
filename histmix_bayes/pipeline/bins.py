"""Cuts the columns into bins."""

from dataclasses import replace

from histmix_bayes.pipeline.analysis import Analysis
from histmix_bayes.pipeline.score import with_score_if_needed


def bin_columns(analysis: Analysis) -> Analysis:
    """The stage that chooses the bins: the user's, a score's, or else by cross-validation."""
    table, plan, options = analysis.table, analysis.plan, analysis.options
    if scored := with_score_if_needed(analysis):
        return scored
    original, selection = plan.cut(table, analysis.streams.bins, options.progressbar)
    options.require_room(original.layout, plan.k)
    return replace(analysis, original=original, selection=selection)
