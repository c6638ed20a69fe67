"""`check_reference`: the identifiability indicator ID(M₀) of the paper's section 4.2."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtri

from histmix_bayes.binning.partition import Partition
from histmix_bayes.cross_validation.candidates import cut_candidates
from histmix_bayes.cross_validation.constants import EM_RUNS, GAIN_LEVEL
from histmix_bayes.estimators import ESTIMATORS, Settings, maximum_likelihood
from histmix_bayes.fisher.identification import is_identified
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.compiler import announcing_compilation
from histmix_bayes.kernels.em import run_em
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.spectral import SpectralError
from histmix_bayes.kernels.starts import random_start
from histmix_bayes.limits import read_k
from histmix_bayes.progress import progress
from histmix_bayes.reading.frames import read_table

_OTHERS = ("spectral", "spectral_em", "map", "posterior_mean")


@dataclass(frozen=True, eq=False, repr=False)
class ReferenceCheck:
    """Which coarse partitions tell k populations apart.

    Attributes
    ----------
    best : Partition or None
        The unflagged candidate on which the estimators agree best: pass it to `select_bins` as
        `reference`. None if all are flagged.
    table : pandas.DataFrame
        A row for each candidate: `bins`; `indicator`, the paper's ID(M₀); `spread`, the
        estimators' standard deviation; their `smallest` share; `gain`, twice the log-likelihood
        that the k-th population adds; `flagged`; and `why`.
    estimates : pandas.DataFrame
        The shares, largest first, for each candidate and estimator; NaN where there are none.
    advice : str

    Examples
    --------
    >>> data = hb.simulation.paper_simulation(3).sample(500, random_seed=0)
    >>> hb.check_reference(data, 2, [2, 4], progressbar=False).table["bins"].tolist()
    [2, 4]
    """

    best: Partition | None
    table: pd.DataFrame
    estimates: pd.DataFrame
    advice: str

    def __repr__(self) -> str:
        return f"{self.advice}\n{self.table.round(3).to_string()}"


def check_reference(
    data: Any,
    k: int,
    candidates: Any = None,
    *,
    columns: Any = None,
    counts: Any = None,
    missing: Any = None,
    tied: Any = None,
    blocks: Any = None,
    weight_prior: Any = 1.0,
    bin_prior: Any = None,
    random_seed: Any = 0,
    progressbar: bool = True,
) -> ReferenceCheck:
    """Check whether coarse partitions identify the shares, and advise on the reference.

    Each candidate is fitted 14 ways: EM from ten random starts, the spectral estimate, EM from
    it, the MAP and the posterior mean. ID(M₀) is one over the estimates' variance, summed over
    the k − 1 smallest shares. It is 0 if an estimate does not exist or has a share of at most
    1/√n. Estimators can also agree on a fit to noise, so a candidate is flagged if ID(M₀) is 0
    or if k − 1 populations fit its cells as well as k.

    Parameters
    ----------
    data, k, columns, counts, missing, tied, blocks
        As in `fit`.
    weight_prior, bin_prior, random_seed, progressbar
        As in `fit`.
    candidates : list, optional
        As in `select_bins`. By default k, k + 2 and 2k + 2 quantile bins.

    Returns
    -------
    ReferenceCheck

    Examples
    --------
    >>> data = hb.simulation.paper_simulation(3).sample(500, random_seed=0)
    >>> advice = hb.check_reference(data, 2, [2, 4], progressbar=False).advice
    """
    k = read_k(k)
    settings = Settings(Prior.given(weight_prior, bin_prior), n_starts=EM_RUNS, draws=1000)
    rng = np.random.default_rng(random_seed)
    table = read_table(data, columns=columns, counts=counts, missing=missing)
    candidates = [k, k + 2, 2 * k + 2] if candidates is None else candidates
    partitions = cut_candidates(table, candidates, tied, blocks)

    rows, estimates = {}, {}
    with (
        announcing_compilation(progressbar),
        progress("Checking the reference", progressbar) as advance,
    ):
        for partition in partitions:
            cells = Cells.count(partition.layout, partition.encode(table), table.counts)
            name = partition.description
            estimates[name], gain = _fit_every_way(cells, k, settings, rng)
            rows[name] = _judge(cells, estimates[name].to_numpy(), gain)
            advance(1 / len(partitions))
    frame = pd.DataFrame.from_dict(rows, orient="index").rename_axis("candidate")

    if frame["flagged"].all():
        best = None
        advice = (
            f"No candidate clearly tells {k} populations apart. Try more bins or other edges; if "
            "those fail too, k is too large for these rows, or a population is too rare."
        )
    else:
        best = partitions[frame["indicator"].mask(frame["flagged"]).argmax()]
        advice = f"Use {best.description} as the reference: the estimators agree best there."
    stacked = pd.concat(estimates, names=["candidate", "estimator"])
    return ReferenceCheck(best, frame, stacked, advice)


def indicator(shares: Floats, n: float) -> float:
    """ID(M₀) of (estimators, k) shares from n rows. For k = 2 it is the paper's formula.

    It is 1 / Σⱼ Var(θ̃ⱼ) over the k − 1 smallest shares, and 0 unless every share is above 1/√n.
    """
    if not (shares > n**-0.5).all():
        return 0.0
    return float(1 / max(_variance(shares), np.finfo(float).tiny))


def _variance(shares: Floats) -> float:
    return float(np.sort(shares)[:, :-1].var(axis=0).sum())


def _fit_every_way(
    cells: Cells, k: int, settings: Settings, rng: np.random.Generator
) -> tuple[pd.DataFrame, float]:
    """Each estimator's shares, and twice the log-likelihood that the k-th population adds."""
    names = [*(f"em {run + 1}" for run in range(EM_RUNS)), *_OTHERS]
    shares = np.full((len(names), k), np.nan)
    if not is_identified(cells.layout, k):
        return pd.DataFrame(shares, names), np.nan
    modes = [run_em(cells, random_start(cells, k, rng), 0.0, 1e-6, 500) for _ in range(EM_RUNS)]
    shares[:EM_RUNS] = [mode.state[0] for mode in modes]
    for row, name in enumerate(_OTHERS, EM_RUNS):
        with suppress(SpectralError):
            shares[row] = ESTIMATORS[name](cells, k, settings, rng).state[0]
    fewer = run_em(cells, maximum_likelihood(cells, k - 1, settings, rng).state, max_cycles=0)
    gain = 2 * (max(mode.objective for mode in modes) - fewer.objective)
    return pd.DataFrame(np.sort(shares)[:, ::-1], names), gain


def _judge(cells: Cells, shares: Floats, gain: float) -> dict[str, Any]:
    """A candidate's row of `ReferenceCheck.table`."""
    layout, k = cells.layout, shares.shape[1]
    found = shares[~np.isnan(shares[:, 0])]
    by_chance = chdtri(layout.n_parameters(k) - layout.n_parameters(k - 1), GAIN_LEVEL)
    symptoms = {
        "too few cells": len(found) == 0,
        "no spectral estimate": 0 < len(found) < len(shares),
        "a share of at most 1/√n": (found <= cells.n**-0.5).any(),
        "one population fewer fits as well": gain < by_chance,
    }
    return {
        "bins": max(layout.levels),
        "indicator": indicator(shares, cells.n),
        "spread": np.sqrt(_variance(found)) if len(found) else np.nan,
        "smallest": found.min() if len(found) else np.nan,
        "gain": gain,
        "flagged": any(symptoms.values()),
        "why": "; ".join(symptom for symptom, present in symptoms.items() if present),
    }
