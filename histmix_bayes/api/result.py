"""`Fit`: what users call on a record of values."""

import os
import warnings
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from histmix_bayes.bvm.comparison import BernsteinVonMises, failed_assumption, total_variation
from histmix_bayes.checks.direct_effects import CovariateCheck, DirectEffects
from histmix_bayes.checks.shifts import ComparisonCheck, LabelledCheck, Shifts
from histmix_bayes.goodness_of_fit.covariates import DirectEffect
from histmix_bayes.goodness_of_fit.independence import NotChecked
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.model.graph import graph_of
from histmix_bayes.pipeline.correct import needs_correcting
from histmix_bayes.pipeline.outcome import outcome_of
from histmix_bayes.pipeline.run import from_trace
from histmix_bayes.reading.columns import abridged
from histmix_bayes.reference.score import score_of
from histmix_bayes.report import display, verdict
from histmix_bayes.report.methods import methods
from histmix_bayes.results.draws import Kind, computed_kind
from histmix_bayes.results.record import Record
from histmix_bayes.seeds import stream
from histmix_bayes.storage import netcdf
from histmix_bayes.tables import criteria as tables
from histmix_bayes.tables import membership
from histmix_bayes.tables.accuracy import Roc, accuracy_table, roc_curve
from histmix_bayes.tables.effects import SharesAt, effects_table, shares_at
from histmix_bayes.tables.ellipsoid import Ellipsoid
from histmix_bayes.tables.estimates import summarise
from histmix_bayes.tables.histograms import histogram_table, most_telling
from histmix_bayes.tables.linear_combinations import LinearCombinations
from histmix_bayes.tables.outcome import Outcome
from histmix_bayes.tables.priors import beliefs
from histmix_bayes.tables.profiles import item_profiles

