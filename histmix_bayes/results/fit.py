"""`Fit`: the result of `fit`."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.model.histogram_model import HistogramModel
from histmix_bayes.model.sampling import convergence, states_of
from histmix_bayes.model.variables import to_states, variable_entries
from histmix_bayes.results import verdict
from histmix_bayes.results.bvm import BernsteinVonMises, limiting_gaussian, total_variation
from histmix_bayes.results.draws import arrange, correct
from histmix_bayes.results.ellipsoid import Ellipsoid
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
    idata : xarray.DataTree
        `posterior` holds the exact, relabelled `theta` and `omega`. The group `corrected` holds
        `theta_corrected`, whose draws are not a chain.
    selection : BinSelection or None
        How the bins were chosen; None if they were given.
    repair : Repair or None
        The partitions that were tried because columns depend on each other.
    """

    model: HistogramModel
    idata: xr.DataTree
    selection: BinSelection | None = None
    dependence: Any = None
    repair: Any = None

    @classmethod
    def from_idata(cls, model: Any, idata: xr.DataTree, random_seed: Any = 0) -> "Fit":
        """The fit of a model from `build_model` that you sampled yourself.

        The draws are relabelled and corrected. `idata` itself is left as it is.
        """
        if not hasattr(model, "binned"):
            raise ValueError("from_idata needs the model that build_model returned.")
        if added := model.additions:
            raise ValueError(f"The correction and the Gaussian would ignore {added} in the model.")
        states = states_of(model, idata, model.start, model.binned.labelled)
        return cls.from_states(model, idata, states, np.random.default_rng(random_seed), True)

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

    def reordered(self, order: Ints) -> "Fit":
        """With the populations of `model` and `idata` in this order."""
        model, idata = arrange(
            self.model, self.idata, self.states(), self.draws("corrected"), order
        )
        return replace(self, model=model, idata=idata)

    @property
    def populations(self) -> tuple[Hashable, ...]:
        """The populations' names: their labels, or else 0 to k − 1."""
        return self.model.binned.populations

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
            *(() if self.repair is None else self.repair.notes),
        )

    def states(self) -> Floats:
        """The exact draws as the kernels hold them: (chain, draw, rows, k)."""
        entries = variable_entries(self.model.cells.layout, len(self.populations))
        return to_states(entries, {name: self.idata["posterior"][name].values for name in entries})

    def draws(self, kind: Kind | None = None) -> Floats:
        """The (draws, k) weights behind `summary` and `ellipsoid` of this kind."""
        kind = kind or self.kind
        if kind == "posterior":
            return self.idata["posterior"]["theta"].values.reshape(-1, len(self.populations))
        if kind == "sensitivity" and self.repair is not None:
            return self.repair.draws
        if kind in ("corrected", "sensitivity"):  # without a repair, nothing disagrees
            return self.idata["corrected"]["theta_corrected"].values[0]
        raise ValueError(f"kind must be 'posterior', 'corrected' or 'sensitivity', not {kind!r}.")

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
            sampling = summarise(self.draws("corrected"), prob, "corrected", index)
            table["sampling_lower"], table["sampling_upper"] = sampling["lower"], sampling["upper"]
        table["ess"], table["r_hat"] = self._convergence
        return table

    def ellipsoid(self, prob: float = 0.95, kind: Kind | None = None) -> Ellipsoid:
        """The joint region that matches `summary`."""
        require_prob(prob)
        return Ellipsoid.around(self.draws(kind), prob, kind or self.kind, self.populations)

    def bvm(self) -> BernsteinVonMises:
        """The Gaussian N(θ̂, J̃⁻¹/n), compared with the exact posterior."""
        return self._bvm

    def check(self) -> Any:
        """Whether the columns are independent within populations, in the fit before any repair."""
        return self.dependence

    def __repr__(self) -> str:
        return "\n".join([self.summary().round(3).to_string(), *self.notes])

    @cached_property
    def _convergence(self) -> tuple[Floats, Floats]:
        return convergence(self.idata["posterior"]["theta"].values)

    @cached_property
    def _bvm(self) -> BernsteinVonMises:
        rng, binned, states = np.random.default_rng(0), self.model.binned, self.states()
        states = states.reshape(-1, *states.shape[2:])
        mean, cov = limiting_gaussian(binned.cells, states, binned.labelled, rng)
        distance = total_variation(states[:, 0], mean, cov, self._convergence[0].min(), rng)
        regions = self.ellipsoid(kind="posterior"), self.ellipsoid(kind="corrected")
        return BernsteinVonMises(mean, cov, *distance, binned.partition.description, *regions)
