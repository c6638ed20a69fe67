"""How well each column tells one population from the rest: sensitivity, specificity and ROC."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline

from histmix_bayes.binning.partition import Intervals, Levels
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.reading.columns import abridged
from histmix_bayes.results.draws import Kind
from histmix_bayes.results.record import Record
from histmix_bayes.tables.estimates import Estimates, headed, summarise
from histmix_bayes.tables.histograms import by_column


@dataclass(frozen=True, eq=False, repr=False)
class Roc:
    """The ROC curve of one ordered or continuous test.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each `cutoff`, on the test's own scale, with the `rule` for a positive result.
        `sensitivity`, `specificity` and Youden's index `youden` each have a `_lower` and `_upper`.
    auc : pandas.Series
        The area under the curve, as in `accuracy`.
    """

    column: Hashable
    table: pd.DataFrame
    auc: pd.Series

    def __repr__(self) -> str:
        return f"{self._title}\n{self.table.to_string(float_format='{:.3g}'.format)}"

    def plot(self, ax: Any = None) -> Any:
        """Draws the curve with its band and cut-offs, and returns the matplotlib axes."""
        from histmix_bayes.plots.diagnostic import plot_roc

        return plot_roc(self.table, self._title, ax)

    @property
    def _title(self) -> str:
        mean, _, lower, upper = self.auc
        return f"{self.column}: AUC {mean:.3f} ({lower:.3f}, {upper:.3f})"


class Rates(NamedTuple):
    """Draws of one test, whose bins run from its negative end to its positive end."""

    column: Intervals | Levels
    order: np.ndarray  # the bins, in that order
    graded: bool  # or else its one cut-off is the last
    shares: Floats  # (m,) of the population
    below: Floats  # (m, cut-offs, 2): the population's and the others' chance of a negative result
    linear: Floats  # the same with no prior's pull, and so perhaps beyond 0 or 1


def accuracy_table(
    fit: Record, population: Hashable, sample: Hashable, prob: float, kind: Kind | None
) -> pd.DataFrame:
    """See `Fit.accuracy`."""
    centres, drawn = (
        {
            (name, measure): values
            for name, rates in rates_of(fit, population, own, sample).items()
            for measure, values in _measures(rates).items()
        }
        for own in _kinds(fit, kind)
    )
    index = pd.MultiIndex.from_tuples(drawn, names=["column", "measure"])
    means = np.array([values.mean() for values in centres.values()])
    return summarise(means, np.column_stack([*drawn.values()]), prob, kind or fit.kind, index)


def roc_curve(
    fit: Record, name: Hashable, population: Hashable, prob: float, kind: Kind | None
) -> Roc:
    """See `Fit.roc`."""
    centres, drawn = (rates_of(fit, population, own) for own in _kinds(fit, kind))
    if name not in drawn:
        raise ValueError(f"There is no test {name!r}. They are {abridged(list(drawn))}.")
    if not (rates := drawn[name]).graded:
        raise ValueError(f"{name!r} is not a graded test, so it has no curve: see `accuracy()`.")

    def measures(below: Floats) -> dict[str, Floats]:
        missed, cleared = below.transpose(2, 0, 1)
        return {"sensitivity": 1 - missed, "specificity": cleared, "youden": cleared - missed}

    table = Estimates(_cutoffs(rates))
    for (measure, draws), centre in zip(
        measures(rates.below).items(), measures(centres[name].below).values(), strict=True
    ):
        own = summarise(centre.mean(axis=0), draws, prob, "")
        table[[measure, f"{measure}_lower", f"{measure}_upper"]] = own[["mean", "lower", "upper"]]
    area = summarise(_area(centres[name]).mean(keepdims=True), _area(rates), prob, kind or fit.kind)
    return Roc(name, headed(table, prob, kind or fit.kind), area.iloc[0].rename("auc"))


def rates_of(
    fit: Record, population: Hashable, kind: Kind, sample: Hashable = None
) -> dict[Hashable, Rates]:
    setup = fit.setup
    if population not in setup.populations:
        raise ValueError(
            f"Say which of the populations {abridged(setup.populations)} the tests are for, with "
            "`population=`; or fit with `prevalence`."
        )
    states, is_own = (
        fit.original_states(kind),
        np.array([p == population for p in setup.populations]),
    )
    theta = setup.with_overall(states[:, : len(setup.sizes)])
    others = (theta[:, -1] + 1e-12) * ~is_own
    mix = np.stack(
        [np.broadcast_to(is_own, others.shape), others / others.sum(1, keepdims=True)], 2
    )
    centre = fit.original_states("corrected").mean(axis=0, keepdims=True)
    target = centre if fit.unbiased is None or kind == "posterior" else fit.unbiased[None]

    found = {}
    for (column, draws), (_, mean), (_, unbiased) in zip(
        *(by_column(fit, each) for each in (states, centre, target)), strict=True
    ):
        contrast = mean[0] @ (is_own - ~is_own / (len(is_own) - 1))
        order, n_negative = _ordered(column, setup.tests.get(column.name), contrast)
        own, pull = (
            (a[:, order] @ mix).cumsum(1)[:, : n_negative or -1] for a in (draws, unbiased - mean)
        )
        # The prior of two bins is worth keeping: it guards against a rate of exactly 0 or 1.
        # Nor may the shift push an interval past 0 or 1, which would cut it short.
        least, most = np.quantile(own, [0.025, 0.975], axis=0)
        below = (own + (pull * (1 - 2 / column.n_bins)).clip(-least, 1 - most)).clip(0, 1)
        shares = theta[:, setup.position(sample), is_own.argmax()]
        found[column.name] = Rates(column, order, not n_negative, shares, below, own + pull)
    return found


def _kinds(fit: Record, kind: Kind | None) -> tuple[Kind, Kind]:
    """That of the estimate, and that of the interval."""
    fit.of_kind(kind)
    return "posterior" if kind == "posterior" else "corrected", kind or fit.kind


def _ordered(column: Intervals | Levels, positive: Any, contrast: Floats) -> tuple[np.ndarray, int]:
    """The bins from negative to positive, and how many are negative; 0 if the test is graded."""
    bins = np.arange(column.n_bins)
    if isinstance(positive, tuple):
        is_positive = np.array([level in positive for level in column.levels])
        return np.argsort(is_positive, kind="stable"), int((~is_positive).sum())
    falls = positive == "low" or (positive is None and contrast.cumsum().sum() > 0)
    return bins[::-1] if falls else bins, int(column.n_bins == 2 and not _is_cut(column))


def _is_cut(column: Intervals | Levels) -> bool:
    return isinstance(column, Intervals) and not column.discrete


def _measures(rates: Rates) -> dict[str, Floats]:
    if rates.graded:
        return {"auc": _area(rates)}
    (missed, cleared), ill, well = rates.below[:, -1].T, rates.shares, 1 - rates.shares
    caught, rightly_cleared = ill * (1 - missed) + 1e-300, well * cleared + 1e-300
    return {
        "sensitivity": 1 - missed,
        "specificity": cleared,
        "ppv": caught / (caught + well * (1 - cleared)),
        "npv": rightly_cleared / (rightly_cleared + ill * missed),
    }


def _area(rates: Rates) -> Floats:
    """Ties in a level count a half. Within a bin of a measurement, the densities have slopes."""
    column, ends = rates.column, np.ones((len(rates.below), 1, 2))
    below = np.hstack([0 * ends, rates.linear, ends])
    ill, well = np.diff(below, axis=1).transpose(2, 0, 1)
    area = (ill * (below[:, :-1, 1] + well / 2)).sum(axis=1)
    if isinstance(column, Intervals) and not column.discrete and column.n_bins > 2:
        widths = np.maximum((ill + well).mean(axis=0), 1e-3)
        places = np.append(0, widths.cumsum())
        slopes = CubicSpline(places, below, axis=1, bc_type="natural")(places[1:] - widths / 2, 2)
        gains = (well * slopes[..., 0] - ill * slopes[..., 1]) * widths**2 / 12
        most = np.abs(ill * well) / 2 * (np.diff(column.edges) > 0)[rates.order]
        area += gains.clip(-most, most).sum(axis=1)
    return area.clip(0, 1)


def _cutoffs(rates: Rates) -> dict[str, Any]:
    column, rises = rates.column, rates.order[0] == 0
    if isinstance(column, Intervals) and not column.discrete:
        values, sign = column.edges[1:-1][:: 1 if rises else -1].tolist(), "≥" if rises else "<"
    else:
        values, sign = [column.levels[m] for m in rates.order[1:]], "≥" if rises else "≤"
    rules = [
        f"{sign} {value:.4g}" if isinstance(value, float) else f"{sign} {value}" for value in values
    ]
    return {"cutoff": values, "rule": rules}
