"""The cut posterior p(ω | labelled rows) p(θ | ω, unlabelled rows), on a single coordinate.

The unlabelled rows do not feed back into the histograms ω. So where a class has moved, they cannot
bend a rare class's histogram to absorb the misfit, and inflate its share.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.random import Generator
from scipy.special import log_softmax, softmax

from histmix_bayes.fisher.functionals import Expansion
from histmix_bayes.gibbs.protocols import Chain
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.chain import Moves
from histmix_bayes.kernels.layout import TINY, Floats
from histmix_bayes.kernels.shares import expected_sizes
from histmix_bayes.model.base import Description, Model
from histmix_bayes.model.constants import CUT_REFITS, CUT_ROUNDS
from histmix_bayes.model.emissions.histograms import Histograms
from histmix_bayes.model.labels.dirichlet import DirichletShares

# These shape the inner chain's proposal, and so change only how often it is accepted.
_SCORING_STEPS = 6
_FREEDOM = 6  # of its Student's t distribution


@dataclass(frozen=True, eq=False)
class CutShares(DirichletShares):
    """Dirichlet shares whose rows do not feed back into the histograms (Plummer 2015)."""

    kind: ClassVar[str] = "cut"
    full_likelihood: ClassVar[bool] = False

    @staticmethod
    def suits(mixture: Model) -> bool:
        """Whether only a reference tells the classes apart, and they could have moved.

        That is on one coordinate with more bins than classes; with no more, any histograms fit.
        """
        binned = mixture.binned
        return (
            len(binned.partition.coordinates) == 1
            and binned.layout.levels[0] > binned.k == len(binned.labelled)
            and not binned.labels_in_shares
            and mixture.constraint is None
            and type(mixture.emission_model) is Histograms  # its chain draws from Dirichlet laws
        )

    @property
    def description(self) -> Description:
        """The cut, its chain, and what it means for the limit."""
        return Description(
            "Each class's histogram was learned from its labelled rows alone, and the shares were "
            "sampled given each draw of the histograms (a cut posterior; Plummer 2015).",
            moves="direct draws of the histograms and a short Metropolis chain for the shares",
            limit="This is a cut posterior, which the theorem does not cover: its limit can be "
            "wider.",
        )

    def expansion(self, model: Model, parameters: Floats, rng: Generator) -> Expansion:
        """The weights, expanded at states whose histograms have seen all rows."""
        states = _refitted(model.binned.cells, model.concentrations, parameters, rng)
        return super().expansion(model, states, rng)

    def cost(self, model: Model) -> float:
        """That of the inner chain's rounds."""
        return CUT_ROUNDS * super().cost(model)

    def chains(
        self, model: Model, starts: Sequence[Floats], rngs: Sequence[Generator], moves: Moves
    ) -> Sequence[Chain]:
        """Independent draws, which need no start."""
        return [CutChain(model.binned.cells, model.concentrations, rng) for rng in rngs]


class CutChain:
    """Independent draws: ω from its Dirichlet law, and then θ by a short chain given that ω."""

    hamiltonian = False

    def __init__(self, cells: Cells, prior: Floats, rng: Generator) -> None:
        self._layout, self._rng, self._counts = cells.layout, rng, counts_by_sample(cells)
        self._concentrations = prior + cells.known_counts(prior.shape[1])

    def draw(self, n: int, thin: int = 1, tune: bool = False) -> Floats:
        """(n, rows, k) states. They need neither thinning nor tuning."""
        n_samples, a = self._layout.n_samples, self._concentrations
        states = np.maximum(self._rng.standard_gamma(a, (n, *a.shape)), TINY)
        omega = states[:, n_samples:]
        omega /= omega.sum(axis=1, keepdims=True)
        states[:, :n_samples] = shares_given(omega, self._counts, a[:n_samples], self._rng)
        return states


def counts_by_sample(cells: Cells) -> Floats:
    """(samples, bins): the unlabelled individuals of a model that has one coordinate."""
    counts = np.zeros((cells.layout.n_samples, cells.layout.levels[0]))
    np.add.at(counts, (cells.samples, cells.codes[:, 0]), cells.counts)
    return counts


