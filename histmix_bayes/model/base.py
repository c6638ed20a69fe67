"""`Model`, and the protocols of its two parts.

All parameters are packed in one (rows, k) array. First comes the *state* of `kernels/layout.py`:
a row of weights for each sample, and the bins of each histogram. Then come any rows of the label
model's further parameters, and last those of the emission model.

A part is a frozen dataclass of plain values, whose arrays are marked as in `permutation.py`. That
is enough to renumber its populations, and to save it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

import numpy as np
from numpy.random import Generator

from histmix_bayes.binning.binned import Binned
from histmix_bayes.fisher.functionals import Expansion
from histmix_bayes.gibbs.constrained import ConstrainedChain
from histmix_bayes.gibbs.protocols import Chain
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.chain import Moves
from histmix_bayes.kernels.layout import Floats, Ints, Layout
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.model.entries import variable_entries
from histmix_bayes.permutation import ByPopulation

type Sampler = Literal["gibbs", "nuts"]
type Variables = dict[str, Any]  # PyMC's, by name


class Maximum(NamedTuple):
    """A model at the maximum of its likelihood."""

    parameters: Floats  # (rows, k)
    log_likelihood: float
    responsibilities: Floats  # (data rows, k): each row's probability of each population


class Description(NamedTuple):
    """What a methods paragraph says of a part of the model. Any of it may be empty."""

    model: str = ""  # a sentence
    prior: str = ""  # a sentence on its further parameters
    moves: str = ""  # to follow "sampled by", if its chain is not the usual one
    limit: str = ""  # a sentence, if the Bernstein–von Mises theorem does not cover it
    summary: str = ""  # a line of the printed fit
    sweeps: str = "Gibbs sweeps over the latent labels"  # the usual chain's first move
    weights: str = "shares"  # what the Dirichlet prior is on
    intervals: str = ""  # a sentence, if it changes how the intervals are made
    weight_prior: str = ""  # a sentence, if that prior is not fixed


class Part(Protocol):
    """What label models and emission models have in common.

    A compiled chain treats both parts in one pass. So `Model` asks its label model for `cost`,
    `chains`, `maximum` and `gaussian`, and one whose labels are independent given the weights
    hands the question on to the emission model.
    """

    kind: ClassVar[str]  # its key in a saved file

    @property
    def one_step(self) -> bool:
        """Whether the one-step correction applies. If not, the exact posterior is reported."""

    @property
    def description(self) -> Description:
        """Its part of the methods paragraph."""

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The name and shape of each of its further PyMC variables. The last axis has length k."""

    def start_rows(self, k: int) -> Floats:
        """(further rows, k): where those variables start."""

    def n_parameters(self, k: int) -> int:
        """How many free parameters it adds to those of the state."""

    def add_variables(self, model: "Model") -> Variables:
        """Adds its variables and their priors to the PyMC model in context."""

    def cost(self, model: "Model") -> float:
        """Rough nanoseconds for one transition. Work is planned from this, so that seeds repeat."""

    def chains(
        self, model: "Model", starts: Sequence[Floats], rngs: Sequence[Generator], moves: Moves
    ) -> Sequence[Chain]:
        """A chain on the posterior from each of these (rows, k) parameters."""

    def maximum(self, model: "Model", state: Floats) -> Maximum:
        """The highest maximum of the likelihood near the model's start and this state."""

    def gaussian(self, model: "Model", states: Floats) -> tuple[Floats, Floats]:
        """θ̂ (samples, k) and J̃⁻¹/n (samples · k, samples · k), near (m, rows, k) draws.

        The rows of any transition matrices follow the samples, in both.
        """


