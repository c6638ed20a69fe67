"""What several samples say together: the overall shares, their spread, and which are high."""

from numbers import Real

import numpy as np
import pandas as pd

from histmix_bayes.kernels.layout import TINY, Floats
from histmix_bayes.results.draws import Kind
from histmix_bayes.results.record import Record
from histmix_bayes.tables.estimates import kind_of_estimate, of_prevalence, summarise


def overall(fit: Record, prob: float = 0.95, kind: Kind | None = None) -> pd.DataFrame:
    """Tabulate the shares among all rows: the samples' shares, weighted by their sizes.

    The interval is for these very samples. `between` is about the population of samples.

    Parameters
    ----------
    prob, kind : optional
        As in `summary`.

    Returns
    -------
    pandas.DataFrame
        `mean`, `sd`, `lower` and `upper` for each population.
    """
    setup, kind = fit.setup, fit.resolve_kind(kind)
    estimate, draws = setup.overall(fit.kinds[kind].estimate), setup.overall(fit.kinds[kind].shares)
    return of_prevalence(summarise(estimate, draws, prob, kind, setup.population_index), setup)


def between(fit: Record, prob: float = 0.95, kind: Kind | None = None) -> pd.DataFrame:
    """Tabulate the distribution that the samples' shares were drawn from.

    Parameters
    ----------
    prob, kind : optional
        As in `summary`.

    Returns
    -------
    pandas.DataFrame
        Indexed by (population, measure). The `average` is the mean share over all samples like
        these, whatever their size. The `spread` is their standard deviation. The interval of a
        `new sample` predicts the share in one more.

    Notes
    -----
    Under Dirichlet(α) the average is μ = α / Σα, and the spread is √(μ (1 − μ) / (1 + Σα)). Where
    the reported shares are not the exact posterior's weights, because of the correction, the range
    or covariates, each measure moves as the mean or standard deviation over the samples does.
    """
    posterior, kind = fit.idata["posterior"].to_dataset(), fit.resolve_kind(kind)
    if "alpha" not in posterior:
        raise ValueError(
            "This fit did not learn a distribution of the samples' shares. Fit it without "
            "`weight_prior` or `clusters`."
        )
    k = len(fit.setup.populations)
    alpha = posterior["alpha"].values.reshape(-1, k)
    weights = posterior[fit.setup.label_model.weights].values.reshape(len(alpha), -1, k)
    precision = alpha.sum(axis=1, keepdims=True)
    centre = alpha / precision
    spread = np.sqrt(centre * (1 - centre) / (1 + precision))
    sizes = np.random.default_rng(0).standard_gamma(alpha) + TINY
    deviates = (sizes / sizes.sum(axis=1, keepdims=True) - centre) / (spread + TINY)

    def measures(kind: Kind) -> Floats:
        shares = fit.kinds[kind].shares
        average = centre + _moves(weights.mean(axis=1), shares.mean(axis=1))
        sd = spread + _moves(weights.std(axis=1), shares.std(axis=1))
        return np.dstack([average, sd, average + sd.clip(0) * deviates]).clip(0, 1)

    names = [fit.setup.population_index, ["average", "spread", "new sample"]]
    index = pd.MultiIndex.from_product(names, names=["population", "measure"])
    estimate = measures(kind_of_estimate(kind)).mean(axis=0)
    estimate[:, 2] = estimate[:, 0]  # which it is, but for Monte Carlo error
    return of_prevalence(summarise(estimate, measures(kind), prob, kind, index), fit.setup)


def exceeds(fit: Record, share: float, kind: Kind | None = None) -> pd.DataFrame:
    """Give each sample's probability that a population's share in it is above `share`.

    Parameters
    ----------
    share : float
        Such as a design prevalence of 0.05.
    kind : str, optional
        As in `summary`. Under "sensitivity" it is the fraction of the range's draws.

    Returns
    -------
    pandas.DataFrame, shape (samples, k)
    """
    if not isinstance(share, Real) or not 0 <= float(share) <= 1:
        raise ValueError(f"share must be a number from 0 to 1, such as 0.05, not {share!r}.")
    setup, kind = fit.setup, fit.resolve_kind(kind)
    samples = pd.Index(setup.samples, name="sample", tupleize_cols=False)
    chances = (fit.kinds[kind].shares > share).mean(axis=0)
    table = pd.DataFrame(chances, samples, setup.population_index)
    table.attrs["kind"] = kind
    return table


def _moves(exact: Floats, other: Floats) -> Floats:
    """(m, k): how far each of the m `exact` draws is from the `other` draw of the same rank."""
    levels = np.linspace(0, 1, len(exact))
    return (
        np.take_along_axis(np.quantile(other, levels, axis=0), exact.argsort(0).argsort(0), 0)
        - exact
    )
