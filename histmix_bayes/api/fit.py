"""`fit`: from a table to the shares of its populations."""

from typing import Any

from histmix_bayes.api.request import Request, finished
from histmix_bayes.api.result import Fit


def fit(
    data: Any,
    k: int | None = None,
    bins: Any = "auto",
    *,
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
    weight_prior: Any = 1.0,
    bin_prior: Any = None,
    draws: int | None = None,
    tune: int | None = None,
    chains: int | None = None,
    cores: int | None = None,
    random_seed: Any = None,
    progressbar: bool = True,
) -> Fit:
    """Estimate what share of the rows comes from each of k populations.

    Chooses the bins, samples the posterior, relabels and corrects the draws, and checks that the
    columns are independent within each population.

    Parameters
    ----------
    data : data frame or array_like, shape (rows, columns)
        Numeric or categorical columns: at least three, unless every class has labelled rows.
        Missing values are integrated out.
    k : int, optional
        The number of populations. By default that of the labelled classes; more allows for new
        ones.
    bins : "auto", int, sequence, mapping or Partition
        A number of equal-probability bins; edges with both ends; a mapping from column to
        either (8 bins for a column left out); or a selection's `.best`. A categorical column,
        or one with few distinct values, keeps its levels unless edges are given.
    columns : sequence of names, optional
        The columns to use. By default, all that are not useless.
    counts : array_like or column name, optional
        How many individuals each row stands for.
    missing : list, or mapping from column to list, optional
        Codes that mean "missing", such as -9. Without it, a value that looks like such a code is
        refused; `missing=[]` says that all values are real.
    labels : array_like or column name, optional
        The population of the rows where it is known, and missing elsewhere.
    labelled : data frame or array_like, optional
        A reference, whose classes are in `labels`. It is the same as putting it below `data`.
    labels_in_shares : bool, optional
        True if the labelled rows are part of the sample, and were picked at random or because of
        their values: the shares are then among all rows. False if they are from elsewhere, or
        were picked by class. By default False, unless they are among `data`, and its values
        show a rule for who is labelled. Where True would give another answer, a note has both.
    classifier : scikit-learn classifier, optional
        Makes the score that is cut in place of the columns. It gets them standardised, with
        categories as indicators and 0 for a missing value. By default a score is made only where
        the columns cannot be taken as independent.
    covariates : str, or list of names, optional
        A formula for what the shares depend on, such as "age + C(party) + bs(income, df=4)".
    survey_weights, clusters, strata : array_like or column name, optional
        A survey's design, for design-based intervals. The weights' scale does not matter.
        `clusters` alone serves animals in herds, or repeated rows of one person.
    tied : bool or groups of columns, optional
        Columns that share one distribution within a population. True ties all.
    blocks : groups of columns, optional
        Columns that depend on each other within a population. Each group is one coordinate.
    scheme : {"D1", "D2", "D3", "V1", "V2", "V3"}, optional
        With `bins="auto"`, minimise the paper's criterion on these blocks.
    repair : bool
        Whether to try other partitions when columns are found to be dependent, and to widen the
        intervals for departures from the model that the data cannot rule out. Blocks, and bins
        other than a selection's, are never replaced.
    weight_prior : float, or k floats
        The Dirichlet concentration of every share, or of each. Priors that tell the populations
        apart also fix their order.
    bin_prior : float, or mapping from column to (k, bins) array
        The same for the bins. By default a histogram of L bins is Dirichlet(0.75 L p), where p is
        the column's overall bin frequencies; a row of None keeps that. For two populations or two
        bins, a row may be the first one's frozen beta distribution, or its fixed value.
    draws, tune, chains, random_seed, progressbar
        As in `pm.sample`. By default four chains run until the shares have R-hat at most 1.01
        and 1,000 effective draws, and only long work shows progress.
    cores : int, optional
        The most threads: by default one for each CPU, up to four. It never changes the result, or
        starts a process.

    Returns
    -------
    Fit

    Warns
    -----
    FitWarning
        If the chains have not converged, the data do not determine the shares, or columns are
        dependent and the fit was not repaired.

    Examples
    --------
    >>> data = hb.simulation.paper_simulation(3).sample(500, random_seed=0)
    >>> hb.fit(data, k=2, bins=4).summary().columns.tolist()[:4]
    ['mean', 'sd', 'lower', 'upper']
    """
    if labelled is not None and labels_in_shares is None:
        labels_in_shares = False
    return finished(Request.of(locals(), has_samples=False).run_both_readings())
