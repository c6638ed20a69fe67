"""Theorem 1 and Lemma 1: the posterior turns Gaussian, with the efficient variance."""

import itertools
import warnings

import matplotlib.pyplot as plt
import numpy as np

import histmix_bayes as hb
from histmix_bayes.simulation import paper_simulation

FAMILIES, SIMULATIONS = ("quantile", "regular"), (1, 2, 3)
SIZES, BINS = tuple(10**power for power in range(2, 9)), (2, 4, 8, 16, 32)
FIXED_BINS, FIXED_SIZE, FINEST = 8, 10**7, 128
SETTINGS = sorted(
    {
        *itertools.product(FAMILIES, SIMULATIONS, SIZES, [FIXED_BINS]),
        *itertools.product(FAMILIES, SIMULATIONS, [FIXED_SIZE], BINS),
    }
)


def edges_of(truth, family, n_bins):
    if family == "regular":
        return np.linspace(0, 1, n_bins + 1)
    return truth.edges(n_bins)["x0"].clip(0, 1)


def cell_counts(truth, n, edges, rng):
    """A sample of n rows, as the middle of every cell and its count."""
    cells = np.indices((len(edges) - 1,) * 3).reshape(3, -1).T
    chances = truth.weights @ truth.bin_probabilities(edges)[:, np.arange(3), cells].prod(axis=2)
    return (edges[cells] + edges[cells + 1]) / 2, rng.multinomial(n, chances)


def replicate(family, simulation, n, n_bins, rng):
    """The distance to the Gaussian, its noise floor, and n times the posterior variance."""
    truth = paper_simulation(simulation)
    edges = edges_of(truth, family, n_bins)
    cells, counts = cell_counts(truth, n, edges, rng)
    options = {"tied": True, "bin_prior": 1.0, "repair": False, "progressbar": False}
    with warnings.catch_warnings(action="ignore", category=hb.FitWarning):  # n = 100 is too few
        fit = hb.fit(cells, 2, edges, counts=counts, random_seed=rng, **options)
    gaussian = fit.bvm()
    return gaussian.tv_distance, gaussian.tv_noise_floor, n * fit.draws("posterior")[:, 0].var()


def bound(family, simulation, n_bins):
    """1/J̃, exactly."""
    truth = paper_simulation(simulation)
    return 1 / truth.efficient_information(edges_of(truth, family, n_bins), tied=True).item()


def figure(results):
    fig, axes = plt.subplots(2, 2, figsize=(10, 7), sharey="col", layout="constrained")
    limits = {s: bound("regular", s, FINEST) for s in SIMULATIONS}
    for family, (left, right) in zip(FAMILIES, axes, strict=True):
        _draw_distances(left, family, results)
        _draw_variances(right, family, results, limits)
    for ax in axes[0]:
        ax.legend(fontsize=8)
    return fig


def _draw_distances(ax, family, results):
    runs = np.array([[results[family, s, n, FIXED_BINS] for n in SIZES] for s in SIMULATIONS])
    for s, own in zip(SIMULATIONS, runs, strict=True):
        _draw_means(ax, SIZES, own[..., 0], fmt="o-", label=f"simulation {s}")
    ax.plot(SIZES, runs[..., 1].mean(axis=(0, 2)), "k:", label="noise floor")
    ax.set(xscale="log", yscale="log", xlabel="n", ylabel="total variation distance")
    ax.set_title(f"Posterior to Gaussian, {FIXED_BINS} {family} bins")
    ax.set_yticks([0.02, 0.05, 0.1, 0.2], [0.02, 0.05, 0.1, 0.2])
    ax.minorticks_off()


def _draw_variances(ax, family, results, limits):
    for s in SIMULATIONS:
        runs, color = [results[family, s, FIXED_SIZE, m][:, 2] for m in BINS], f"C{s - 1}"
        _draw_means(ax, BINS, runs, fmt="o", color=color)
        ax.plot(BINS, [bound(family, s, m) for m in BINS], color=color)
        ax.axhline(limits[s], color=color, ls=":", lw=1)
    ax.plot([], "ko", ms=4, label="n × posterior variance")
    ax.plot([], "k-", label=r"$1/\tilde J$ on M bins")
    ax.plot([], "k:", label=rf"the bound: $1/\tilde J$ on {FINEST} bins")
    ax.set(xscale="log", yscale="log", xlabel="M", ylabel="n × variance", ylim=(0.15, 3))
    ax.set_title(f"M {family} bins, n = {FIXED_SIZE:,}")
    ax.set_xticks(BINS, BINS)
    ax.set_yticks([0.2, 0.5, 1, 2], [0.2, 0.5, 1, 2])
    ax.minorticks_off()


def _draw_means(ax, x, runs, **style):
    error = np.std(runs, axis=1, ddof=1) / np.sqrt(np.shape(runs)[1])
    ax.errorbar(x, np.mean(runs, axis=1), error, ms=4, capsize=2, **style)
