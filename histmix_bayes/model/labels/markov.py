"""A hidden Markov model: within a sequence, each row's label depends on the one before it.

    z₀ ~ Categorical(δ),    zₜ | zₜ₋₁ = i ~ Categorical(Q[i]),    δ, Q[i] ~ Dirichlet

Sequences are independent. There is one transition matrix Q, or one for each step. Cutting the rows
into bins leaves δ and Q as they are, so the histograms need no assumed shape (Gassiat, Rousseau and
Vernet 2018, section 5.2). The shares are δ Qᵗ, averaged over the observed times t.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.random import Generator

from histmix_bayes.binning.binned import Binned
from histmix_bayes.fisher.identification import NotIdentified
from histmix_bayes.fisher.markov import gaussian_limit, identifies_transitions
from histmix_bayes.gibbs.protocols import Chain
from histmix_bayes.kernels.chain import Moves
from histmix_bayes.kernels.constants import TRANSITION_CONCENTRATION
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.markov import MarkovLikelihood
from histmix_bayes.kernels.markov_chain import markov_chains, transition_cost
from histmix_bayes.kernels.markov_search import markov_starts
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.relabel import relabel
from histmix_bayes.kernels.separation import explained_variance
from histmix_bayes.model.base import Description, Maximum, Model, Variables
from histmix_bayes.model.labels.dirichlet import DirichletShares
from histmix_bayes.model.sequences import observe_sequences
from histmix_bayes.model.variables import add_dirichlet, coordinates
from histmix_bayes.permutation import ByPair


@dataclass(frozen=True, eq=False)
class MarkovShares(DirichletShares):
    """The Dirichlet weights are the `initial` distribution, and `transition` follows the state."""

    start: ByPair  # (matrices, k, k): the transition matrices at the mode
    poststratify: bool = True  # whether labelled rows may be taken for a random sample

    kind: ClassVar[str] = "markov"
    weights: ClassVar[str] = "initial"
    independent: ClassVar[bool] = False

    @classmethod
    def of(cls, k: int, n_matrices: int, poststratify: bool) -> "MarkovShares":
        """The model before its mode is known."""
        return cls(np.full((n_matrices, k, k), 1 / k), poststratify)

    @property
    def one_step(self) -> bool:
        """It does not apply: in simulations it widened the intervals, and raised the error."""
        return False

    @property
    def description(self) -> Description:
        """The chain, the prior of its transitions, and its moves."""
        matrices = "one transition matrix" + " for each wave" * (len(self.start) > 1)
        return Description(
            f"Within a sequence the population followed a first-order Markov chain with {matrices} "
            "(a hidden Markov model), and the rows were independent given their populations. The "
            "shares are the chain's expected ones, averaged over the observed times.",
            "Each row of a transition matrix had a symmetric "
            f"Dirichlet({TRANSITION_CONCENTRATION:g}) prior.",
            sweeps="Gibbs sweeps with forward filtering and backward sampling (Chib 1996)",
            weights="initial distribution",
        )

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """`transition` is (k, k), or (matrices, k, k) if there are several."""
        return {"transition": self.start.shape[len(self.start) == 1 :]}

    def start_rows(self, k: int) -> Floats:
        """(matrices · k, k): the rows of the transition matrices."""
        return self.start.reshape(-1, k)

    def n_parameters(self, k: int) -> int:
        """k (k − 1) for each matrix."""
        return len(self.start) * k * (k - 1)

    def likelihood(self, binned: Binned, merged: bool = True) -> MarkovLikelihood:
        """That of these rows. Unless it is `merged`, each row counts once and has its own label."""
        tree = binned.tree if merged else binned.unmerged_tree
        return MarkovLikelihood(tree, binned.k, len(self.start))

    def mode(self, model: Model) -> Floats:
        """The Markov state at which the model starts."""
        return self.markov_states(model.parameters(model.start))

    def markov_states(self, parameters: Floats) -> Floats:
        """(..., rows, k) parameters with the transitions above the bins, as the kernels want."""
        return parameters.take(self._order(parameters.shape[-2]), axis=-2)

    def parameters(self, states: Floats) -> Floats:
        """The inverse of `markov_states`."""
        return states.take(self._order(states.shape[-2]).argsort(), axis=-2)

    def _order(self, n_rows: int) -> Ints:
        return np.append(0, np.roll(np.arange(1, n_rows), self.start[..., 0].size))

    def require_identified(self, binned: Binned) -> None:
        """The transitions must be identified by the rows and any labels, without help of priors."""
        if identifies_transitions(binned.tree, binned.k, len(self.start)):
            return
        longest = np.bincount(binned.tree.sequence_of, binned.tree.row_counts > 0).max()
        raise NotIdentified(
            f"The transitions between {binned.k} states are not identified: different ones fit "
            f"equally well, however many sequences there are. The longest has {longest:,.0f} times "
            f"with a value, and the columns have {binned.layout.column_levels.tolist()} bins or "
            "levels. One column needs three or more consecutive times, and more if it has fewer "
            "levels than there are states. Use more times, more columns or a smaller k."
        )

    def attached(
        self, mixture: Model, optima: Sequence[Floats], prior: Prior, rng: Generator | None
    ) -> tuple[Model, Sequence[Floats]]:
        """The order of the rows may favour quite other histograms, so the search starts afresh.

        Each chain's start has its own transition matrices.
        """
        binned = mixture.binned
        starts = markov_starts(
            self.likelihood(binned),
            self.likelihood(binned.screened() if len(self.start) == 1 else binned),
            binned.cells,
            mixture.concentrations,
            optima[0],
        )
        parameters = self.parameters(np.array(starts))
        state, rows = np.split(parameters[0], [binned.layout.n_rows])
        fitted = replace(self, start=rows.reshape(self.start.shape))
        return replace(mixture, start=state, label_model=fitted), list(parameters)

    def scattered(self, model: Model, start: Floats, rng: Generator) -> Floats:
        """A draw given a quarter of the expected counts at `start`, with or without transitions."""
        likelihood = self.likelihood(model.binned)
        start = model.parameters(start) if start.shape == model.start.shape else start
        counts = likelihood.expect(self.markov_states(start))[1]
        drawn = rng.standard_gamma(counts / 4 + likelihood.prior(model.concentrations))
        return self.parameters(likelihood.layout.normalise(drawn))

    def relabel(self, model: Model, parameters: Floats) -> None:
        """Matches the histograms, weighted equally, since a series says little of its start."""
        layout, k, m = model.binned.layout, model.binned.k, len(parameters)
        states = np.concatenate([model.start[None], parameters[:, : layout.n_rows]])
        states[:, 0] = 1 / k
        orders = relabel(layout, states[1:], states[0], model.fixed)
        parameters[:] = np.take_along_axis(parameters, orders[:, None], axis=2)
        matrices = parameters[:, layout.n_rows :].reshape(m, -1, k, k)
        matrices = np.take_along_axis(matrices, orders[:, None, :, None], axis=2)
        parameters[:, layout.n_rows :] = matrices.reshape(m, -1, k)

    def shares(self, model: Model, parameters: Floats) -> Floats:
        """(m, 1, k): the expected shares, averaged over the observed times."""
        return self.likelihood(model.binned).shares(self.markov_states(parameters))[:, None]

    def monitored(self, model: Model, parameters: Floats) -> Floats:
        """The shares, and the rows of the transition matrices."""
        transitions = parameters[:, model.binned.layout.n_rows :]
        return np.hstack([self.shares(model, parameters), transitions])

    def separation(self, model: Model, state: Floats) -> Floats:
        """That of the smoothed probabilities at the mode."""
        smoothed = self.likelihood(model.binned, merged=False).smoothed(self.mode(model))
        return explained_variance(smoothed, model.binned.tree.row_counts)

    def add_variables(self, model: Model) -> Variables:
        """Adds `initial` (population) and `transition` ([step,] from_population, population)."""
        graph, shape = pm.modelcontext(None), self.shapes["transition"]
        graph.add_coord("from_population", coordinates(model.binned.populations))
        dims = ("step", "from_population", "population")[-len(shape) :]
        if "step" in dims:
            graph.add_coord("step", range(1, len(self.start) + 1))
        prior, start = np.full(shape, TRANSITION_CONCENTRATION), self.start.reshape(shape)
        return {
            "initial": add_dirichlet(
                "initial", model.concentrations[0], model.start[0], dims[-1:], model.sampler
            ),
            "transition": add_dirichlet("transition", prior, start, dims, model.sampler),
        }

    def observe(self, model: Model, variables: Variables) -> None:
        """The rows have the forward likelihood."""
        transitions = pt.reshape(variables["transition"], self.start.shape)
        observe_sequences(model.binned, variables["initial"], transitions, variables["omega"])

    def cost(self, model: Model) -> float:
        """That of the moves that the chains will make."""
        likelihood = self.likelihood(model.binned)
        return transition_cost(likelihood, likelihood.prior(model.concentrations), self.mode(model))

    def chains(
        self, model: Model, starts: Sequence[Floats], rngs: Sequence[Generator], moves: Moves
    ) -> Sequence[Chain]:
        """Gibbs sweeps over whole paths, with Hamiltonian moves where they pay."""
        likelihood, mode = self.likelihood(model.binned), self.mode(model)
        return markov_chains(
            likelihood,
            likelihood.prior(model.concentrations),
            mode,
            self.markov_states(np.array(starts)),
            self._order(len(mode)).argsort(),
            rngs,
            moves,
        )

    def maximum(self, model: Model, state: Floats) -> Maximum:
        """By EM from the mode. The responsibilities are the smoothed probabilities."""
        found = self.likelihood(model.binned).em(self.mode(model), 0.0, 1e-7, 1000)
        smoothed = self.likelihood(model.binned, merged=False).smoothed(found.state)
        return Maximum(self.parameters(found.state), found.objective, smoothed)

    def gaussian(self, model: Model, states: Floats) -> tuple[Floats, Floats]:
        """The shares and then the rows of the transition matrices, with their joint covariance."""
        estimate = self.markov_states(self.maximum(model, model.start).parameters)
        return gaussian_limit(self.likelihood(model.binned), estimate)


def markov_part(model: Model) -> MarkovShares:
    """The label model of rows that are in sequences."""
    assert isinstance(model.label_model, MarkovShares)
    return model.label_model
