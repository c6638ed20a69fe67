"""Our fit and hmmlearn's, each with its states in the order of the true ones."""

import logging

import numpy as np
from scipy.optimize import linear_sum_assignment

import histmix_bayes as hb
from benchmarks.markov.tasks import paths, stationary

QUIET = {"progressbar": False, "cores": 1}
STARTS, REFITS = 3, 12  # of hmmlearn, and of its bootstrap


def true_order(probabilities, states):
    agreement = np.eye(probabilities.shape[1])[states].T @ probabilities
    return linear_sum_assignment(agreement, maximize=True)[1]


def ours(task, rng, **options):
    fit = hb.hidden_markov(task.rows, task.k, random_seed=rng, **task.options, **QUIET, **options)
    return fit.reordered(true_order(fit.predict_proba(task.rows).to_numpy(), task.states))


def peer(task, components=1):
    """GaussianHMM with full covariances, or GMMHMM: the best fit, and its order of the states."""
    from hmmlearn import hmm

    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    values, lengths = _standardised(task)
    kind, options = hmm.GaussianHMM, {"covariance_type": "full", "n_iter": 200}
    if components > 1:
        kind, options = hmm.GMMHMM, {"n_mix": components, "n_iter": 200}
    found = []
    options["implementation"] = "scaling" if task.transitions is not None else "log"  # or underflow
    for seed in range(STARTS):
        try:
            model = kind(task.k, random_state=seed, **options)
            found.append((model.fit(values, lengths).score(values, lengths), seed, model))
        except ValueError:  # a covariance has collapsed
            continue
    model = max(each for each in found if np.isfinite(each[0]))[-1]
    return model, true_order(model.predict_proba(values, lengths), task.states)


def peer_interval(task, rng):
    """The stationary share of state 1 in GaussianHMM, ± 1.96 parametric bootstrap errors."""
    model, order = peer(task)
    fitted = model.startprob_, model.transmat_, model.means_, model.covars_
    roots, shares = np.linalg.cholesky(model.covars_), []
    model.init_params = ""
    for states in paths(model.transmat_, REFITS, len(task.rows), rng):
        noise = roots[states] @ rng.normal(size=(len(states), roots.shape[1], 1))
        model.startprob_, model.transmat_, model.means_, model.covars_ = map(np.copy, fitted)
        model.startprob_ = np.full(task.k, 1 / task.k)
        try:
            model.fit(fitted[2][states] + noise[..., 0])
        except ValueError:  # a state was never visited
            continue
        shares.append(stationary(model.transmat_)[order[1]])
    share, error = stationary(fitted[1])[order[1]], 1.96 * np.nanstd(shares, ddof=1)
    return share, max(share - error, 0), min(share + error, 1)


def _standardised(task):
    values = task.rows.drop(columns=[*task.options.values()]).to_numpy(float)
    sequences = task.rows["sequence"] if task.options else np.zeros(len(values))
    ends = np.flatnonzero(np.asarray(sequences)[1:] != np.asarray(sequences)[:-1]) + 1
    return (values - values.mean(axis=0)) / values.std(axis=0), np.diff([0, *ends, len(values)])
