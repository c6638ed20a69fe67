"""One replication: draw a sample, fit it, and score each kind of interval against the truth."""

import warnings
import zlib

import numpy as np
from scipy import stats
from scipy.optimize import linear_sum_assignment

import histmix_bayes as hb
from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.cutting import cut_many
from histmix_bayes.cross_validation.constants import LADDER
from histmix_bayes.fisher.identification import is_identified
from histmix_bayes.fisher.quick import corrected_draws
from histmix_bayes.kernels.chain import GibbsChain
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.relabel import relabel
from histmix_bayes.kernels.search import find_modes
from histmix_bayes.reading.frames import read_table

FIXED_BIN_REPLICATIONS = 60


def replicate(case, replication):
    rng = np.random.default_rng([zlib.crc32(case.name.encode()), case.n, replication])
    data, labels = case.populations.sample_with_labels(case.n, rng)
    if case.alter:
        case.alter(data, rng)
    weights = np.append(case.populations.weights, np.zeros(case.extra_k))
    k = len(weights)
    with warnings.catch_warnings(action="ignore"):
        fit = hb.fit(data, k, random_seed=rng, progressbar=False, **case.options)
        estimate = hb.mle(data, k, bins=8, n_starts=6, **case.options)
        table = read_table(data)

    def truth(partition, theta, omega):
        return weights[match_to_truth(partition.encode(table), labels, theta, omega)]

    posterior = fit.idata["posterior"].mean(["chain", "draw"])
    true = truth(fit.setup.partition, posterior["theta"].values, posterior["omega"].values)
    summary, narrow = fit.summary(), fit.summary(0.8)
    error = estimate.theta - truth(estimate.partition, estimate.theta, estimate.omega)
    row = {
        "covered": covered(summary, true),
        "covered_80": covered(narrow, true),
        "ellipsoid": fit.ellipsoid().contains(true),
        "squared_error": np.mean((summary["mean"] - true) ** 2),
        "width": np.mean(summary["upper"] - summary["lower"]),
        "posterior": covered(fit.summary(kind="posterior"), true),
        "wald": np.mean(error**2 <= stats.chi2(1).ppf(0.95) * np.diag(estimate.cov)),
        "undetermined": any("not determined" in note for note in fit.notes),
        "unconverged": any("not converged" in note for note in fit.notes),
        "flagged": not fit.check().ok,
    }
    if case.fixed_bins and replication < FIXED_BIN_REPLICATIONS:
        for bins, partition in zip(LADDER, cut_many(table, LADDER), strict=True):
            if is_identified(partition.layout, k):
                draws, state = quick_draws(Binned.of(table, partition, k), rng)
                error = draws.mean(axis=0) - truth(
                    partition, state[0], partition.layout.omega(state)
                )
                row[f"fixed_{bins.n_bins}"] = np.mean(error**2)
    return {name: float(value) for name, value in row.items()}


def covered(summary, truth):
    return np.mean((summary["lower"] <= truth) & (truth <= summary["upper"]))


def match_to_truth(codes, labels, theta, omega):
    """The true population of each fitted one, by the histograms of the rows' real labels."""
    joint = np.zeros_like(omega)
    for c, column in enumerate(codes.T):
        np.add.at(joint[:, c], (labels[column >= 0], column[column >= 0]), 1 / len(labels))
    affinity = np.einsum("jcm,lcm->jl", np.sqrt(theta[:, None, None] * omega), np.sqrt(joint))
    return linear_sum_assignment(affinity, maximize=True)[1]


def quick_draws(binned, rng):
    """Corrected draws and the mean state on fixed bins, from `fit`'s kernels in a shorter run."""
    cells, prior = binned.cells, Prior().concentrations(binned.cells, binned.k)
    start = find_modes(cells, binned.k, rng, prior, 6, 1e-2)[0].state
    states = GibbsChain(cells, prior, start, rng, "gibbs").draw(110, thin=10)[10:]
    relabel(cells.layout, states, start)
    return corrected_draws(cells, states, rng)[:, 0], states.mean(axis=0)
