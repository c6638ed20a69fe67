"""The range of a hidden Markov model whose checks have failed.

Such a model may divide the rows in the wrong place, so it gets the bias analysis of
`misclassification.py`. The other clusterings ignore the order of the rows. The weight of the
disputed rows grows with what a model of more states adds to the likelihood.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from histmix_bayes.binning.binned import Binned
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.markov import MarkovLikelihood
from histmix_bayes.kernels.markov_search import markov_modes
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.relabel import best_order
from histmix_bayes.reading.table import Table
from histmix_bayes.sensitivity.clusterings import COMPARED_ROWS, standard_clusterings, value_means
from histmix_bayes.sensitivity.constants import FINER_STATES
from histmix_bayes.sensitivity.misclassification import Misclassification


class FinerStates(NamedTuple):
    """The hidden Markov model with `FINER_STATES` times as many states."""

    state: Floats  # at its mode
    gain: float  # the part of its log-likelihood, over that of one state, that k states lack


def finer_states(binned: Binned) -> FinerStates:
    """Fitted to the rows, or to some blocks of them, with one transition matrix.

    The gain has no penalty for the added parameters: that would leave a short series, which can
    rule out least, with no range at all.
    """
    rng = np.random.default_rng(0)  # so that it depends on the data alone
    rows, values = replace(binned, labels=None, user_prior=None).screened(), []
    for k in (1, binned.k, FINER_STATES * binned.k):
        likelihood = MarkovLikelihood(rows.tree, k)
        prior = likelihood.prior(Prior().concentrations(rows.cells, k))
        state = markov_modes(likelihood, rows.cells, prior, rng, 4)[0].state
        values.append(likelihood.expect(state)[0])
    by_k, beyond = np.diff(values).clip(0)
    return FinerStates(state, beyond / (by_k + beyond + 1e-12))


def disputed_rows(
    table: Table, binned: Binned, smoothed: Floats, rng: np.random.Generator
) -> tuple[Misclassification, dict[str, Floats]]:
    """The rows that clusterings dispute with (rows, k) `smoothed` probabilities.

    With them come each clustering's (k,) shares, less the model's. The weight is 1 once the finer
    states have doubled the log-likelihood that k states gain over one.
    """
    compared = table.without_design().draw_individuals(COMPARED_ROWS, rng)
    rows, fitted = replace(table.without_design().take(compared), counts=None), smoothed[compared]
    others = standard_clusterings(rows, binned.k, rng)
    others["k-means of the values"] = value_means(rows, binned.k, rng)
    others = {name: other[:, best_order(fitted.T @ other)] for name, other in others.items()}
    weight = min(2 * finer_states(binned).gain, 1.0)
    found = Misclassification.of(rows, fitted, [*others.values()], np.ones(len(others)), weight)
    return found, {name: (other - fitted).mean(axis=0) for name, other in others.items()}
