"""Several samples, whose shares are drawn from one distribution that is learned.

    θ[s] ~ Dirichlet(α),    αⱼ = 1/S + Eⱼ / E₀,    E₀, ..., E_k ~ Exponential(1)

for S samples. The distribution has the centre μ = α / Σα, and a share has the variance
μ (1 − μ) / (1 + Σα). A priori the centre is nearly uniform, and each αⱼ has a median near 1, the
flat prior's value, with a tail heavy enough for samples that are all alike. The least value, 1/S,
divides the one row that a flat prior adds to a population among the samples.

Given the weights, the labels follow another label model: the one `within` the samples.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.random import Generator

from histmix_bayes.binning.binned import Binned
from histmix_bayes.fisher.functionals import Expansion
from histmix_bayes.gibbs.driver import run_chains
from histmix_bayes.gibbs.protocols import Chain, DirichletChain
from histmix_bayes.kernels.chain import Moves
from histmix_bayes.kernels.dependent_pairs import PairWork
from histmix_bayes.kernels.hamiltonian import TRIAL_LENGTH
from histmix_bayes.kernels.hierarchical import CollapsedChain, Groups, update_given_weights
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.model.base import Description, LabelModel, Maximum, Model, Variables
from histmix_bayes.model.concentration import add_concentrations
from histmix_bayes.model.constants import CUT_SWEEPS, ROWS_FOR_EACH_SAMPLE
from histmix_bayes.model.emissions.dependent_pairs import DependentPairs
from histmix_bayes.permutation import ByPopulation


def are_many_and_small(sizes: Floats) -> bool:
    """Whether samples of these sizes are too many for methods that expand in each one's size.

    The errors of such an expansion add up over the samples, and are small beside the overall
    standard error only if the samples are fewer than the rows in each (Neyman and Scott 1948).
    """
    return len(sizes) > 1 and bool(np.median(sizes) < ROWS_FOR_EACH_SAMPLE * len(sizes))


@dataclass(frozen=True, eq=False)
class HierarchicalShares:
    """The label model `within`, with a learned prior on its weights. α is its last row."""

    within: LabelModel
    start: ByPopulation  # (1, k): α
    many_and_small: bool  # as `are_many_and_small` says

    kind: ClassVar[str] = "hierarchical"
    independent: ClassVar[bool] = True

    @property
    def weights(self) -> str:
        """Those of the model within."""
        return self.within.weights

    @property
    def full_likelihood(self) -> bool:
        """As in the model within."""
        return self.within.full_likelihood

    @property
    def one_step(self) -> bool:
        """As in the model within."""
        return self.within.one_step

    @property
    def description(self) -> Description:
        """That of the model within, with the distribution of the samples' weights."""
        within = self.within.description
        return within._replace(
            weight_prior=f"The samples' {within.weights} were drawn from one Dirichlet(α) "
            "distribution, which pools them partially. With S samples, each αⱼ − 1/S was a priori "
            "the ratio of a standard exponential variable of its own to a common one.",
            moves=within.moves
            or "Gibbs sweeps over the latent labels, with Metropolis steps for α in which the "
            "shares were integrated out"
            * self.many_and_small,
            limit=within.limit
            or "The theorem is about large samples. These are many and small, so the Gaussian "
            "keeps their learned distribution as a prior."
            * self.many_and_small,
            intervals="The samples were small. So any correction or range was computed with the "
            "samples merged into groups by one posterior draw of their shares, and was carried "
            "back by multiplying all samples' odds by one factor." * self.many_and_small,
            summary=" ".join(
                ["The samples' shares are partially pooled; see between().", within.summary]
            ).strip(),
        )

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Those of the model within, and `alpha` (k,)."""
        return self.within.shapes | {"alpha": self.start.shape[1:]}

    def start_rows(self, k: int) -> Floats:
        """(rows of the model within + 1, k)."""
        return np.vstack([self.within.start_rows(k), self.start])

    def n_parameters(self, k: int) -> int:
        """Criteria of fit are those of the likelihood, in which each sample's weights are free."""
        return self.within.n_parameters(k)

    def require_identified(self, binned: Binned) -> None:
        """As in the model within."""
        self.within.require_identified(binned)

    def scattered(self, model: Model, start: Floats, rng: Generator) -> Floats:
        """As in the model within."""
        return self.within.scattered(model, start, rng)

    def relabel(self, model: Model, parameters: Floats) -> None:
        """As in the model within."""
        self.within.relabel(model, parameters)

    def separation(self, model: Model, state: Floats) -> Floats:
        """As in the model within."""
        return self.within.separation(model, state)

    def attached(
        self, mixture: Model, optima: Sequence[Floats], prior: Prior, rng: Generator | None
    ) -> tuple[Model, Sequence[Floats]]:
        """Flat priors on many small samples move the mode far, so a short chain then finds it.

        The α that it finds becomes the weights' `concentrations`. Later steps that take a fixed
        prior, such as an outcome or an alternative model, are then empirical Bayes.
        """
        model, optima = self.within.attached(mixture, optima, prior, rng)
        within: Any = model.label_model
        model = replace(model, label_model=replace(self, within=within))
        if not self.many_and_small:
            return model, optima
        chains = model.chains([model.parameters(model.start)], [np.random.default_rng(0)])
        draws = run_chains(chains, TRIAL_LENGTH, 2 * TRIAL_LENGTH, model.relabel).pooled
        layout, concentrations = model.binned.layout, model.concentrations.copy()
        alpha = concentrations[: layout.n_samples] = np.median(draws[:, self._row(model)], axis=0)
        start, slopes = np.split(draws[:, : self._row(model)].mean(axis=0), [layout.n_rows])
        within = replace(within, start=slopes) if len(slopes) else within
        fitted = replace(self, within=within, start=alpha[None])
        model = replace(model, concentrations=concentrations, start=start, label_model=fitted)
        return model, [start]

    def shares(self, model: Model, parameters: Floats) -> Floats:
        """(m, samples, k), as in the model within."""
        return self.within.shares(model, parameters[:, : self._row(model)])

    def coefficients(self, model: Model, parameters: Floats) -> Floats:
        """As in the model within."""
        return self.within.coefficients(model, parameters[:, : self._row(model)])

    def expansion(self, model: Model, parameters: Floats, rng: Generator) -> Expansion:
        """That of the model within, with rows of known label that keep the pooling.

        Dirichlet(α) is a flat prior with α − 1 such rows, and the flat part is corrected as ever.
        Many small samples take no step, and need all of α to keep their information finite.
        """
        row = self._row(model)
        expansion = self.within.expansion(model, parameters[:, :row], rng)
        flat = 0 if self.many_and_small else 1
        return expansion._replace(pseudo_counts=(parameters[:, [row]] - flat).clip(0))

    def monitored(self, model: Model, parameters: Floats) -> Floats:
        """Those of the model within. Many small samples mix most slowly in their mean, and in α."""
        values = self.within.monitored(model, parameters[:, : self._row(model)])
        if not self.many_and_small:
            return values
        mean = values[:, : model.binned.layout.n_samples].mean(axis=1, keepdims=True)
        return np.hstack([values, mean, parameters[:, [self._row(model)]]])

    def weight_prior(self, model: Model) -> Any:
        """Adds `alpha`, and repeats it for each sample."""
        alpha = add_concentrations(self.start[0], _least(model), model.sampler)
        return pt.broadcast_to(alpha, (model.binned.layout.n_samples, model.binned.k))

    def add_variables(self, model: Model) -> Variables:
        """Those of the model within, and the likelihood of any labels that count in the shares."""
        variables, binned = self.within.add_variables(model), model.binned
        if (known := binned.known_shares[: binned.layout.n_samples]).any():
            pm.Potential("labelled", (known * pt.log(variables[self.weights])).sum())
        return variables

    def observe(self, model: Model, variables: Variables) -> None:
        """As in the model within."""
        self.within.observe(model, variables)

    def cost(self, model: Model) -> float:
        """That of the collapsed sweeps, or else of the chain within."""
        if not self._collapses(model):
            return self.within.cost(model)
        groups, k = _groups(model), model.binned.k
        return groups.sweep_cost(k) * (groups.repeats(k) if self.full_likelihood else CUT_SWEEPS)

    def chains(
        self, model: Model, starts: Sequence[Floats], rngs: Sequence[Generator], moves: Moves
    ) -> Sequence[Chain]:
        """Collapsed sweeps for many small samples; otherwise the chains within, and α in turn."""
        row, least = self._row(model), _least(model)

        def within() -> Sequence[Any]:
            others = [np.delete(start, row, axis=0) for start in starts]
            return self.within.chains(replace(model, label_model=self.within), others, rngs, moves)

        if not self._collapses(model):
            return [
                AlternatingChain(chain, start, row, model.binned.layout.n_samples, rng)
                for chain, start, rng in zip(within(), starts, rngs, strict=True)
            ]
        groups, bin_prior = _groups(model), model.concentrations[len(model.binned.sizes) :]
        emissions = model.emission_model

        def pairs(start: Floats) -> PairWork | None:
            if not isinstance(emissions, DependentPairs):
                return None
            return emissions.work(model.binned.cells, start)

        chains = [
            CollapsedChain(groups, bin_prior, least, start, rng, pairs(start))
            for start, rng in zip(starts, rngs, strict=True)
        ]
        return chains if self.full_likelihood else [*map(NestedChain, within(), chains)]

    def maximum(self, model: Model, state: Floats) -> Maximum:
        """That of the model within."""
        return self.within.maximum(replace(model, label_model=self.within), state)

    def gaussian(self, model: Model, states: Floats) -> tuple[Floats, Floats]:
        """That of the model within. Small samples have no maximum of their own, so they get α."""
        binned = model.binned
        if self.many_and_small:
            known = np.zeros(model.start.shape) if binned.user_prior is None else binned.user_prior
            rows = self.start.repeat(binned.layout.n_samples, axis=0)
            binned = replace(binned, user_prior=np.vstack([rows, known[len(rows) :]]))
        return self.within.gaussian(replace(model, binned=binned, label_model=self.within), states)

    def _row(self, model: Model) -> int:
        """The row of α in the parameters."""
        return model.binned.layout.n_rows + len(self.within.start_rows(model.binned.k))

    def _collapses(self, model: Model) -> bool:
        """The collapsed sweeps draw histograms and pairs' tables, but no further parameter."""
        wanted = self.many_and_small or not self.full_likelihood
        return wanted and not model.emission_model.shapes


