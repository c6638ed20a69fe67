"""`compare`: the shares of the same populations in several samples, and their differences."""

from typing import Any, cast

from histmix_bayes.api.comparison import Comparison
from histmix_bayes.api.request import Request, finished


def compare(
    samples: Any,
    k: int | None = None,
    bins: Any = "auto",
    *,
    by: Any = None,
    columns: Any = None,
    counts: Any = None,
    missing: Any = None,
    labels: Any = None,
    labelled: Any = None,
    labels_in_shares: bool | None = None,
    classifier: Any = None,
    covariates: Any = None,
    survey_weights: Any = None,
    clusters: Any = None,
    strata: Any = None,
    tied: Any = None,
    blocks: Any = None,
    scheme: str | None = None,
    repair: bool = True,
    weight_prior: Any = None,
    bin_prior: Any = None,
    draws: int | None = None,
    tune: int | None = None,
    chains: int | None = None,
    cores: int | None = None,
    random_seed: Any = None,
    progressbar: bool = True,
) -> Comparison:
    """Estimate the shares of the same k populations in several independent samples.

    The samples share the populations' histograms, on bins cut from all rows together, and each
    has separate shares. It checks that the populations are the same in all samples, and that the
    columns are independent within each.

    Parameters
    ----------
    samples : data frame, or mapping from name to data frame or array_like
        One table with `by`, or a table for each of two or more samples. Columns are matched by
        name, and categories by value.
    k : int, optional
        The number of populations in all samples together. A sample may lack some. By default,
        that of the labelled classes.
    by : column name or array_like, optional
        Each row's sample.
    counts, labels : column name, array_like, or mapping from sample to array_like, optional
        As in `fit`. Labelled rows inform the histograms of every sample.
    labelled, classifier
        As in `fit`. One reference serves all samples, and each is checked against it.
    labels_in_shares : bool, optional
        Whether labelled rows count in their sample's shares. By default they do not.
    repair : bool
        As in `fit`. The range also spans shifts between the samples.
    weight_prior : float, k floats, or a mapping from sample to those, optional
        By default the samples draw their shares from one distribution, which is learned. With a
        prior as in `fit`, such as 1 for a flat one, or with `clusters`, they are independent.
    bins, columns, missing, tied, blocks, scheme, bin_prior
        As in `fit`.
    covariates, survey_weights, clusters, strata
        As in `fit`. Each sample has an intercept.
    draws, tune, chains, cores, random_seed, progressbar
        As in `fit`.

    Returns
    -------
    Comparison

    Warns
    -----
    FitWarning
        If a population differs between samples, columns are dependent and were not repaired,
        the data do not determine the shares, or the chains have not converged.

    Examples
    --------
    >>> data = hb.simulation.paper_simulation(3).sample(500, random_seed=0)
    >>> data["site"] = ["north", "south"] * 250
    >>> hb.compare(data, k=2, bins=4, by="site").shares().shape
    (2, 2)
    """
    request = Request.of(locals(), data=samples, has_samples=True)
    return cast(Comparison, finished(request.run_both_readings()))
