"""How well each column tells one population from the rest: sensitivity, specificity and ROC."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline

from histmix_bayes.binning.partition import Intervals, Levels
from histmix_bayes.kernels.layout import TINY, Floats, Ints
from histmix_bayes.reading.columns import abridged
from histmix_bayes.results.draws import Kind
from histmix_bayes.results.record import Record
from histmix_bayes.tables.estimates import Estimates, headed, interval, kind_of_estimate, summarise
from histmix_bayes.tables.histograms import by_column, is_continuous


def accuracy(
    fit: Record,
    prob: float = 0.95,
    kind: Kind | None = None,
    *,
    population: Hashable = None,
    sample: Hashable = None,
) -> pd.DataFrame:
    """Tabulate how well each column, as a test, tells one population from the rest.

    Parameters
    ----------
    prob, kind : optional
        As in `summary`.
    population : hashable, optional
        The population that the tests are for. After `prevalence` it is the positive one.
    sample : hashable, optional
        The sample whose prevalence the predictive values are for. By default, all rows'.

    Returns
    -------
    pandas.DataFrame
        Indexed by (column, measure). A yes/no test has a `sensitivity`, a `specificity`, a `ppv`
        and an `npv`. An ordered or continuous one has an `auc`.

    Notes
    -----
    With prevalence θ, sensitivity Se and specificity Sp, each draw gives
    PPV = θ Se / (θ Se + (1 − θ)(1 − Sp)) and NPV = (1 − θ) Sp / ((1 − θ) Sp + θ (1 − Se)).
    """

    def measures(kind: Kind) -> dict[tuple[Hashable, str], Floats]:
        return {
            (name, measure): values
            for name, rates in rates_of(fit, population, kind, sample).items()
            for measure, values in _measures(rates).items()
        }

    kind = fit.resolve_kind(kind)
    means = np.array([values.mean() for values in measures(kind_of_estimate(kind)).values()])
    drawn = measures(kind)
    index = pd.MultiIndex.from_tuples(drawn, names=["column", "measure"])
    return summarise(means, np.column_stack([*drawn.values()]), prob, kind, index)


@dataclass(frozen=True, eq=False, repr=False)
class Roc:
    """The ROC curve of one ordered or continuous test.

    Attributes
    ----------
    column : hashable
        The test's name.
    table : pandas.DataFrame
        A row for each `cutoff`, on the test's scale, with the `rule` for a positive result.
        `sensitivity`, `specificity` and Youden's index `youden` each have a `_lower` and `_upper`.
    auc : pandas.Series
        The area under the curve, as in `accuracy`.

    Examples
    --------
    >>> data = hb.simulation.paper_simulation(3).sample(500, random_seed=0)
    >>> hb.fit(data, k=2, bins=4).roc("x0", population=0).table.shape
    (3, 11)
    """

    column: Hashable
    table: pd.DataFrame
    auc: pd.Series

    def __repr__(self) -> str:
        return f"{self._title}\n{self.table.to_string(float_format='{:.3g}'.format)}"

    def plot(self, ax: Any = None) -> Any:
        """Draw the curve with its band and cut-offs.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional

        Returns
        -------
        matplotlib.axes.Axes
        """
        from histmix_bayes.plots.diagnostic import plot_roc

        return plot_roc(self.table, self._title, ax)

    @property
    def _title(self) -> str:
        mean, _, lower, upper = self.auc
        return f"{self.column}: AUC {mean:.3f} ({lower:.3f}, {upper:.3f})"


def roc(
    fit: Record,
    column: Hashable,
    prob: float = 0.95,
    kind: Kind | None = None,
    *,
    population: Hashable = None,
) -> Roc:
    """Give the ROC curve of an ordered or continuous column, with a cut-off at each bin edge.

    Parameters
    ----------
    column : hashable
        The test's name.
    prob, kind, population : optional
        As in `accuracy`.

    Returns
    -------
    Roc
    """
    kind = fit.resolve_kind(kind)
    tests = rates_of(fit, population, kind)
    if column not in tests:
        raise ValueError(f"There is no test {column!r}. They are {abridged(list(tests))}.")
    if not (drawn := tests[column]).graded:
        raise ValueError(f"{column!r} is not a graded test, so it has no curve: see `accuracy()`.")
    centre = rates_of(fit, population, kind_of_estimate(kind))[column]

    table = Estimates(_cutoffs(drawn))
    for measure in ("sensitivity", "specificity", "youden"):
        table[measure] = getattr(centre, measure).mean(axis=0)
        lower, upper = interval(getattr(drawn, measure), prob)
        table[f"{measure}_lower"], table[f"{measure}_upper"] = lower, upper
    area = summarise(_area(centre).mean(keepdims=True), _area(drawn), prob, kind)
    return Roc(column, headed(table, prob, kind), area.iloc[0].rename("auc"))


class Rates(NamedTuple):
    """m draws of one test's rates of negative results, at each of its cut-offs."""

    column: Intervals | Levels
    order: Ints  # the bins, from the negative end to the positive end
    graded: bool  # if not, it is a yes/no test, and only its last cut-off counts
    prevalence: Floats  # (m,)
    negative: Floats  # (m, cut-offs, 2): in the population that it tests for, and in the rest
    unbiased: Floats  # the same without any of the prior's bias, so perhaps beyond 0 or 1

    @property
    def sensitivity(self) -> Floats:
        """(m, cut-offs): the rate of positive results in the population."""
        return 1 - self.negative[..., 0]

    @property
    def specificity(self) -> Floats:
        """(m, cut-offs): the rate of negative results in the rest."""
        return self.negative[..., 1]

    @property
    def youden(self) -> Floats:
        """(m, cut-offs): Youden's index, sensitivity + specificity − 1."""
        return self.negative[..., 1] - self.negative[..., 0]