class AlternatingChain:
    """A transition of a chain under Dirichlet(α) weights, and then an update of α given them."""

    def __init__(
        self, chain: DirichletChain, start: Floats, row: int, n_samples: int, rng: Generator
    ) -> None:
        self._chain, self._row, self._n_samples, self._rng = chain, row, n_samples, rng
        self._alpha, self._scratch = start[row].copy(), np.empty(start.shape[1])

    @property
    def hamiltonian(self) -> bool:
        """As in the chain within."""
        return bool(self._chain.hamiltonian)

    def draw(self, n: int, thin: int = 1, tune: bool = False) -> Floats:
        """The next (n, rows, k) parameters. α moves once for each, however they are thinned."""
        draws, alphas = [], np.empty((n, len(self._alpha)))
        for alpha in alphas:
            self._chain.set_weight_prior(self._alpha)
            draws.append(self._chain.draw(1, thin, tune)[0])
            weights, least = draws[-1][: self._n_samples], 1 / self._n_samples
            update_given_weights(self._alpha, weights, least, self._scratch, self._rng)
            alpha[:] = self._alpha
        return np.insert(draws, self._row, alphas, axis=1)


@dataclass(frozen=True)
class NestedChain:
    """For a cut posterior: each draw of the histograms gets a short chain of the weights and α."""

    outer: Chain  # whose weights, drawn under a fixed α, are only where each short chain starts
    inner: CollapsedChain

    hamiltonian = False

    def draw(self, n: int, thin: int = 1, tune: bool = False) -> Floats:
        """The next (n, rows, k) parameters. Thinning lengthens the short chains."""
        return self.inner.given_histograms(self.outer.draw(n), int(thin) * CUT_SWEEPS)


def _least(model: Model) -> float:
    return 1 / model.binned.layout.n_samples


def _groups(model: Model) -> Groups:
    binned, emissions, n_samples = model.binned, model.emission_model, model.binned.layout.n_samples
    if binned.covariates is None:
        n_pairs = len(emissions.histograms) if isinstance(emissions, DependentPairs) else 0
        return Groups(binned.cells, np.arange(n_samples), np.empty((n_samples, 0)), n_pairs)
    keys = np.column_stack([binned.rows.samples, binned.covariates])
    keys, groups = np.unique(keys, axis=0, return_inverse=True)
    grouped = replace(binned, samples=groups, sample_names=(*range(len(keys)),), user_prior=None)
    return Groups(grouped.cells, keys[:, 0].astype(int), keys[:, 1:])
