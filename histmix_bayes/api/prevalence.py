"""`prevalence`: `fit` or `compare` for diagnostic tests, with the populations named."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from histmix_bayes.api.request import Request, finished
from histmix_bayes.api.result import Fit
from histmix_bayes.binning.user_priors import concentrations, misread_pair
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.reading.columns import abridged
from histmix_bayes.reading.results import Positive, positive_bins, read_tests
from histmix_bayes.reading.table import Table

# Fewer labelled rows could all have one status by chance.
_FEWEST_TO_DOUBT = 10


def prevalence(
    data: Any,
    *,
    by: Any = None,
    sensitivity: Mapping[Hashable, Any] | None = None,
    specificity: Mapping[Hashable, Any] | None = None,
    weight_prior: Any = None,
    positive: Any = None,
    columns: Any = None,
    counts: Any = None,
    missing: Any = None,
    labels: Any = None,
    labelled: Any = None,
    labels_in_shares: bool | None = None,
    bins: Any = "auto",
    covariates: Any = None,
    survey_weights: Any = None,
    clusters: Any = None,
    strata: Any = None,
    tied: Any = None,
    blocks: Any = None,
    repair: bool = True,
    draws: int | None = None,
    tune: int | None = None,
    chains: int | None = None,
    cores: int | None = None,
    random_seed: Any = None,
    progressbar: bool = True,
) -> Fit:
    """Estimate a prevalence, and each test's accuracy, with no gold standard.

    This is `fit`, or with several samples `compare`, for the populations "positive" and
    "negative". It needs three tests; or two, in samples whose prevalences differ; or priors or
    verified rows in their place.

    Parameters
    ----------
    data : data frame or array_like, or a mapping from sample to either
        A column for each test: yes/no, ordered or continuous.
    by : column name or array_like, optional
        Each row's sample, such as its herd.
    sensitivity, specificity : mapping from yes/no test to prior, optional
        A prior is a pair of Beta parameters, or a frozen SciPy or PreliZ beta. A number fixes the
        value. With any of these, the other yes/no accuracies have uniform priors. A pair that looks
        like probabilities, such as a mode and a limit, is refused with the Beta that they imply;
        see `beta_prior`. A test in a block of two may have priors, as in Dendukuri and Joseph
        (2001): given the accuracies, each covariance is uniform over its possible values.
    weight_prior : prior, or mapping from sample to prior, optional
        The prevalence's. A lone number is a concentration, as in `fit`; in a mapping it fixes that
        sample's prevalence. By default it is uniform, or for several samples learned.
    positive : value, or mapping from column to value or list, optional
        What is positive, where that is not as plain as 1, "yes", "+" or "pos". For an ordered or
        continuous test it is "high" or "low", and by default the end that goes with other tests.
    labels, labelled : optional
        As in `fit`: the true status of verified rows, coded as a test is.
    labels_in_shares : bool, optional
        As in `fit`. By default the prevalence is among all rows of `data`, verified or not.
    columns, counts, missing, bins, tied, blocks, repair
        As in `fit`.
    covariates, survey_weights, clusters, strata
        As in `fit`.
    draws, tune, chains, cores, random_seed, progressbar
        As in `fit`.

    Returns
    -------
    Fit or Comparison
        See its `summary`, `accuracy`, `covariances`, `roc` and `plot_priors`.

    Examples
    --------
    >>> tests = hb.simulation.paper_simulation(1).sample(500, random_seed=0) > 0.5
    >>> hb.prevalence(tests).accuracy().loc["x0"].index.tolist()
    ['sensitivity', 'specificity', 'ppv', 'npv']
    """
    in_shares = labelled is None if labels_in_shares is None else labels_in_shares
    request = Request.of(locals(), k=2, labels_in_shares=in_shares)
    given = {"sensitivity": sensitivity or {}, "specificity": specificity or {}}
    for measure, priors in given.items():
        if not isinstance(priors, Mapping):
            raise ValueError(f"`{measure}` must map tests to priors, as in {{'elisa': (9, 1)}}.")
    for belief in weight_prior.values() if isinstance(weight_prior, Mapping) else [weight_prior]:
        if _is_pair(belief):
            a, b = concentrations(belief, 2, "weight_prior", "population")
            if a != b and max(a, b) < 1:
                raise ValueError(misread_pair("The prior of the prevalence", a, b))
    informed = {name for priors in given.values() for name in priors}
    table, tests = read_tests(request.read(informed), positive, labels)
    prior = Prior.given(weight_prior, _bin_priors(table, tests, given))
    if informed:
        flat = {name: (1, 1) for name in _yes_no(tests)}
        prior = replace(prior, otherwise=_bin_priors(table, tests, dict.fromkeys(given, flat)))
    if in_shares and labels_in_shares is None:
        _require_both_statuses(table)
    return finished(request.run(table, prior=prior, tests=tests))


def _bin_priors(
    table: Table, tests: Mapping[Hashable, Positive], given: Mapping[str, Mapping[Hashable, Any]]
) -> dict[Hashable, Any]:
    """A Beta prior of a sum of bins is a Dirichlet one that shares out its parameters."""
    yes_no = _yes_no(tests)
    priors: dict[Hashable, Any] = {}
    for j, (measure, user_prior) in enumerate(given.items()):
        if others := [name for name in user_prior if name not in yes_no]:
            raise ValueError(
                f"`{measure}` names {abridged(others)}, but the yes/no tests are "
                f"{abridged(list(yes_no)) or 'none'}. A graded test has no one {measure}."
            )
        for name, belief in user_prior.items():
            subject = f"The prior of the {measure} of {name!r}"
            a, b = concentrations(belief, 2, subject, "Beta parameter")
            # An accuracy whose first parameter is below 1 would be likeliest near 0.
            if _is_pair(belief) and a != b and (a < 1 or b < a == 1):
                raise ValueError(misread_pair(subject, a, b))
            right = positive_bins(table[name], yes_no[name]) == (j == 0)
            row = np.where(right, a / right.sum(), b / (~right).sum())
            priors.setdefault(name, [None, None])[j] = row
    return priors


def _yes_no(tests: Mapping[Hashable, Positive]) -> dict[Hashable, tuple[Any, ...]]:
    """The yes/no tests, with the values that are positive."""
    return {name: values for name, values in tests.items() if isinstance(values, tuple)}


def _is_pair(belief: Any) -> bool:
    return isinstance(belief, tuple | list | np.ndarray)


def _require_both_statuses(table: Table) -> None:
    """Rows that are labelled because they are known cases would pass for a verified sample."""
    sizes = table.class_sizes
    if np.count_nonzero(sizes) == 1 and sizes.sum() >= _FEWEST_TO_DOUBT:
        raise ValueError(
            f"All {sizes.sum():.0f} labelled rows are {table.label_names[sizes.argmax()]}. If they "
            "were verified at random or for their test results, pass `labels_in_shares=True`. If "
            "they are labelled because their status was known, pass False, which gives the "
            "prevalence among the other rows."
        )
