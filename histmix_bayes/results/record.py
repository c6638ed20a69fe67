"""All the values that a fit holds. The pipeline makes them, and a file keeps them."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import xarray as xr

from histmix_bayes.binning.partition import Partition
from histmix_bayes.cross_validation.result import BinSelection
from histmix_bayes.gibbs.convergence import Convergence
from histmix_bayes.gibbs.variables import to_states
from histmix_bayes.goodness_of_fit.independence import Check
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.model.base import Model
from histmix_bayes.model.entries import variable_entries
from histmix_bayes.model.variables import coordinates
from histmix_bayes.permutation import ByPopulation, permute
from histmix_bayes.results.constants import LEAST_SEPARATION
from histmix_bayes.results.draws import Draws, Kind, computed_kind, spaced
from histmix_bayes.results.finding import Finding
from histmix_bayes.results.gaussian import Gaussian
from histmix_bayes.results.setup import Setup
from histmix_bayes.sensitivity.result import Repair

_GROUPS_WITHOUT_ROWS = ("posterior", "corrected", "sample_stats", "prior")


@dataclass(frozen=True, eq=False, repr=False)
class Record:
    """A fit as plain values. The populations have one order in all fields.

    The *original* bins are those of the user's columns. The model's differ from them where
    dependent columns were joined or combined, or were replaced by a classifier's score.
    """

    setup: Setup
    idata: xr.DataTree
    kinds: Mapping[Kind, Draws]  # "sensitivity" only if the fit was widened
    definition: Model | None  # None once the rows are left out
    selection: BinSelection | None = None
    dependence: Check | None = None
    findings: Mapping[str, Finding] = field(default_factory=dict)  # by their kinds
    repair: Repair | None = None
    margins: Partition | None = None  # the original bins, if the draws have `margins`
    # What is worked out from the rows when it is asked for, and so must be kept without them.
    kept_gaussian: Gaussian | None = None
    kept_overlap: ByPopulation | None = None
    unbiased: ByPopulation | None = None  # `original_state` without the default prior's bias
    # From `latent_classes` alone, whose shares are by definition those of the best-fitting model.
    fit_statistics: Mapping[str, float] | None = None
    kept_methods: str | None = None  # from a file; empty if its version wrote none

    def __post_init__(self) -> None:
        if self.selection is not None:
            object.__setattr__(self, "selection", self.selection._fitted_on(self.setup.partition))

    @property
    def values(self) -> dict[str, Any]:
        """The fields, without what has been worked out from them."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @property
    def kind(self) -> Kind:
        """The kind of interval that every table and plot has by default."""
        return "sensitivity" if "sensitivity" in self.kinds else "corrected"

    def finding[F: Finding](self, check: type[F]) -> F | None:
        """What this check found, or None."""
        return self.findings.get(check.kind)  # type: ignore[return-value]

    @property
    def is_descriptive(self) -> bool:
        """Whether the shares are by definition the best-fitting model's: `latent_classes`."""
        return self.fit_statistics is not None

    @property
    def is_corrected(self) -> bool:
        """Whether the corrected draws of the shares differ from the exact ones."""
        return not np.array_equal(self.kinds["corrected"].shares, self.kinds["posterior"].shares)

    def resolve_kind(self, kind: Kind | None) -> Kind:
        """The kind that is given when this one is asked for: "corrected" if there is no range."""
        return computed_kind(kind, self.kinds)

    def of_kind(self, kind: Kind | None) -> Draws:
        """The draws of this kind, or of the default one."""
        return self.kinds[self.resolve_kind(kind)]

    def overall_shares(self, kind: Kind | None = None) -> Floats:
        """The (k,) estimate of the shares in all samples together."""
        return self.setup.overall(self.of_kind(kind).estimate)

    def states(self, full: bool = False, most: int | None = None) -> Floats:
        """The exact draws as (draws, rows, k) states; `full` adds the emission model's rows."""
        return self._as_states(full, lambda draws: spaced(draws, most) if most else draws)

    def mean_state(self, full: bool = False) -> Floats:
        """The (rows, k) posterior mean of `states`."""
        return self._as_states(full, lambda draws: draws.mean(axis=0))

    def _as_states(self, full: bool, reduce: Callable[[Floats], Floats]) -> Floats:
        further = self.setup.emission_model.shapes if full else None
        entries = variable_entries(self.setup.layout, len(self.setup.populations), further=further)
        posterior = self.idata["posterior"]
        draws = {n: np.asarray(posterior[n]).reshape(-1, *at.shape) for n, at in entries.items()}
        return to_states(entries, {name: reduce(values) for name, values in draws.items()})

    @property
    def original_partition(self) -> Partition:
        """The original bins."""
        return self.margins or self.setup.partition

    def original_states(self, kind: Kind) -> Floats:
        """This kind's (draws, rows, k) states on the original bins."""
        drawn = self.of_kind(kind)
        states = drawn.states if self.margins is None else drawn.margins
        return self.states() if states is None else states

    @cached_property
    def original_state(self) -> Floats:
        """The (rows, k) posterior mean on the original bins."""
        margins = self.kinds["posterior"].margins
        return self.mean_state() if margins is None else margins.mean(axis=0)

    @cached_property
    def convergence(self) -> Convergence:
        """The effective size and R-hat of the exact draws: each (samples and overall, k)."""
        shares = self.setup.with_overall(self.kinds["posterior"].shares)
        return Convergence.of(
            shares.reshape(self.idata["posterior"].sizes["chain"], -1, *shares[0].shape)
        )

    @property
    def convergence_by_sample(self) -> Convergence:
        """The same without the overall shares: each (samples, k)."""
        return Convergence(*(values[: len(self.setup.sizes)] for values in self.convergence))

    @cached_property
    def gaussian(self) -> Gaussian:
        """The Bernstein–von Mises Gaussian N(θ̂, J̃⁻¹/n)."""
        if self.definition is None:
            assert self.kept_gaussian is not None
            return self.kept_gaussian
        return Gaussian.of(self.definition, self.states(), self.setup)

    @cached_property
    def overlap(self) -> np.ndarray:
        """(k,): whether the columns tell each population poorly from the rest."""
        if self.definition is None:
            assert self.kept_overlap is not None
            return self.kept_overlap
        model = self.definition
        return model.label_model.separation(model, self.mean_state()) < LEAST_SEPARATION

    def without_rows(self) -> Self:
        """A copy that holds no individual's data."""
        groups = {n: self.idata[n].to_dataset() for n in _GROUPS_WITHOUT_ROWS if n in self.idata}
        idata = xr.DataTree.from_dict({"/": xr.Dataset(attrs=self.idata.attrs), **groups})
        kept = {"kept_gaussian": self.gaussian, "kept_overlap": self.overlap}
        return replace(self, idata=idata, definition=None, **kept)  # type: ignore[arg-type]

    def reordered(self, order: Ints, names: tuple[Hashable, ...] | None = None) -> Self:
        """With its populations in this order. Numbers are given afresh, and names follow."""
        order, old = np.asarray(order), self.setup.populations
        if sorted(order.tolist()) != list(range(len(old))):
            raise ValueError(f"order must hold each of 0 to {len(old) - 1} once, not {order}.")
        numbered = not self.setup.n_labelled and old == tuple(range(len(old)))
        names = names or (old if numbered else tuple(old[j] for j in order))
        is_identity = bool((np.diff(order) > 0).all())  # which spares copies of all the draws

        def arranged(group: xr.Dataset) -> xr.Dataset:
            dims = [dim for dim in group.dims if str(dim).endswith("population")]
            group = group if is_identity else group.isel(dict.fromkeys(dims, order))
            return group.assign_coords({dim: [*coordinates(names)] for dim in dims})

        return replace(permute(self, order, names), idata=self.idata.map_over_datasets(arranged))
