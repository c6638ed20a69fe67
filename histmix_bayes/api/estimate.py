"""`estimate`: any of the paper's point estimators."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from histmix_bayes.api.partitions import resolve_bins
from histmix_bayes.binning.binned import Binned, require_k
from histmix_bayes.binning.partition import Partition
from histmix_bayes.efficiency.estimators import Settings, find_estimator
from histmix_bayes.kernels.em import climb
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.reading.frames import read_table


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """A point estimate, with populations by falling weight.

    Attributes
    ----------
    estimator : str
        Its name.
    theta : (k,) ndarray
        The weights.
    omega : (k, columns, bins) ndarray
        The histograms, padded with zeros.
    loglik : float
        Of the binned rows at this estimate, as in `mle`.
    n_starts, n_best : int or None
        For "mle" and "map": how many starts EM had, and how many reached the best optimum.
    partition : Partition
        The bins.
    """

    estimator: str
    theta: Floats
    omega: Floats
    loglik: float
    n_starts: int | None
    n_best: int | None
    partition: Partition

    def __repr__(self) -> str:
        starts = f", reached from {self.n_best} of {self.n_starts} starts" if self.n_best else ""
        return (
            f"Estimate by {self.estimator} on {self.partition.description}: "
            f"theta {self.theta.round(4).tolist()}, log-likelihood {self.loglik:.4f}{starts}"
        )


def estimate(
    data: Any,
    k: int,
    bins: Any = 8,
    *,
    estimator: Any = "mle",
    columns: Any = None,
    counts: Any = None,
    missing: Any = None,
    tied: Any = None,
    blocks: Any = None,
    weight_prior: float = 1.0,
    bin_prior: float | None = None,
    n_starts: int = 40,
    draws: int = 4000,
    random_seed: Any = 0,
) -> Estimate:
    """Estimate the weights and histograms by one of the paper's estimators. For intervals: `fit`.

    Parameters
    ----------
    data, k, bins, columns, counts, missing, tied, blocks, weight_prior, bin_prior, random_seed
        As in `fit`.
    estimator : str or callable
        "mle": EM from many starts. "posterior_mean": the mean of the exact, relabelled posterior.
        "map": its mode, which needs concentrations of at least 1; the default bin prior is raised
        by 1. "spectral": the method of moments on three groups of columns. "spectral_em": EM from
        the spectral estimate. "one_step": one scoring step for the weights from it.
        A function of your own takes `(codes, counts, levels, k, rng)`: the (cells, columns) bin
        numbers, -1 where missing; the (cells,) counts; and each column's number of bins. It
        returns `(theta, omega)`, or raises `SpectralError` where it has no estimate.
    n_starts : int
        EM starts, for "mle", "map" and the start of "posterior_mean".
    draws : int
        For "posterior_mean".

    Returns
    -------
    Estimate

    Raises
    ------
    SpectralError
        If the estimator needs the spectral estimate and that does not exist.
    """
    require_k(k)
    run, rng = find_estimator(estimator), np.random.default_rng(random_seed)
    settings = Settings(Prior(weight_prior, bin_prior), n_starts, draws)
    table = read_table(data, columns=columns, counts=counts, missing=missing)
    partition, _ = resolve_bins(table, k, bins, settings.prior, rng, tied=tied, blocks=blocks)
    cells = Binned.of(table, partition, k).cells
    state, n_best = run(cells, k, settings, rng)
    state = state[:, np.argsort(-state[0], kind="stable")]
    return Estimate(
        getattr(estimator, "__name__", str(estimator)),
        state[0],
        cells.layout.omega(state),
        climb(cells, state, max_cycles=0).objective,
        None if n_best is None else n_starts,
        n_best,
        partition,
    )
