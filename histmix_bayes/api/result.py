"""`Fit`: what users call on a record of values."""

import os
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import xarray as xr

from histmix_bayes.bvm import comparison
from histmix_bayes.checks import overview
from histmix_bayes.model.graph import graph_of
from histmix_bayes.pipeline.correct import needs_correcting
from histmix_bayes.pipeline.outcome import outcome_of
from histmix_bayes.pipeline.run import from_trace
from histmix_bayes.reading.columns import abridged
from histmix_bayes.reference.score import score_of
from histmix_bayes.report import display, verdict
from histmix_bayes.report.methods import methods
from histmix_bayes.results.record import Record
from histmix_bayes.results.warning import warn
from histmix_bayes.seeds import stream
from histmix_bayes.storage import netcdf
from histmix_bayes.tables import (
    accuracy,
    covariances,
    criteria,
    effects,
    ellipsoid,
    histograms,
    linear_combinations,
    membership,
    priors,
    profiles,
    sequences,
    shares,
)
from histmix_bayes.tables.outcome import Outcome


class Fit(Record):
    """The posterior of the populations' shares, and all that follows from it.

    Populations have one order in every output: by falling share among all rows, unless priors
    or `prevalence` have named them.

    Attributes
    ----------
    idata : xarray.DataTree
        `posterior` holds the exact, relabelled `theta` and `omega`. The group `corrected` holds
        `theta_corrected`, whose draws are not a chain.
    setup : Setup
        What was fitted: `.partition` has the bins, and `.dropped` the columns left out.
    kind : {"corrected", "sensitivity"}
        The kind of interval that every table and plot has by default.
    selection : BinSelection or None
        How the bins were chosen; None if they were given.
    repair : Repair or None
        The models that a sensitivity range spans.

    Examples
    --------
    >>> data = hb.simulation.paper_simulation(3).sample(500, random_seed=0)
    >>> fit = hb.fit(data, k=2, bins=4).rename(["high", "low"])
    >>> fit.summary().index.tolist(), fit.predict_proba(data).shape
    (['high', 'low'], (500, 2))
    """

    # A method that has its module's name comes last of that module's, since it hides the module.
    summary = shares.summary
    draws = shares.draws
    shares = shares.shares
    plot_ellipsoids = ellipsoid.plot_ellipsoids
    ellipsoid = ellipsoid.ellipsoid
    bvm = comparison.bvm
    check = overview.check
    predict_proba = membership.predict_proba
    draw_labels = membership.draw_labels
    decode = membership.decode
    plot_states = membership.plot_states
    transitions = sequences.transitions
    stationary = sequences.stationary
    durations = sequences.durations
    shares_by_time = sequences.shares_by_time
    realised = sequences.realised
    plot_flows = sequences.plot_flows
    plot_populations = histograms.plot_populations
    histograms = histograms.histograms
    roc = accuracy.roc
    accuracy = accuracy.accuracy
    covariances = covariances.covariances
    shares_at = effects.shares_at
    effects = effects.effects
    plot_profiles = profiles.plot_profiles
    profiles = profiles.profiles
    criteria = criteria.criteria
    plot_priors = priors.plot_priors
    linear_combinations = linear_combinations.linear_combinations
    report = display.report
    _repr_html_ = display.as_html

    @classmethod
    def of(cls, record: Record) -> Self:
        """The fit that has this record's values."""
        return cls(**record.values)

    @classmethod
    def from_idata(cls, model: Any, idata: xr.DataTree, random_seed: Any = 0) -> Self:
        """Relabel, correct and check the draws of a model that you sampled yourself.

        Parameters
        ----------
        model : pymc.Model
            From `build_model`, with nothing added.
        idata : xarray.DataTree
            From `pm.sample`. It is left as it is.
        random_seed : int or numpy.random.Generator, optional

        Returns
        -------
        Fit
        """
        if not hasattr(model, "setup"):
            raise ValueError("from_idata needs the model that build_model returned.")
        if added := model.additions:
            raise ValueError(f"The correction and the Gaussian would ignore {added} in the model.")
        return cls.of(from_trace(model, idata, stream(random_seed)))

    @cached_property
    def model(self) -> Any:
        """The `pm.Model` that gives the estimate. None in a fit saved without its rows."""
        return self.definition and graph_of(self.definition, self.setup)

    @property
    def populations(self) -> tuple[Hashable, ...]:
        """The populations' names: their labels, those given to `rename`, or else 0 to k − 1."""
        return self.setup.populations

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """Reasons to doubt the fit, in plain words. Empty if there are none."""
        return tuple(verdict.notes(self))

    def rename(self, names: Iterable[Hashable] | Mapping[Hashable, Hashable]) -> Self:
        """Give a copy of the fit in which the populations have other names.

        Parameters
        ----------
        names : iterable or mapping
            The k names in order, or a mapping from old names to new.

        Returns
        -------
        Fit
        """
        old = self.populations
        if isinstance(names, Mapping):
            if unknown := [name for name in names if name not in old]:
                raise ValueError(f"There is no population {abridged(unknown)}: they are {old}.")
            names = [names.get(name, name) for name in old]
        new = (names,) if isinstance(names, str) else tuple(names)
        named = [name for name in new if name is not None and name == name]
        if not len(new) == len({*named}) == len({*map(str, new)}) == len(old):
            raise ValueError(f"The {len(old)} populations need a different name each, not {new}.")
        return self.reordered(np.arange(len(old)), new)

    def outcome(
        self, data: Any, column: Any, *, missing: Any = None, random_seed: Any = 0
    ) -> Outcome:
        """Estimate each population's mean, or probabilities, of a variable that was not fitted.

        It assumes no shape, only that the outcome is independent of the columns within a
        population, which is checked. It uses the fit's counts, labels and survey design.

        Parameters
        ----------
        data : data frame, or mapping from sample to data frame
            What was fitted, with its rows in the same order.
        column : column name or array_like
            Numbers or categories. Missing values are integrated out.
        missing, random_seed : optional
            As in `fit`. By default, the codes for missing are those of all fitted columns.

        Returns
        -------
        Outcome
        """
        if missing is None and (codes := self.setup.missing).keys() >= self.setup.categories.keys():
            missing = list(set.intersection(*map(set, codes.values())))
        found = outcome_of(self, data, column, missing, np.random.default_rng(random_seed))
        warn(*found.notes)
        return found

    def methods(self) -> str:
        """Write a methods paragraph for a paper, with references, from what this fit did.

        It covers the model, the bins and their choice, the priors, the sampler and its convergence,
        the correction, the checks, each model in a range, and the version.

        Returns
        -------
        str
        """
        if not (text := self._methods()):
            raise ValueError(
                "This fit was saved by version 0.2.0 or earlier, which used other methods and "
                "kept no account of them. Fit the table again for a methods paragraph."
            )
        return text

    def save(self, path: str | os.PathLike[str], data: bool = True) -> None:
        """Write the fit as one netCDF file, for `load` or ArviZ.

        A file that is already there is replaced only once the new one is complete.

        Parameters
        ----------
        path : str or path-like
        data : bool
            Whether to include the rows: each one's bins, count, sample and label, and its exact
            covariates and survey design. `model`, `outcome` and `criteria` need them. Leave them
            out to share the fit: its summaries, plots and predictions still work. The file then
            still has the names of columns and categories, the bin edges, and each covariate's
            range and median.
        """
        if (score := score_of(self.setup.partition)) and score.classifier.linear is None:
            warn("The file will not hold your `classifier`, so it cannot predict new rows.")
        kept = self if data else self.without_rows()
        netcdf.write(replace(kept, kept_methods=self._methods()), path)

    def __getstate__(self) -> dict[str, Any]:
        return self.values  # without the model, which cannot be pickled and is rebuilt

    def __repr__(self) -> str:
        return self.report()

    def _methods(self) -> str:
        if self.kept_methods is not None:
            return self.kept_methods
        return methods(self, needs_correcting(self.setup))
