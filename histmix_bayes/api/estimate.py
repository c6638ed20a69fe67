"""`mle` and `estimate`: the paper's point estimators."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from histmix_bayes.binning.partition import Partition
from histmix_bayes.estimators import Settings, find_estimator
from histmix_bayes.fisher.influence import influence
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.em import run_em
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.limits import read_k
from histmix_bayes.permutation import permute
from histmix_bayes.pipeline.plan import Plan
from histmix_bayes.pipeline.run import order_of
from histmix_bayes.reading.frames import read_table
from histmix_bayes.reading.table import Table
from histmix_bayes.seeds import stream


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """A point estimate, with populations by falling share.

    Attributes
    ----------
    estimator : str
        Its name.
    loglik : float
        Of the binned rows at this estimate, with no bin widths and no multinomial constant.
    n_starts, n_best : int or None
        For "mle" and "map": how many starts EM had, and how many reached the best optimum.
    partition : Partition
        The bins.

    Examples
    --------
    >>> data = hb.simulation.paper_simulation(3).sample(500, random_seed=0)
    >>> found = hb.mle(data, k=2, bins=4)
    >>> found.theta.shape, found.omega.shape, found.n_parameters
    ((2,), (2, 3, 4), 19)
    """

    estimator: str
    loglik: float
    n_starts: int | None
    n_best: int | None
    partition: Partition
    populations: tuple[Hashable, ...]
    cells: Cells
    state: Floats

    @property
    def theta(self) -> Floats:
        """The (k,) shares."""
        return self.state[0]

    @property
    def omega(self) -> Floats:
        """The (k, columns, bins) histograms, padded with zeros."""
        return self.cells.layout.omega(self.state)

    @cached_property
    def cov(self) -> Floats:
        """J̃⁻¹ / n, (k, k). Intervals made from it miss too often in small samples: use `fit`."""
        return influence(self.cells, self.state, np.random.default_rng(0)).cov

    @property
    def n_parameters(self) -> int:
        """The number of free parameters."""
        return self.cells.layout.n_parameters(len(self.theta))

    @property
    def bic(self) -> float:
        """−2 loglik + n_parameters × log n. It compares only fits on the same bins."""
        return -2 * self.loglik + self.n_parameters * float(np.log(self.cells.n))

    def __repr__(self) -> str:
        index = pd.Index(self.populations, name="population")
        table = pd.DataFrame({"theta": self.theta, "se": np.sqrt(np.diag(self.cov))}, index)
        starts = f", reached from {self.n_best} of {self.n_starts} starts" if self.n_best else ""
        return (
            f"Estimate by {self.estimator} on {self.partition.description}: log-likelihood "
            f"{self.loglik:.4f}, {self.n_parameters} parameters{starts}\n"
            f"{table.to_string(float_format='{:.4g}'.format)}"
        )


def mle(
    data: Any,
    k: int,
    bins: Any = 8,
    *,
    columns: Any = None,
    counts: Any = None,
    missing: Any = None,
    labels: Any = None,
    labels_in_shares: bool = False,
    tied: Any = None,
    blocks: Any = None,
    n_starts: int = 100,
    random_seed: Any = 0,
) -> Estimate:
    """Maximise the likelihood of the binned rows. On categories this is latent class analysis.

    Parameters
    ----------
    data, k, bins, columns, counts, missing, labels, labels_in_shares, tied, blocks, random_seed
        As in `fit`.
    n_starts : int
        EM starts: the spectral estimate, k-means, random ones, and splits of the best so far.

    Returns
    -------
    Estimate

    Notes
    -----
    The log-likelihood is Σᵢ log Σⱼ θⱼ ∏ ω[j, c, m(i, c)], where row i's column c is in bin m(i, c).

    Examples
    --------
    >>> data = hb.simulation.paper_simulation(3).sample(500, random_seed=0)
    >>> hb.mle(data, k=2, bins=4).theta.shape
    (2,)
    """
    settings = Settings(n_starts=n_starts)
    plan = Plan(read_k(k), bins, settings.prior, tied, blocks, None, labels_in_shares)
    table = read_table(data, columns=columns, counts=counts, labels=labels, missing=missing)
    return _estimate(table, plan, "mle", settings, stream(random_seed))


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
    weight_prior: Any = 1.0,
    bin_prior: Any = None,
    n_starts: int = 100,
    draws: int = 4000,
    random_seed: Any = 0,
) -> Estimate:
    """Estimate the shares and histograms by one of the paper's estimators. For intervals: `fit`.

    Parameters
    ----------
    data, k, bins, columns, counts, missing, tied, blocks, weight_prior, bin_prior, random_seed
        As in `fit`.
    estimator : str or callable
        "mle": EM from many starts. "posterior_mean": the mean of the exact, relabelled posterior.
        "map": its mode, which needs concentrations of at least 1; the default bin prior is raised
        by 1. "spectral": the method of moments on three groups of columns. "spectral_em": EM from
        the spectral estimate. "one_step": one scoring step for the shares from it.
        A function takes `(codes, counts, levels, k, rng)`: the (cells, columns) bin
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

    Examples
    --------
    >>> data = hb.simulation.paper_simulation(3).sample(500, random_seed=0)
    >>> hb.estimate(data, k=2, bins=4, estimator="map").estimator
    'map'
    """
    settings = Settings(Prior.given(weight_prior, bin_prior), n_starts, draws)
    plan = Plan(read_k(k), bins, settings.prior, tied, blocks)
    table = read_table(data, columns=columns, counts=counts, missing=missing)
    return _estimate(table, plan, estimator, settings, stream(random_seed))


def _estimate(
    table: Table, plan: Plan, estimator: Any, settings: Settings, rng: np.random.Generator
) -> Estimate:
    run, (binned, _) = find_estimator(estimator), plan.cut(table, rng)
    state, n_best = run(binned.cells, plan.k, settings, rng)
    order = order_of(state[0], binned.user_prior)
    state = state[:, order]
    if binned.labels is not None:
        binned = permute(binned, order)
    return Estimate(
        getattr(estimator, "__name__", str(estimator)),
        run_em(binned.cells, state, max_cycles=0).objective,
        None if n_best is None else settings.n_starts,
        n_best,
        binned.partition,
        binned.populations,
        binned.cells,
        state,
    )
