"""`latent_classes`: `fit` or `compare` for classes that are a description of the items."""

from dataclasses import replace
from typing import Any

from histmix_bayes.api.request import Request, finished
from histmix_bayes.api.result import Fit
from histmix_bayes.tables.criteria import criteria_of


def latent_classes(
    data: Any,
    k: int,
    bins: Any = "auto",
    *,
    by: Any = None,
    columns: Any = None,
    counts: Any = None,
    missing: Any = None,
    covariates: Any = None,
    survey_weights: Any = None,
    clusters: Any = None,
    strata: Any = None,
    tied: Any = None,
    blocks: Any = None,
    weight_prior: Any = None,
    bin_prior: Any = None,
    draws: int | None = None,
    tune: int | None = None,
    chains: int | None = None,
    cores: int | None = None,
    random_seed: Any = None,
    progressbar: bool = True,
) -> Fit:
    """Latent class analysis: the shares of the k classes that describe the items best.

    Classes such as attitude types have no true share outside the model. What is estimated is the
    k-class model nearest to the population in Kullback–Leibler divergence, and the intervals cover
    its shares whether or not the items are independent within classes. Nothing is repaired, and
    there is no sensitivity range. If the classes exist outside the model, use `fit`.

    Parameters
    ----------
    data : data frame or array_like, or a mapping from sample to either
        A column for each item: yes/no, categories, rating scales or measurements.
    k : int
        The number of classes. `select_k` compares several.
    by : column name or array_like, optional
        Each row's sample. The samples share the classes' profiles, as in `compare`.
    bins, columns, counts, missing, tied, blocks, weight_prior, bin_prior
        As in `fit`.
    covariates, survey_weights, clusters, strata
        As in `fit`.
    draws, tune, chains, cores, random_seed, progressbar
        As in `fit`.

    Returns
    -------
    Fit or Comparison
        It prints the shares, the criteria of fit and the locally dependent pairs of items. See its
        `plot_profiles`, `profiles`, `criteria` and `effects`.

    Examples
    --------
    >>> items = hb.simulation.paper_simulation(1).sample(500, random_seed=0) > 0.5
    >>> hb.latent_classes(items, k=2).profiles().shape
    (7, 2)
    """
    request = Request.of(locals())
    record = request.run(request.read())
    return finished(replace(record, fit_statistics=criteria_of(record).dropna().to_dict()))