_MOST_PANELS = 12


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
        The candidates that a sensitivity range spans.
    """

    @classmethod
    def of(cls, record: Record, warn: bool = False) -> Self:
        """`warn` gives the notes as warnings, in the name of the caller's caller."""
        fit = cls(**record.values)
        for note in fit.notes if warn else ():
            warnings.warn(note, verdict.FitWarning, stacklevel=3)
        return fit

    @classmethod
    def from_idata(cls, model: Any, idata: xr.DataTree, random_seed: Any = 0) -> Self:
        """The fit of a model from `build_model` that you sampled yourself.

        The draws are relabelled, corrected and checked. `idata` itself is left as it is.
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
        """A new result with other names for the populations: k in order, or old to new."""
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

    def draws(self, kind: Kind | None = None) -> Floats:
        """The shares behind this kind's summary: (draws, k), or (draws, samples, k)."""
        return self.of_kind(kind).shares[:, self._each_sample]

    def shares(self, kind: Kind | None = None) -> Floats:
        """The `mean` of this kind's summary: (k,), or (samples, k)."""
        return self.of_kind(kind).estimate[self._each_sample]

    def summary(self, prob: float = 0.95, kind: Kind | None = None) -> pd.DataFrame:
        """The shares with equal-tailed intervals: the table to publish.

        Parameters
        ----------
        prob : float
            The intervals' level.
        kind : {"corrected", "posterior", "sensitivity"}, optional
            "corrected", the default, keeps its level in small samples. "posterior" is the exact
            Dirichlet posterior. "sensitivity", the default where other models would give other
            shares, has the same estimate as "corrected", in a range that spans them too. A
            fit that has no range gives "corrected" in its place, and the header says so.

        Returns
        -------
        pandas.DataFrame
            `mean`, `sd`, `lower` and `upper` for each population, or for each (sample,
            population). Beside a range is the model's own interval, for sampling error alone. `ess`
            and `r_hat` are those of the exact draws.
        """
        index, own, kind = self.setup.population_index, self.of_kind(kind), self._computed(kind)
        if self.setup.samples:
            levels = pd.Index(self.setup.samples, tupleize_cols=False), index
            codes = np.indices(own.estimate.shape).reshape(2, -1)
            index = pd.MultiIndex(levels, codes, names=["sample", "population"])
        table = summarise(own.estimate, own.shares, prob, kind, index)
        if kind == "sensitivity":
            alone = self.summary(prob, "corrected")
            table["sampling_lower"], table["sampling_upper"] = alone["lower"], alone["upper"]
        table["ess"], table["r_hat"] = (v[: len(own.estimate)].ravel() for v in self.convergence)
        return table

    def ellipsoid(
        self, prob: float = 0.95, kind: Kind | None = None, *, sample: Hashable = None
    ) -> Ellipsoid:
        """The joint region that matches `summary`: of one `sample`, or by default of all rows."""
        draws = self.setup.with_overall(self.of_kind(kind).shares)[:, self.setup.position(sample)]
        return Ellipsoid.around(draws, prob, self._computed(kind), self.populations)

    def plot_ellipsoids(
        self,
        prob: float | Sequence[float] = (0.5, 0.8, 0.95),
        kind: Kind | None = None,
        *,
        sample: Hashable = None,
        truth: ArrayLike | None = None,
        ax: Any = None,
    ) -> Any:
        """Draws `ellipsoid` at several levels, and returns the axes, as `Ellipsoid.plot` does."""
        return self.ellipsoid(kind=kind, sample=sample).plot(truth, ax, prob=prob)

    def bvm(self, *, sample: Hashable = None) -> BernsteinVonMises:
        """The Gaussian N(θ̂, J̃⁻¹/n), compared with the exact posterior. `sample` is as above."""
        s, gaussian = self.setup.position(sample), self.gaussian
        exact, corrected = (
            self.ellipsoid(kind=k, sample=sample) for k in ("posterior", "corrected")
        )
        mean, cov, ess = gaussian.means[s], gaussian.covs[s], self.convergence[0][s].min()
        draws = self.setup.with_overall(self.kinds["posterior"].shares)[:, s]
        distance = gaussian.distance or total_variation(draws, mean, cov, ess)
        setup, bins = self.setup, self.setup.partition.description
        n = float(setup.sizes[s] if s < len(setup.sizes) else setup.sizes.sum())
        n_bins = len(mean) * sum(setup.layout.levels)
        caveat = failed_assumption(setup, self.dependence)
        return BernsteinVonMises(mean, cov, *distance, bins, exact, corrected, n, n_bins, caveat)

    def check(self) -> Any:
        """A `Check` of whether the columns are independent within populations, before any repair.

        With labelled rows its `shifts` say whether they are like the rest. With several samples,
        or where independence was not in question, it is a `ComparisonCheck`. With covariates it is
        a `CovariateCheck`. Where nothing could be tested, `testable` is False, and it says why.
        """
        found: Any = self.dependence or NotChecked.of(self.setup.categories, self.setup.scored)
        shifts, direct = self.finding(Shifts), self.finding(DirectEffects)
        if shifts is not None and self.dependence is not None and not self.setup.samples:
            found = LabelledCheck(**vars(self.dependence), shifts=shifts)
        elif shifts is not None:
            found = ComparisonCheck(shifts, self.dependence)
        if self.setup.covariates is None or self.setup.scored:
            return found
        return CovariateCheck(
            pd.DataFrame(direct.effects if direct else [], columns=list(DirectEffect._fields)),
            found,
        )

    def predict_proba(
        self, data: Any, kind: Kind | None = None, *, sample: Hashable = None
    ) -> pd.DataFrame:
        """Each row's probability of coming from each population, averaged over the draws.

        Parameters
        ----------
        data : data frame or array_like, shape (rows, columns)
            The fitted rows or new ones. Columns are found by name. Missing values are integrated
            out, and a value beyond the fitted range falls in the outer bin.
        kind : {"corrected", "posterior", "sensitivity"}, optional
            As in `summary`, whose shares a row has before its columns are seen.
        sample : optional
            The sample that the rows are from. By default each row's own, if `data` has the `by`
            column, and otherwise all samples together.

        Returns
        -------
        pandas.DataFrame, shape (rows, k)
            On the index of `data`.
        """
        return membership.probabilities(self, data, self._computed(kind), sample)

    def draw_labels(
        self,
        data: Any,
        draws: int = 100,
        kind: Kind | None = None,
        random_seed: Any = None,
        *,
        sample: Hashable = None,
    ) -> pd.DataFrame:
        """Draws of every row's population, for carrying its uncertainty into a later analysis.

        Parameters
        ----------
        data, kind, sample
            As in `predict_proba`.
        draws : int
            How many. The labels in one draw share one draw of the shares and histograms.
        random_seed : int or numpy.random.Generator, optional

        Returns
        -------
        pandas.DataFrame, shape (rows, draws)
            The populations' names, on the index of `data`.
        """
        rng = np.random.default_rng(random_seed)
        return membership.label_draws(self, data, draws, self._computed(kind), sample, rng)

    def histograms(
        self, prob: float = 0.95, columns: Iterable[Any] | None = None, kind: Kind | None = None
    ) -> pd.DataFrame:
        """Each population's probability of each bin, with an equal-tailed interval.

        For a diagnostic test, these are its sensitivity and specificity.

        Parameters
        ----------
        prob, kind
            As in `summary`.
        columns : iterable of names, optional
            By default, all.

        Returns
        -------
        pandas.DataFrame
            A row for each `column`, `population` and `bin`. `label` is the category or the interval
            as text. `left` and `right` are the edges: equal for a single value, and missing for a
            category. Then come `mean`, `sd`, `lower` and `upper`.
        """
        return histogram_table(self, prob, columns, self._computed(kind))

    def plot_populations(
        self, prob: float = 0.95, columns: Iterable[Any] | None = None, kind: Kind | None = None
    ) -> Any:
        """Draws `histograms` on the data's own scale, and returns an array of matplotlib axes.

        By default it shows all columns, or the 12 on which the populations differ most.
        """
        from histmix_bayes.plots.histograms import plot_histograms

        table, n_columns = self.histograms(prob, columns, kind), len(self.setup.categories)
        title = f"Histograms, with {table.columns.name} bands"
        if columns is None and n_columns > _MOST_PANELS:
            table = most_telling(table, _MOST_PANELS)
            title += f": the {_MOST_PANELS} of {n_columns:,} columns that differ most"
        shares = self.setup.overall(self.of_kind(kind).estimate)
        return plot_histograms(table, dict(zip(self.populations, shares, strict=True)), title)

    def accuracy(
        self,
        prob: float = 0.95,
        kind: Kind | None = None,
        *,
        population: Hashable = None,
        sample: Hashable = None,
    ) -> pd.DataFrame:
        """How well each column, as a test, tells one population from the rest.

        Parameters
        ----------
        prob, kind
            As in `summary`.
        population : optional
            The one that the tests are for. After `prevalence` it is the positive one.
        sample : optional
            The sample whose prevalence the predictive values are for. By default, all rows'.

        Returns
        -------
        pandas.DataFrame
            Indexed by (column, measure). A yes/no test has a `sensitivity`, a `specificity`, a
            `ppv` and an `npv`. An ordered or continuous one has an `auc`.
        """
        return accuracy_table(
            self, self._tested_for(population), sample, prob, self._computed(kind)
        )

    def roc(
        self,
        column: Hashable,
        prob: float = 0.95,
        kind: Kind | None = None,
        *,
        population: Hashable = None,
    ) -> Roc:
        """The ROC curve of an ordered or continuous column, with a cut-off at each bin edge."""
        return roc_curve(self, column, self._tested_for(population), prob, self._computed(kind))

    def effects(
        self,
        prob: float = 0.95,
        kind: Kind | None = None,
        *,
        baseline: Hashable = None,
        odds_ratios: bool = False,
    ) -> pd.DataFrame:
        """The covariates' log-odds against the `baseline` population, by default the first.

        After `prevalence` it is the negative one. The table is indexed by (population, term), and
        is on the covariates' own scales. With `odds_ratios`, `mean`, `lower` and `upper` are
        exponentiated, and `sd` is the delta method's.
        """
        return effects_table(self, baseline, prob, self._computed(kind), odds_ratios)

    def shares_at(
        self, grid: Any, prob: float = 0.95, kind: Kind | None = None, *, sample: Hashable = None
    ) -> SharesAt:
        """The shares at given values of the covariates, as a table with a `plot` of its own.

        Parameters
        ----------
        grid : data frame, mapping, or a covariate's name
            A row for each point; a name stands for that covariate's range. Covariates that it
            lacks are held at their median, or their commonest category.
        prob, kind
            As in `summary`.
        sample : optional
            By default the shares are averaged over the samples.
        """
        return shares_at(self, grid, sample, prob, self._computed(kind))

    def outcome(
        self, data: Any, column: Any, *, missing: Any = None, random_seed: Any = 0
    ) -> Outcome:
        """Each population's mean, or probabilities, of something that was not in the fit.

        It assumes no shape, only that the outcome is independent of the columns within a
        population, which is checked. It uses the fit's counts, labels and survey design.

        Parameters
        ----------
        data : data frame, or mapping from sample to data frame
            What was fitted, with its rows in the same order.
        column : column name or array_like
            Numbers or categories. Missing values are integrated out.
        missing, random_seed
            As in `fit`. By default, the codes for missing are those of all fitted columns.
        """
        if missing is None and (codes := self.setup.missing).keys() >= self.setup.categories.keys():
            missing = list(set.intersection(*map(set, codes.values())))
        found = outcome_of(self, data, column, missing, np.random.default_rng(random_seed))
        for note in found.notes:
            warnings.warn(note, verdict.FitWarning, stacklevel=2)
        return found

    def profiles(self, kind: Kind | None = None) -> pd.DataFrame:
        """The wide table of a latent class paper: each population's share and bin probabilities.

        It has a column for each population. `histograms` has the same with intervals.
        """
        return tables.profiles(self, kind)

    def plot_profiles(
        self, prob: float = 0.95, columns: Iterable[Any] | None = None, kind: Kind | None = None
    ) -> Any:
        """Draws the profile plot of a latent class paper, and returns an array of matplotlib axes.

        Items lie along the axis, with a line and intervals for each population. A yes/no item
        shows the probability of its last level, and a rating scale or measurement its mean. An
        unordered item has a place for each category. Items on different scales get a panel each.
        """
        from histmix_bayes.plots.profiles import plot_profiles

        table = item_profiles(self, prob, columns, self._computed(kind))
        shares = self.setup.overall(self.of_kind(kind).estimate)
        word = "population" if self.fit_statistics is None else "class"
        names = [f"{word} {name}" if isinstance(name, int) else name for name in self.populations]
        return plot_profiles(table, dict(zip(names, shares, strict=True)))

    def criteria(self) -> tables.Criteria:
        """The log-likelihood, AIC, BIC, entropy, G² and classification table of `model`.

        The first three can be compared only on the same bins. So they are NaN, with a warning,
        where the fit chose its own: compare numbers of populations with `select_k`, or give `bins`.
        """
        found = tables.criteria(self)
        if np.isnan(found["loglik"]):
            warnings.warn(tables.NOT_COMPARABLE, verdict.FitWarning, stacklevel=2)
        return found

    def plot_priors(self) -> Any:
        """Draws each prior that you stated over its exact posterior, and returns the axes."""
        from histmix_bayes.plots.diagnostic import plot_beliefs

        return plot_beliefs(beliefs(self))

    def report(self, prob: float = 0.95) -> str:
        """What `print` shows: what was fitted, the summary and the verdict."""
        return display.as_text(self.setup, self._tables(prob), verdict.verdict(self, self.notes))

    def methods(self) -> str:
        """A methods paragraph for a paper, with references, made from what this fit really did.

        It covers the model, the bins and their choice, the priors, the sampler and its convergence,
        the correction, the checks, each model in a range, and the version.
        """
        if not (text := self._methods()):
            raise ValueError(
                "This fit was saved by version 0.2.0 or earlier, which used other methods and "
                "kept no account of them. Fit the table again for a methods paragraph."
            )
        return text

    def linear_combinations(self) -> LinearCombinations:
        """After a repair of dependent measurements: the combinations that were cut, and where."""
        return LinearCombinations.of(self.setup.partition, self.setup.categories)

    def save(self, path: str | os.PathLike[str], data: bool = True) -> None:
        """Write the fit as one netCDF file, for `load` or ArviZ.

        A file that is already there is replaced only once the new one is whole.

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
            message = "The file will not hold your `classifier`, so it cannot predict new rows."
            warnings.warn(message, verdict.FitWarning, stacklevel=2)
        kept = self if data else self.without_rows()
        netcdf.write(replace(kept, kept_methods=self._methods()), path)

    def __getstate__(self) -> dict[str, Any]:
        return self.values  # without the model, which cannot be pickled and is rebuilt

    def __repr__(self) -> str:
        return self.report()

    def _repr_html_(self) -> str:
        lines, candidates = (
            verdict.verdict(self, self.notes),
            self.repair and self.repair.candidates,
        )
        return display.as_html(self.setup, self._tables(0.95), lines, candidates)

    def _methods(self) -> str:
        if self.kept_methods is not None:
            return self.kept_methods
        return methods(self, needs_correcting(self.setup))

    def _tables(self, prob: float) -> dict[str, pd.DataFrame]:
        tests = {"Accuracy of the tests:": self.accuracy(prob)} if self.setup.tests else {}
        caption = f"Log-odds against population {self.populations[bool(self.setup.tests)]}:"
        effects = {caption: self.effects(prob)} if self.setup.covariates else {}
        return {"": self.summary(prob)} | tests | effects

    def _computed(self, kind: Kind | None) -> Kind:
        """The kind that is given when this one is asked for."""
        return computed_kind(kind, self.kinds)

    def _tested_for(self, population: Hashable) -> Hashable:
        return self.populations[0] if population is None and self.setup.tests else population

    @property
    def _each_sample(self) -> Any:
        return slice(None) if self.setup.samples else 0
