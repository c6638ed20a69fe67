"""`mle`: the maximum likelihood estimate, by EM from many starts."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from histmix_bayes.api.partitions import resolve_bins
from histmix_bayes.binning.binned import Binned, require_k
from histmix_bayes.binning.partition import Partition
from histmix_bayes.efficiency.estimators import Settings, maximum_likelihood
from histmix_bayes.efficiency.fisher import influence
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.em import climb
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.reading.frames import read_table


@dataclass(frozen=True, eq=False, repr=False)
class MaximumLikelihood:
    """The maximum likelihood estimate, with populations by falling weight.

    Attributes
    ----------
    loglik : float
        Of the binned rows, with no bin widths and no multinomial constant.
    n_starts, n_best : int
        How many starts EM had, and how many of them reached the best optimum.
    partition : Partition
        The bins.
    """

    loglik: float
    n_starts: int
    n_best: int
    partition: Partition
    populations: tuple[Hashable, ...]
    cells: Cells
    state: Floats

    @property
    def theta(self) -> Floats:
        """The (k,) weights."""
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
        return self.cells.layout.n_parameters(len(self.theta))

    @property
    def bic(self) -> float:
        """Comparable only between fits on one partition."""
        return -2 * self.loglik + self.n_parameters * float(np.log(self.cells.n))

    def __repr__(self) -> str:
        index = pd.Index(self.populations, name="population")
        table = pd.DataFrame({"theta": self.theta, "se": np.sqrt(np.diag(self.cov))}, index)
        return (
            f"Maximum likelihood on {self.partition.description}: log-likelihood "
            f"{self.loglik:.4f}, {self.n_parameters} parameters, reached from {self.n_best} of "
            f"{self.n_starts} starts\n{table.round(4).to_string()}"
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
    n_starts: int = 40,
    random_seed: Any = 0,
) -> MaximumLikelihood:
    """Maximise the likelihood of the binned rows. On categories this is latent class analysis.

    Parameters
    ----------
    data, k, bins, columns, counts, missing, labels, labels_in_shares, tied, blocks, random_seed
        As in `fit`.
    n_starts : int
        EM starts: the spectral estimate, k-means, random ones, and splits of the best so far.

    Returns
    -------
    MaximumLikelihood
    """
    require_k(k)
    settings, rng = Settings(n_starts=n_starts), np.random.default_rng(random_seed)
    table = read_table(data, columns=columns, counts=counts, labels=labels, missing=missing)
    partition, _ = resolve_bins(table, k, bins, settings.prior, rng, tied=tied, blocks=blocks)
    binned = Binned.of(table, partition, k, labels_in_shares)
    state, n_best = maximum_likelihood(binned.cells, k, settings, rng)
    loglik = climb(binned.cells, state, max_cycles=0).objective
    order = np.argsort(-state[0], kind="stable")
    binned = binned.reordered(order)
    return MaximumLikelihood(
        loglik, n_starts, n_best or 1, partition, binned.populations, binned.cells, state[:, order]
    )