def rates_of(
    fit: Record, population: Hashable, kind: Kind, sample: Hashable = None
) -> dict[Hashable, Rates]:
    """Each column's draws as a test for `population`, against the mixture of all the others."""
    setup = fit.setup
    if population is None and setup.tests:
        population = setup.populations[0]
    if population not in setup.populations:
        raise ValueError(
            f"Say which of the populations {abridged(setup.populations)} the tests are for, with "
            "`population=`; or fit with `prevalence`."
        )
    is_target = np.array([name == population for name in setup.populations])
    states = fit.original_states(kind)
    theta = setup.with_overall(states[:, : len(setup.sizes)])
    prevalence = theta[:, setup.position(sample), is_target.argmax()]
    rest = (theta[:, -1] + 1e-12) * ~is_target
    rest /= rest.sum(axis=1, keepdims=True)
    groups = np.stack([np.broadcast_to(is_target, rest.shape), rest], axis=2)  # (m, k, 2)
    centre = fit.original_states("corrected").mean(axis=0, keepdims=True)
    debiased = centre if fit.unbiased is None or kind == "posterior" else fit.unbiased[None]

    found = {}
    for (column, draws), (_, mean), (_, unbiased) in zip(
        *(by_column(fit, each) for each in (states, centre, debiased)), strict=True
    ):
        contrast = mean[0] @ (is_target - ~is_target / (len(is_target) - 1))
        order, n_negative = _ordered(column, setup.tests.get(column.name), contrast)
        rates, shift = (
            (bins[:, order] @ groups).cumsum(axis=1)[:, : n_negative or -1]
            for bins in (draws, unbiased - mean)
        )
        # The prior of two bins is worth keeping: it guards against a rate of exactly 0 or 1.
        # Nor may the shift push an interval past 0 or 1, which would cut it short.
        lower, upper = interval(rates)
        negative = (rates + (shift * (1 - 2 / column.n_bins)).clip(-lower, 1 - upper)).clip(0, 1)
        found[column.name] = Rates(
            column, order, not n_negative, prevalence, negative, rates + shift
        )
    return found


def _ordered(column: Intervals | Levels, positive: Any, contrast: Floats) -> tuple[Ints, int]:
    """The bins from negative to positive, and how many are negative; 0 if the test is graded."""
    bins = np.arange(column.n_bins)
    if isinstance(positive, tuple):
        is_positive = np.array([level in positive for level in column.levels])
        return np.argsort(is_positive, kind="stable"), int((~is_positive).sum())
    falls = positive == "low" or (positive is None and contrast.cumsum().sum() > 0)
    return bins[::-1] if falls else bins, int(column.n_bins == 2 and not is_continuous(column))


def _measures(rates: Rates) -> dict[str, Floats]:
    if rates.graded:
        return {"auc": _area(rates)}
    sensitivity, specificity = rates.sensitivity[:, -1], rates.specificity[:, -1]
    true_positive = rates.prevalence * sensitivity + TINY
    true_negative = (1 - rates.prevalence) * specificity + TINY
    return {
        "sensitivity": sensitivity,
        "specificity": specificity,
        "ppv": true_positive / (true_positive + (1 - rates.prevalence) * (1 - specificity)),
        "npv": true_negative / (true_negative + rates.prevalence * (1 - sensitivity)),
    }


def _area(rates: Rates) -> Floats:
    """(m,): the area under the ROC curve, by the trapezoid rule, so that ties count a half.

    Within a bin of a measurement the curve is not straight. There a cubic spline through both
    distribution functions gives the densities' slopes, and from those the area above the chord.
    """
    column, ends = rates.column, np.ones((len(rates.negative), 1, 2))
    cumulative = np.hstack([0 * ends, rates.unbiased, ends])
    target, rest = np.diff(cumulative, axis=1).transpose(2, 0, 1)
    area = (target * (cumulative[:, :-1, 1] + rest / 2)).sum(axis=1)
    if is_continuous(column) and column.n_bins > 2:
        widths = np.maximum((target + rest).mean(axis=0), 1e-3)  # knots must be distinct
        knots = np.append(0, widths.cumsum())
        spline = CubicSpline(knots, cumulative, axis=1, bc_type="natural")
        slopes = spline(knots[1:] - widths / 2, 2)
        gains = (rest * slopes[..., 0] - target * slopes[..., 1]) * widths**2 / 12
        most = np.abs(target * rest) / 2 * (np.diff(column.edges) > 0)[rates.order]
        area += gains.clip(-most, most).sum(axis=1)
    return area.clip(0, 1)


def _cutoffs(rates: Rates) -> dict[str, Any]:
    column, rises = rates.column, rates.order[0] == 0
    if is_continuous(column):
        values, sign = column.edges[1:-1][:: 1 if rises else -1].tolist(), "≥" if rises else "<"
    else:
        values, sign = [column.levels[m] for m in rates.order[1:]], "≥" if rises else "≤"
    rules = [
        f"{sign} {value:.4g}" if isinstance(value, float) else f"{sign} {value}" for value in values
    ]
    return {"cutoff": values, "rule": rules}
