"""`Comparison`: the result of `compare`."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from histmix_bayes.binning.partition import Partition
from histmix_bayes.checks.independence import Check
from histmix_bayes.checks.shifts import Shifts
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.model.histogram_model import HistogramModel
from histmix_bayes.model.sampling import convergence
from histmix_bayes.reading.columns import abridged
from histmix_bayes.repair.result import Repair
from histmix_bayes.results import verdict
from histmix_bayes.results.summary import summarise
from histmix_bayes.selection.result import BinSelection

_NOTHING_IN_COMMON = 0.05
_ROWS_SHOWN = 40


@dataclass(frozen=True, eq=False, repr=False)
class ComparisonCheck:
    """The two assumptions of a comparison, checked on the user's own columns.

    Attributes
    ----------
    shifts : Shifts
        Whether each population is the same in all samples. Its `table` says where it is not.
    dependence : Check
        Whether the columns are independent within the populations.
    """

    shifts: Shifts
    dependence: Check

    @property
    def ok(self) -> bool:
        """True if both checks pass."""
        return self.shifts.ok and self.dependence.ok

    def __repr__(self) -> str:
        return f"{self.shifts!r}\n{self.dependence!r}"


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The shares of the same populations in several samples.

    Populations are numbered by their falling share among all rows.

    Attributes
    ----------
    samples : tuple
        The samples' names.
    partition : Partition
        The bins of `model`, which all samples share.
    model : pm.Model
    idata : xarray.DataTree
        `posterior` holds the exact, relabelled `theta` and `omega`; ArviZ reserves the word
        "sample", so `theta` has the dimensions group and population.
        `corrected` holds `theta_corrected`, whose draws are not a chain.
    selection : BinSelection or None
        How the bins were chosen; None if they were given.
    repair : Repair or None
        The models that were tried on the pooled rows because columns depend on each other.
    """

    samples: tuple[Hashable, ...]
    partition: Partition
    model: HistogramModel
    idata: xr.DataTree
    checks: ComparisonCheck
    sensitivity: tuple[Floats, Floats] | None = None  # the estimate, and the draws
    repair: Repair | None = None
    selection: BinSelection | None = None

    @property
    def kind(self) -> str:
        """The kind of interval given by default: "sensitivity" once a check has failed."""
        return "corrected" if self.sensitivity is None else "sensitivity"

    def draws(self, kind: str | None = None) -> Floats:
        """The (draws, samples, k) shares behind the tables, for contrasts of your own."""
        kind = kind or self.kind
        if kind == "posterior":
            return np.concatenate(self.idata["posterior"].dataset["theta"].values)
        if kind == "sensitivity" and self.sensitivity is not None:
            return self.sensitivity[1]
        if kind in ("corrected", "sensitivity"):
            return self.idata["corrected"].dataset["theta_corrected"].values[0]
        raise ValueError(f"kind must be 'posterior', 'corrected' or 'sensitivity', not {kind!r}.")

    def summary(self, prob: float = 0.95, kind: str | None = None) -> pd.DataFrame:
        """Each sample's shares, with equal-tailed intervals.

        Parameters
        ----------
        prob : float
            The intervals' level.
        kind : {"corrected", "posterior", "sensitivity"}, optional
            As in `Fit.summary`.

        Returns
        -------
        pandas.DataFrame
            Indexed by (sample, population): `mean`, `sd`, `lower`, `upper`.
        """
        draws = self.draws(kind)
        names = pd.Index(self.samples, tupleize_cols=False)
        codes = np.indices(draws.shape[1:]).reshape(2, -1)
        index = pd.MultiIndex([names, self._populations], codes, names=["sample", "population"])
        table = summarise(draws.reshape(len(draws), -1), prob, kind or self.kind, index)
        table["mean"] = self._estimate(kind).ravel()
        return table

    def difference(
        self, sample: Hashable, baseline: Hashable, prob: float = 0.95, kind: str | None = None
    ) -> pd.DataFrame:
        """The shares in `sample` less those in `baseline`.

        Parameters
        ----------
        sample, baseline
            Two samples' names.
        prob, kind
            As in `summary`.

        Returns
        -------
        pandas.DataFrame
            Indexed by population: `mean`, `sd`, `lower`, `upper`.
        """
        a, b = self._position(sample), self._position(baseline)
        draws, estimate = self.draws(kind), self._estimate(kind)
        table = summarise(draws[:, a] - draws[:, b], prob, kind or self.kind, self._populations)
        table["mean"] = estimate[a] - estimate[b]
        return table

    def check(self) -> ComparisonCheck:
        """Whether the populations are the same in all samples, and their columns independent."""
        return self.checks

    def plot(
        self, baseline: Hashable = None, prob: float = 0.95, kind: str | None = None, ax: Any = None
    ) -> Any:
        """Draws each sample's shares, or their differences from `baseline`; returns the axes."""
        from histmix_bayes.plots.comparison import plot_samples

        if baseline is None:
            table = self.summary(prob, kind)
            names, label = list(self.samples), "share"
        else:
            names = [name for name in self.samples if name != baseline]
            table = pd.concat([self.difference(name, baseline, prob, kind) for name in names])
            label = f"share, less that in {baseline}"
        title = f"{100 * prob:g}% {kind or self.kind} intervals"
        values = table[["mean", "lower", "upper"]].to_numpy().reshape(len(names), -1, 3)
        return plot_samples(names, values, label, title, ax)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Reasons to doubt the comparison, in plain words. Empty if there are none."""
        posterior, cells = self.idata["posterior"].dataset, self.model.cells
        means = posterior[["theta", "omega"]].mean(("chain", "draw"))
        state = cells.layout.join(means["theta"].values, means["omega"].values)
        parts = np.bincount(cells.samples, cells.counts) / cells.n
        overall = parts @ self.draws("corrected")
        return (
            *verdict.convergence_notes(*convergence(posterior["theta"].values)),
            *verdict.determination_notes(cells, state, overall, list(self._populations)),
            *self._check_notes(),
        )

    def __repr__(self) -> str:
        lines = [self.summary().round(3).to_string(max_rows=_ROWS_SHOWN)]
        if len(self.samples) == 2:
            before, after = self.samples
            lines += [
                f"{after} less {before}:",
                self.difference(after, before).round(3).to_string(),
            ]
        if self.repair is not None:
            lines.append(
                "Columns depend on each other within the populations, so the intervals are "
                "sensitivity ranges over several ways to allow for that."
            )
        return "\n".join([*lines, *self.notes])

    @property
    def _populations(self) -> pd.Index:
        return pd.RangeIndex(self.model.start.shape[1], name="population")

    def _position(self, name: Hashable) -> int:
        if name not in self.samples:
            raise ValueError(f"There is no sample {name!r}. They are {abridged(self.samples)}.")
        return self.samples.index(name)

    def _estimate(self, kind: str | None) -> Floats:
        if self.sensitivity is not None and (kind or self.kind) == "sensitivity":
            return self.sensitivity[0]
        return self.draws(kind).mean(axis=0)

    def _check_notes(self) -> Iterator[str]:
        shifts, dependence = self.checks.shifts, self.checks.dependence
        if not shifts.ok:
            sample, j, column, _ = next(shifts.table.itertuples(index=False))
            yield (
                f"The populations are not the same in all samples: population {j} differs most, "
                f"in column {column!r}, between sample {sample!r} and the rest. See `check()`. "
                + ("Dependent columns can cause this too. " if not dependence.ok else "")
                + "A shift can pass for a change of shares, so the intervals "
                + ("also span fits of such samples alone." if self.sensitivity else "may be wrong.")
            )
        if self.repair is None and not dependence.ok:
            first, second = dependence.dependent[0]
            yield (
                f"Columns such as {first!r} and {second!r} depend on each other within the "
                "populations, so shares and differences may be biased, and their intervals too "
                "narrow. See `check()`. Join such columns with `blocks=`, or leave one out."
            )
        if self.repair is not None and not self.repair.determined:
            yield (
                "The shares are not determined by these data: columns depend on each other, and "
                f"ways to allow for that differ by {self.repair.disagreement:.2f}. Report the "
                "ranges, not the means."
            )
        shares = self._estimate(None)
        runner_up, highest = np.sort(shares, axis=0)[-2:]
        common = np.minimum(shares, np.where(shares == highest, runner_up, highest)).sum(axis=1)
        if apart := [self.samples[s] for s in np.flatnonzero(common < _NOTHING_IN_COMMON)]:
            yield (
                f"Some samples ({abridged(apart)}) have almost no population in common with the "
                "others, so the data cannot tell a change of shares from a shift of the sample."
            )
