"""`Fit.check`: the checks of a fit's assumptions, as one result."""

from typing import Any

import pandas as pd

from histmix_bayes.checks.direct_effects import CovariateCheck, DirectEffects
from histmix_bayes.checks.sequences import SequenceCheck
from histmix_bayes.checks.shifts import ComparisonCheck, LabelledCheck, Shifts
from histmix_bayes.goodness_of_fit.covariates import DirectEffect
from histmix_bayes.goodness_of_fit.independence import NotChecked
from histmix_bayes.results.record import Record


def check(fit: Record) -> Any:
    """Give the checks of the model's assumptions on the original columns, before any repair.

    Returns
    -------
    Check, LabelledCheck, ComparisonCheck, CovariateCheck or SequenceCheck
        A `Check` says whether the columns are independent within the populations; where that
        could not be tested, its `testable` is False. With labelled rows or several samples the
        result also has `shifts`, and with covariates it also has `direct`. A hidden Markov model
        has a `SequenceCheck`. Each has `ok`.
    """
    if of_sequences := fit.finding(SequenceCheck):
        return of_sequences
    setup, shifts, direct = fit.setup, fit.finding(Shifts), fit.finding(DirectEffects)
    found: Any = fit.dependence or NotChecked.of(setup.categories, setup.scored)
    if shifts is not None and fit.dependence is not None and not setup.samples:
        found = LabelledCheck(**vars(fit.dependence), shifts=shifts)
    elif shifts is not None:
        found = ComparisonCheck(shifts, fit.dependence)
    if setup.covariates is None or setup.scored:
        return found
    effects = pd.DataFrame(direct.effects if direct else [], columns=list(DirectEffect._fields))
    return CovariateCheck(effects, found)
