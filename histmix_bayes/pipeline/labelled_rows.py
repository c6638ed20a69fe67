"""Decides whether the labelled rows are part of the sample whose shares are estimated."""

from dataclasses import replace

from histmix_bayes.binning.binned import NOTHING_UNLABELLED
from histmix_bayes.pipeline.analysis import Analysis
from histmix_bayes.reference.crossfit import can_score
from histmix_bayes.reference.verification import leaves_some_unverified, verified_by


def place_labelled_rows(analysis: Analysis) -> Analysis:
    """The stage that settles `labels_in_shares`, unless the user has.

    Labelled rows are part of the sample if a rule on their values shows why they were labelled.
    """
    table, plan, rng = analysis.as_read, analysis.plan, analysis.streams.labels
    if plan.labels_in_shares not in (None, True, False):
        raise ValueError(f"labels_in_shares must be True or False, not {plan.labels_in_shares!r}.")
    if table.label_names and table.class_sizes.sum() == table.row_counts[~table.blank].sum():
        raise ValueError(NOTHING_UNLABELLED)
    is_open = plan.labels_in_shares is None and not table.sample_names and not table.has_design
    rule = verified_by(table, rng) if is_open and plan.independent and can_score(table) else ()
    plan = plan._replace(labels_in_shares=bool(plan.labels_in_shares or rule))
    if (
        plan.labels_in_shares
        and plan.independent
        and table.class_sizes.any()
        and len(table.columns) > 1
    ):
        plan = plan._replace(unverified=leaves_some_unverified(table, rng))
    return replace(analysis, plan=plan, verified_by=rule)
