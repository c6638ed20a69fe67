"""The shares: their draws, their summary, and their differences between samples."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.results.draws import Kind, with_student_tails
from histmix_bayes.results.record import Record
from histmix_bayes.tables.estimates import of_prevalence, summarise


def summary(fit: Record, prob: float = 0.95, kind: Kind | None = None) -> pd.DataFrame:
    """Tabulate the shares with equal-tailed intervals. This is the table to publish.

    Parameters
    ----------
    prob : float
        The intervals' level.
    kind : {"corrected", "posterior", "sensitivity"}, optional
        "posterior" is the exact posterior. "corrected" removes the prior's bias, and keeps its
        level in small samples. "sensitivity" has the corrected estimate, in a range that also
        spans the shares under alternative models. The default is "sensitivity" if the fit has
        such a range, and otherwise "corrected". The table's header names the kind that it has.

    Returns
    -------
    pandas.DataFrame
        `mean`, `sd`, `lower` and `upper` for each population, or for each (sample, population).
        `ess` and `r_hat` are those of the exact draws. With a range, `sampling_lower` and
        `sampling_upper` are the corrected interval, which allows for sampling error alone. A
        `prevalence` in several samples shows only its positive rows, but holds the negative too.
    """
    setup, kind = fit.setup, fit.resolve_kind(kind)
    drawn, index = fit.kinds[kind], setup.population_index
    if setup.samples:
        levels = pd.Index(setup.samples, tupleize_cols=False), index
        codes = np.indices(drawn.estimate.shape).reshape(2, -1)
        index = pd.MultiIndex(levels, codes, names=["sample", "population"])
    table = summarise(drawn.estimate, drawn.shares, prob, kind, index)
    if kind == "sensitivity":
        table[["sampling_lower", "sampling_upper"]] = summary(fit, prob, "corrected")[
            ["lower", "upper"]
        ]
    if kind == "corrected" and not fit.is_corrected:  # as where only priors identify the shares
        table.attrs["exact"] = True
    table["ess"], table["r_hat"] = (values.ravel() for values in fit.convergence_by_sample)
    return of_prevalence(table, setup)


def shares(fit: Record, kind: Kind | None = None) -> Floats:
    """Give the estimated shares, which are the `mean` of `summary`.

    Parameters
    ----------
    kind : str, optional
        As in `summary`.

    Returns
    -------
    ndarray, shape (k,) or (samples, k)
    """
    estimate = fit.of_kind(kind).estimate
    return estimate if fit.setup.samples else estimate[0]


def draws(fit: Record, kind: Kind | None = None) -> Floats:
    """Give the draws of the shares whose quantiles are the intervals of `summary`.

    Parameters
    ----------
    kind : str, optional
        As in `summary`.

    Returns
    -------
    ndarray, shape (draws, k) or (draws, samples, k)
    """
    drawn = fit.of_kind(kind).shares
    return drawn if fit.setup.samples else drawn[:, 0]


def difference(
    fit: Record, sample: Hashable, baseline: Hashable, prob: float = 0.95, kind: Kind | None = None
) -> pd.DataFrame:
    """Tabulate the shares in `sample` minus those in `baseline`.

    Parameters
    ----------
    sample, baseline : hashable
        Two samples' names.
    prob, kind : optional
        As in `summary`.

    Returns
    -------
    pandas.DataFrame
        `mean`, `sd`, `lower` and `upper` for each population.
    """
    setup, kind = fit.setup, fit.resolve_kind(kind)
    drawn, pair = fit.kinds[kind], (setup.position(sample), setup.position(baseline))
    contrast = setup.sample_weights(sample) - setup.sample_weights(baseline)
    differences = contrast @ drawn.shares
    if drawn.normal is not None and drawn.freedom is not None and max(pair) < len(setup.samples):
        # A difference has more degrees of freedom than either sample.
        normal = (contrast @ drawn.normal)[:, None]
        differences = with_student_tails(normal, drawn.freedom[pair][None])[:, 0].clip(-1, 1)
    table = summarise(contrast @ drawn.estimate, differences, prob, kind, setup.population_index)
    return of_prevalence(table, setup)


def plot(
    fit: Record,
    baseline: Hashable = None,
    prob: float = 0.95,
    kind: Kind | None = None,
    ax: Any = None,
    *,
    sort: bool | None = None,
) -> Any:
    """Draw each sample's shares with their intervals. A `prevalence` shows only that.

    Parameters
    ----------
    baseline : hashable, optional
        A sample's name, to draw the other samples' differences from it.
    prob, kind : optional
        As in `summary`.
    ax : matplotlib.axes.Axes, optional
    sort : bool, optional
        Whether to draw a forest plot, with the samples sorted by the first population's share. By
        default that is done for more than 12 samples, and fewer keep their order.

    Returns
    -------
    matplotlib.axes.Axes
    """
    from histmix_bayes.plots.comparison import MOST_UNSORTED, plot_forest, plot_samples
    from histmix_bayes.plots.style import intervals_of

    names = [name for name in fit.setup.samples if name != baseline]
    if baseline is None:
        table, label = summary(fit, prob, kind), "share"
    else:
        table = pd.concat([difference(fit, name, baseline, prob, kind) for name in names])
        label = f"share, minus that in {baseline}"
    title = intervals_of(table)
    values = table[["mean", "lower", "upper"]].to_numpy().reshape(len(names), -1, 3)
    populations = fit.setup.populations
    if fit.setup.tests:
        populations, values = populations[:1], values[:, :1]
        label = label.replace("share", "prevalence", 1)
    if len(names) > MOST_UNSORTED if sort is None else sort:
        overall = fit.setup.overall(fit.of_kind(kind).estimate) * (baseline is None)
        return plot_forest(names, populations, values, overall, label, title, ax)
    return plot_samples(names, populations, values, label, title, ax)