def shares_given(omega: Floats, counts: Floats, prior: Floats, rng: Generator) -> Floats:
    """A (samples, k) draw of θ for each of (m, bins, k) histograms, under Dirichlet(`prior`).

    θ = softmax(y), where y has the log-density Σ counts · log(ωθ) + Σ prior · log θ − (Σy)² / 2.
    The last term only fixes the level of y. Each round is a Metropolis step that proposes from a t
    distribution about the mode, which suits classes that overlap; a Gibbs sweep, which suits those
    that do not; and a Metropolis step for one share that may be near 0.
    """
    mode, curvature = _mode(omega, counts, prior)
    root, (m, n_samples, k) = np.linalg.cholesky(curvature), mode.shape
    inverse = np.linalg.inv(root)

    def proposal() -> Floats:
        scales = np.sqrt(_FREEDOM / rng.chisquare(_FREEDOM, (m, n_samples, 1)))
        return mode + scales * np.einsum("msj,msjl->msl", rng.standard_normal(mode.shape), inverse)

    def log_ratio(y: Floats) -> Floats:
        """Of the target's density to the proposal's."""
        logs = log_softmax(y, axis=2)
        target = (counts * np.log(np.exp(logs) @ omega.mT)).sum(axis=2) + (prior * logs).sum(axis=2)
        distance = (np.einsum("msj,msjl->msl", y - mode, root) ** 2).sum(axis=2)
        return target - y.sum(axis=2) ** 2 / 2 + (_FREEDOM + k) / 2 * np.log1p(distance / _FREEDOM)

    y = mode
    for _ in range(CUT_ROUNDS):
        proposed = proposal()
        gain = log_ratio(proposed) - log_ratio(y) + rng.standard_exponential((m, n_samples))
        y = np.where(gain[..., None] > 0, proposed, y)
        labels = rng.multinomial(counts.astype(np.int64), _responsibilities(omega, y))
        sizes = np.maximum(rng.standard_gamma(prior + labels.sum(axis=2)), TINY)
        y = np.log(_with_one_redrawn(omega, counts, prior, sizes, softmax(mode, axis=2), rng))
        y += rng.standard_normal((m, n_samples, 1)) / k - y.mean(axis=2, keepdims=True)
    return np.maximum(softmax(y, axis=2), TINY)


def _refitted(cells: Cells, prior: Floats, states: Floats, rng: Generator) -> Floats:
    """(m, rows, k) cut `states`, with histograms drawn again from all rows, given their shares.

    The correction is a linear step, so it needs to start where the model fits the rows. The
    shares are held, and so the histograms cannot carry them off.
    """
    n_samples, counts, states = cells.layout.n_samples, counts_by_sample(cells), states.copy()
    shares, omega = states[:, :n_samples], states[:, n_samples:]
    known = (prior + cells.known_counts(prior.shape[1]))[n_samples:]
    for _ in range(CUT_REFITS):
        expected = omega * ((counts / (shares @ omega.mT)).mT @ shares)
        omega[:] = np.maximum(rng.standard_gamma(known + expected), TINY)
        omega /= omega.sum(axis=1, keepdims=True)
    return states


def _with_one_redrawn(
    omega: Floats, counts: Floats, prior: Floats, sizes: Floats, mode: Floats, rng: Generator
) -> Floats:
    """A Metropolis step from shares proportional to `sizes`, which leaves the others' ratios alone.

    Class j is picked with odds 1 / modeⱼ. Its share u is proposed from its prior times (1 − u)ᶜ,
    where c = priorⱼ / modeⱼ.
    """
    waits = mode * rng.standard_exponential(mode.shape)
    picked = waits == waits.min(axis=2, keepdims=True)
    a, c = ((values * picked).sum(axis=2, keepdims=True) for values in (prior, prior / mode))
    b = prior.sum(axis=1, keepdims=True) - a
    odds = np.maximum(rng.standard_gamma(a), TINY) / np.maximum(rng.standard_gamma(b + c), TINY)
    both = np.array(
        [sizes, np.where(picked, odds * (sizes * ~picked).sum(2, keepdims=True), sizes)]
    )
    both = np.maximum(both / both.sum(axis=3, keepdims=True), TINY)
    old, new = (counts * np.log(both @ omega.mT)).sum(3) - c[..., 0] * np.log(
        (both * ~picked).sum(3)
    )
    accepted = new - old + rng.standard_exponential(old.shape) > 0
    return np.where(accepted[..., None], both[1], both[0])


def _mode(omega: Floats, counts: Floats, prior: Floats) -> tuple[Floats, Floats]:
    """The (m, samples, k) mode of y by Fisher scoring, and the (m, samples, k, k) curvature."""
    sizes = expected_sizes(omega, counts, prior)
    # The prior acts as so many rows of each class, which are put below the bins.
    y, weights = np.log(sizes), np.hstack([counts, prior])[..., None]
    known = np.broadcast_to(np.eye(y.shape[2]), (*y.shape, y.shape[2]))
    for _ in range(_SCORING_STEPS):
        chances = np.concatenate([_responsibilities(omega, y), known], axis=2)
        scores = chances - softmax(y, axis=2)[:, :, None]
        curvature = (weights * scores).mT @ scores + 1
        steps = np.linalg.solve(curvature, (weights * scores).sum(axis=2)[..., None])[..., 0]
        y += steps / np.maximum(np.abs(steps).max(axis=2, keepdims=True), 1)
    return y - y.mean(axis=2, keepdims=True), curvature


def _responsibilities(omega: Floats, y: Floats) -> Floats:
    """(m, samples, bins, k): each class's part of each bin, at the shares softmax(y)."""
    joint = omega[:, None] * softmax(y, axis=2)[:, :, None]
    return joint / joint.sum(axis=3, keepdims=True)