class LabelModel(Part, Protocol):
    """How the rows' latent labels arise."""

    @property
    def weights(self) -> str:
        """The name of the PyMC variable that the first rows of the state are."""

    @property
    def full_likelihood(self) -> bool:
        """Whether every row informs the histograms."""

    def weight_prior(self, model: "Model") -> Any:
        """The weights' (samples, k) Dirichlet concentrations, in the PyMC model in context."""

    @property
    def independent(self) -> bool:
        """Whether the labels of different rows are independent given the parameters.

        A classifier's score, the check of independence with its repair, and the one-step
        correction all rest on that.
        """

    def require_identified(self, binned: Binned) -> None:
        """Raises `NotIdentified` if no number of such rows would fix what is estimated."""

    def scattered(self, model: "Model", start: Floats, rng: Generator) -> Floats:
        """(rows, k) parameters for one chain, overdispersed about a start from `attached`."""

    def relabel(self, model: "Model", parameters: Floats) -> None:
        """Gives (m, rows, k) draws the order of the populations in the model's start, in place."""

    def separation(self, model: "Model", state: Floats) -> Floats:
        """(k,): the part of each label's variance that the rows explain, near this state."""

    def attached(
        self, mixture: "Model", optima: Sequence[Floats], prior: Prior, rng: Generator | None
    ) -> tuple["Model", Sequence[Floats]]:
        """The model with this label model, at its mode; and the states that its chains start at.

        `mixture` has Dirichlet shares, and these `optima`. Without `rng` the populations are
        settled, and no other optimum may be sought.
        """

    def shares(self, model: "Model", parameters: Floats) -> Floats:
        """(m, samples, k): the shares that are reported, at (m, rows, k) parameters."""

    def coefficients(self, model: "Model", parameters: Floats) -> Floats:
        """(m, samples + terms, k) centred intercepts and slopes, or else (m, 0, k)."""

    def expansion(self, model: "Model", parameters: Floats, rng: Generator) -> Expansion:
        """What the one-step correction needs, for these (m, rows, k) posterior draws.

        Its functional is the shares, followed by the coefficients. Its parameters are the state
        and the slopes, without any other rows. A label model that pools the samples gives its
        prior on their weights as pseudo-counts: the correction then keeps the pooling.
        """

    def monitored(self, model: "Model", parameters: Floats) -> Floats:
        """(m, samples and more, k): the shares, and then whatever else must converge."""

    def observe(self, model: "Model", variables: Variables) -> None:
        """Adds the observed `bins`, with the labels summed out, to the PyMC model in context."""


class EmissionModel(Part, Protocol):
    """How a row's bins arise given its label."""

    def as_mixture(self, layout: Layout, parameters: Floats) -> Floats:
        """The (state rows, classes) state of a plain mixture with the same law of a row."""

    def as_mixture_variables(
        self, layout: Layout, weights: Any, variables: Variables
    ) -> tuple[Any, Any]:
        """The same in PyMC: (..., classes) weights and (classes, columns, bins) histograms."""

    def responsibilities(self, cells: Cells, parameters: Floats) -> Floats:
        """(cells, k): the probability of each label given the cell's bins and its weights."""

    def with_outcome(self, mixture: "Model", starts: Sequence[Floats]) -> "Model":
        """`mixture` with this emission model, and a last column that depends on the label alone.

        It starts at or near the best of `starts`, of which the first extends the fit's mean state.
        """


@dataclass(frozen=True, eq=False)
class Model:
    """All that defines a posterior, as plain values: the rows, the priors and the two parts."""

    binned: Binned
    concentrations: ByPopulation  # the Dirichlet priors, laid out as a state
    start: ByPopulation  # the state at the mode
    label_model: LabelModel
    emission_model: EmissionModel
    constraint: ByPopulation | None = None  # the posterior is truncated to Σ state · this > 0
    sampler: Sampler = "gibbs"

    @property
    def parts(self) -> tuple[Part, Part]:
        """The label model and the emission model, in the order of their parameters."""
        return self.label_model, self.emission_model

    @property
    def fixed(self) -> Ints:
        """The populations that labels, priors or the constraint tell apart."""
        return self.binned.cells.fixed if self.constraint is None else np.arange(self.binned.k)

    @cached_property
    def entries(self) -> dict[str, Ints]:
        """For each free PyMC variable, where its entries are in the flattened parameters."""
        shapes = self.label_model.shapes | self.emission_model.shapes
        return variable_entries(self.binned.layout, self.binned.k, self.label_model.weights, shapes)

    @property
    def cost(self) -> float:
        """Rough nanoseconds for one transition."""
        return self.label_model.cost(self)

    @property
    def n_parameters(self) -> int:
        """The number of free parameters."""
        k = self.binned.k
        return self.binned.layout.n_parameters(k) + sum(p.n_parameters(k) for p in self.parts)

    def parameters(self, state: Floats) -> Floats:
        """The (rows, k) parameters: this state, with both parts' starting values below it."""
        return np.vstack([state, *(part.start_rows(self.binned.k) for part in self.parts)])

    def chains(
        self, starts: Sequence[Floats], rngs: Sequence[Generator], moves: Moves = "auto"
    ) -> Sequence[Chain]:
        """A chain on the posterior from each of these (rows, k) parameters."""
        if self.constraint is None:
            return self.label_model.chains(self, starts, rngs, moves)
        free = replace(self, constraint=None)

        def restart(rng: Generator) -> Chain:
            return free.chains([self.parameters(self.start)], [rng], moves)[0]

        return [
            ConstrainedChain(chain, partial(restart, rng), self.constraint)
            for chain, rng in zip(free.chains(starts, rngs, moves), rngs, strict=True)
        ]

    def relabel(self, parameters: Floats) -> None:
        """Gives (m, rows, k) draws the order of the populations that `start` has, in place."""
        self.label_model.relabel(self, parameters)
