"""`Fit`: the result of `fit`."""

import os
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, cast

import numpy as np
import pandas as pd
import xarray as xr

from histmix_bayes.checks.independence import Check, check_fit
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.model.histogram_model import HistogramModel
from histmix_bayes.model.sampling import convergence, states_of
from histmix_bayes.model.variables import to_states, variable_entries
from histmix_bayes.repair.result import Repair
from histmix_bayes.results import display, membership, verdict
from histmix_bayes.results.bvm import BernsteinVonMises, limiting_gaussian, total_variation
from histmix_bayes.results.draws import arrange, correct
from histmix_bayes.results.ellipsoid import Ellipsoid
from histmix_bayes.results.histograms import Margins, histograms, plot_populations
from histmix_bayes.results.setup import Setup
from histmix_bayes.results.summary import require_prob, summarise
from histmix_bayes.selection.result import BinSelection

type Kind = Literal["posterior", "corrected", "sensitivity"]


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """The posterior of the populations' shares, and all that follows from it.

    Populations have one order in every output: by falling mean in the default summary.

    Attributes
    ----------
    model : pm.Model
        None in a fit that was saved without its rows.
    idata : xarray.DataTree
        `posterior` holds the exact, relabelled `theta` and `omega`. The group `corrected` holds
        `theta_corrected`, whose draws are not a chain.
    selection : BinSelection or None
        How the bins were chosen; None if they were given.
    repair : Repair or None
        The partitions that were tried because columns depend on each other.
    margins : Margins or None
        After a repair, the draws behind `histograms`, on the user's own columns.
    """

    model: HistogramModel
    idata: xr.DataTree
    selection: BinSelection | None = None
    dependence: Check | None = None
    repair: Repair | None = None
    margins: Margins | None = None

    predict_proba = membership.predict_proba
    draw_labels = membership.draw_labels
    histograms = histograms
    plot_populations = plot_populations
    __repr__ = display.as_text
    _repr_html_ = display.as_html

    @classmethod
    def from_idata(cls, model: Any, idata: xr.DataTree, random_seed: Any = 0) -> "Fit":
        """The fit of a model from `build_model` that you sampled yourself.

        The draws are relabelled, corrected and checked. `idata` itself is left as it is.
        """
        if not hasattr(model, "binned"):
            raise ValueError("from_idata needs the model that build_model returned.")
        if added := model.additions:
            raise ValueError(f"The correction and the Gaussian would ignore {added} in the model.")
        states = states_of(model, idata, model.start, model.binned.labelled)
        rng = np.random.default_rng(random_seed)
        fit = cls.from_states(model, idata, states, rng, True)
        state = fit.states().mean(axis=(0, 1))
        return replace(fit, dependence=check_fit(fit.model.binned, state, rng))

    @classmethod
    def from_states(
        cls,
        model: HistogramModel,
        trace: xr.DataTree,
        states: Floats,
        rng: np.random.Generator,
        progressbar: bool,
    ) -> "Fit":
        corrected = correct(model, states, rng, progressbar)[:, 0]
        order = np.argsort(-corrected.mean(axis=0), kind="stable")
        return cls(*arrange(model, trace, states, corrected, order))

    @classmethod
    def without_rows(
        cls,
        idata: xr.DataTree,
        setup: Setup,
        notes: tuple[str, ...],
        bvm: BernsteinVonMises,
        **findings: Any,
    ) -> "Fit":
        """A fit with no model, given all that it would work out from one."""
        fit = cls(cast(HistogramModel, None), idata, **findings)
        vars(fit).update(setup=setup, notes=notes, _bvm=bvm)  # the cached properties
        return fit

    def reordered(self, order: Ints) -> "Fit":
        """With the populations of `model` and `idata` in this order."""
        model, idata = arrange(
            self.model, self.idata, self.states(), self.draws("corrected"), order
        )
        margins = None if self.margins is None else self.margins.reordered(order)
        return replace(self, model=model, idata=idata, margins=margins)

    @cached_property
    def setup(self) -> Setup:
        """What was fitted: `.partition` has the bins, and `.dropped` the columns left out."""
        return Setup.of(self.model.binned)

    @property
    def populations(self) -> tuple[Hashable, ...]:
        """The populations' names: their labels, or else 0 to k − 1."""
        return self.setup.populations

    @property
    def kind(self) -> Kind:
        """The kind of interval that `summary` and `ellipsoid` give by default."""
        return "corrected" if self.repair is None else "sensitivity"

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Reasons to doubt the fit, in plain words. Empty if there are none."""
        state = self.states().mean(axis=(0, 1))
        return (
            *verdict.convergence_notes(*self._convergence),
            *verdict.determination_notes(
                self.model.cells, state, self.draws("corrected"), self.populations
            ),
            *self._dependence_notes,
        )

    def states(self) -> Floats:
        """The exact draws as the kernels hold them: (chain, draw, rows, k)."""
        entries = variable_entries(self.setup.partition.layout, len(self.populations))
        return to_states(entries, {name: self._values("posterior", name) for name in entries})

    def draws(self, kind: Kind | None = None) -> Floats:
        """The (draws, k) weights behind `summary` and `ellipsoid` of this kind."""
        kind = kind or self.kind
        if kind == "posterior":
            return self._values("posterior", "theta").reshape(-1, len(self.populations))
        if kind == "sensitivity" and self.repair is not None:
            return self.repair.draws
        if kind in ("corrected", "sensitivity"):  # without a repair, nothing disagrees
            return self._values("corrected", "theta_corrected")[0]
        raise ValueError(f"kind must be 'posterior', 'corrected' or 'sensitivity', not {kind!r}.")

    def shares(self, kind: Kind | None = None) -> Floats:
        """The (k,) estimate: the `mean` of this kind's summary."""
        if (kind or self.kind) == "sensitivity" and self.repair is not None:
            return self.repair.shares
        return self.draws(kind).mean(axis=0)

    def summary(self, prob: float = 0.95, kind: Kind | None = None) -> pd.DataFrame:
        """The shares with equal-tailed intervals: the table to publish.

        Parameters
        ----------
        prob : float
            The intervals' level.
        kind : {"corrected", "posterior", "sensitivity"}, optional
            "corrected", the default, keeps its level in small samples. "posterior" is the exact
            Dirichlet posterior. "sensitivity", the default after a repair, is widened by the
            disagreement between partitions.

        Returns
        -------
        pandas.DataFrame
            A row for each population: `mean`, `sd`, `lower`, `upper`, then `ess` and `r_hat` of
            the exact draws. A sensitivity range has the sampling-only interval beside it.
        """
        index = pd.Index(self.populations, name="population")
        table = summarise(self.draws(kind), prob, kind or self.kind, index)
        if (kind or self.kind) == "sensitivity":
            table["mean"] = self.shares(kind)
            sampling = summarise(self.draws("corrected"), prob, "corrected", index)
            table["sampling_lower"], table["sampling_upper"] = sampling["lower"], sampling["upper"]
        table["ess"], table["r_hat"] = self._convergence
        return table

    def ellipsoid(self, prob: float = 0.95, kind: Kind | None = None) -> Ellipsoid:
        """The joint region that matches `summary`."""
        require_prob(prob)
        kind = kind or self.kind
        return Ellipsoid.around(self.draws(kind), prob, kind, self.populations, self.shares(kind))

    def bvm(self) -> BernsteinVonMises:
        """The Gaussian N(θ̂, J̃⁻¹/n), compared with the exact posterior."""
        return self._bvm

    def check(self) -> Check | None:
        """Whether the columns are independent within populations, in the fit before any repair."""
        return self.dependence

    def save(self, path: str | os.PathLike[str], data: bool = True) -> None:
        """Write the fit as one netCDF file, for `load` or ArviZ.

        A file that is already there is replaced only once the new one is whole.

        Parameters
        ----------
        path : str or path-like
        data : bool
            Whether to include the binned rows, which the PyMC model needs. Leave them out to
            share the fit: its summaries, plots and predictions still work.
        """
        from histmix_bayes.storage.netcdf import save  # a later layer

        save(self, path, data)

    def _values(self, group: str, name: str) -> Floats:
        # In one memory order, so that a loaded fit repeats sums to the last bit.
        return np.ascontiguousarray(self.idata[f"{group}/{name}"])

    @property
    def _dependence_notes(self) -> tuple[str, ...]:
        if self.repair is not None:
            return self.repair.notes
        return () if self.dependence is None or self.dependence.ok else (self.dependence.caution,)

    @cached_property
    def _convergence(self) -> tuple[Floats, Floats]:
        return convergence(self._values("posterior", "theta"))

    @cached_property
    def _bvm(self) -> BernsteinVonMises:
        rng, binned, states = np.random.default_rng(0), self.model.binned, self.states()
        states = states.reshape(-1, *states.shape[2:])
        mean, cov = limiting_gaussian(binned.cells, states, binned.labelled, rng)
        distance = total_variation(states[:, 0], mean, cov, self._convergence[0].min(), rng)
        regions = self.ellipsoid(kind="posterior"), self.ellipsoid(kind="corrected")
        return BernsteinVonMises(mean, cov, *distance, binned.partition.description, *regions)
