"""The observed `bins` of a hidden Markov model as a PyMC variable, with the paths summed out."""

from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from histmix_bayes.binning.binned import Binned
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.markov import MarkovLikelihood


def observe_sequences(binned: Binned, initial: Any, transitions: Any, omega: Any) -> None:
    """Adds `bins` (row, column) to the model in context. All rows together are one observation.

    `initial` is (k,), `transitions` (matrices, k, k), and `omega` (k, columns, bins). The
    log-probability is the forward recursion's, and includes any known labels. A random draw has a
    new path for each sequence, and the missing values of the data.
    """
    k, n_rows, n_matrices = binned.k, binned.n_rows, transitions.type.shape[0]

    def logp(value: Any, initial: Any, transitions: Any, omega: Any, observed: Any) -> Any:
        from histmix_bayes.model.forward_logp import ForwardLogp  # loads PyTensor's compiler

        tree = binned.unmerged_tree
        rows = np.zeros(len(tree.parents), np.int64)  # a node without a row has emissions of 1
        rows[tree.node_of] = 1 + np.arange(n_rows)
        nodes = np.array([tree.parents, k * np.minimum(tree.steps, n_matrices), rows], np.int64)
        ends = np.bincount(tree.leaves, binned.tree.counts, len(rows))
        # A missing value, −1, takes the last entry, which is 1.
        padded = pt.concatenate([omega, pt.ones_like(omega[..., :1])], axis=-1)
        logs = pt.log(padded[:, np.arange(binned.codes.shape[1]), value]).sum(axis=-1).T
        peaks = logs.max(axis=1)
        emissions = pt.exp(logs - peaks[:, None])
        by_row = peaks
        if binned.labels is not None and binned.labels_in_shares:
            emissions *= np.vstack([np.eye(k), np.ones(k)])[binned.labels]
        elif binned.labels is not None:
            of_labels = logs[pt.arange(n_rows), pt.constant(binned.labels)]
            by_row = peaks + pt.where(binned.labels < 0, 0, of_labels)
        emissions = pt.concatenate([np.ones((1, k)), emissions])
        root = pt.concatenate([initial[None], np.zeros((k - 1, k))])
        matrices = pt.concatenate([root, transitions.reshape((-1, k))])
        return ForwardLogp(k)(emissions, matrices, nodes, ends)[0] + by_row @ binned.row_counts

    def random(
        initial: Floats, transitions: Floats, omega: Floats, observed: Ints, rng: Any, size: Any
    ) -> Ints:
        blank = replace(binned, codes=np.full_like(binned.codes, -1), labels=None)
        chain = MarkovLikelihood(blank.unmerged_tree, k, n_matrices)
        bins = np.ones((binned.layout.n_rows - 1, k))
        state = np.vstack([initial, transitions.reshape(-1, k), bins])
        labels = chain.draw_labels(state, rng)[chain.tree.node_of].argmax(axis=1)
        below = omega.cumsum(axis=-1)[labels]
        codes = (rng.random(observed.shape)[..., None] * below[..., -1:] >= below).sum(axis=-1)
        return np.where(observed, codes, -1)

    pm.modelcontext(None).add_coord("row", length=n_rows)
    pm.CustomDist(
        "bins",
        *(initial, transitions, omega, binned.codes >= 0),
        logp=logp,
        random=random,
        signature="(k),(w,k,k),(k,d,m),(n,d)->(n,d)",
        dtype="int32",
        observed=binned.codes,
        dims=("row", "column"),
    )
