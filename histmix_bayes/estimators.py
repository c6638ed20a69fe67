"""The paper's point estimators behind one interface: `estimator(cells, k, settings, rng)`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from histmix_bayes.fisher.correction import project_to_simplex
from histmix_bayes.fisher.influence import influence
from histmix_bayes.gibbs.driver import short_chain
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.chain import Moves
from histmix_bayes.kernels.em import run_em
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.search import find_modes
from histmix_bayes.kernels.spectral import spectral_estimate
from histmix_bayes.kernels.starts import pooled, spectral_start
from histmix_bayes.limits import MAX_DRAWS, MAX_STARTS, read_integer

_SAME_OPTIMUM = 0.05  # in log-likelihood: starts that end this near the best count as reaching it
_MOST_KEPT = 1000  # states held at once; a longer chain is thinned more
_THIN = 3  # sweeps for each draw that is asked for


@dataclass
class Settings:
    """The prior and the effort. Each estimator takes what applies to it."""

    prior: Prior = field(default_factory=Prior)
    n_starts: int = 40
    draws: int = 4000
    tolerance: float = 1e-9
    moves: Moves = "auto"

    def __post_init__(self) -> None:
        self.n_starts = read_integer(self.n_starts, "n_starts", 1, MAX_STARTS)
        self.draws = read_integer(self.draws, "draws", 1, MAX_DRAWS)


class Point(NamedTuple):
    """An estimate, and for a search from many starts, how many of them reached it."""

    state: Floats  # (rows, k)
    n_best: int | None = None


type Estimator = Callable[[Cells, int, Settings, np.random.Generator], Point]


def maximum_likelihood(cells: Cells, k: int, settings: Settings, rng: np.random.Generator) -> Point:
    """The highest maximum of the likelihood that EM reaches from `settings.n_starts` starts."""
    return _best_mode(cells, k, 0.0, settings, rng)


def posterior_mode(cells: Cells, k: int, settings: Settings, rng: np.random.Generator) -> Point:
    """The highest mode of the posterior density, by EM with the concentrations less 1 as counts.

    A Dirichlet density is unbounded below 1, so the default bin prior is raised by 1.
    """
    pseudo_counts = settings.prior.concentrations(cells, k) - 1
    if settings.prior.bins is None:
        pseudo_counts[cells.layout.n_samples :] += 1
    if pseudo_counts.min() < 0:
        raise ValueError(
            "The MAP does not exist with weight_prior or bin_prior below 1: the posterior "
            "density is then unbounded."
        )
    return _best_mode(cells, k, pseudo_counts, settings, rng)


def posterior_mean(cells: Cells, k: int, settings: Settings, rng: np.random.Generator) -> Point:
    """The mean of one Gibbs chain, started at the highest mode."""
    prior = settings.prior.concentrations(cells, k)
    start = find_modes(cells, k, rng, prior, settings.n_starts, 1e-2)[0].state
    kept = min(settings.draws, _MOST_KEPT)
    thin = round(_THIN * settings.draws / kept)
    states = short_chain(cells, prior, start, rng, kept, thin, settings.moves)
    return Point(states.mean(axis=0))


def from_arrays(function: Callable[..., tuple[Floats, Floats]]) -> Estimator:
    """The estimator of a `function(codes, counts, levels, k, rng) -> (theta, omega)`."""

    def estimator(cells: Cells, k: int, settings: Settings, rng: np.random.Generator) -> Point:
        levels = cells.layout.column_levels
        theta, omega = map(np.asarray, function(cells.codes, cells.counts, levels, k, rng))
        shape = (k, len(levels), int(levels.max()))
        if theta.shape != (k,) or omega.shape != shape:
            raise ValueError(
                f"An estimator must return theta of shape ({k},) and omega of shape {shape}, "
                f"not {theta.shape} and {omega.shape}."
            )
        return Point(cells.layout.join(theta, omega))

    return estimator


spectral = from_arrays(spectral_estimate)


def spectral_em(cells: Cells, k: int, settings: Settings, rng: np.random.Generator) -> Point:
    """The maximum of the likelihood that EM reaches from the spectral estimate."""
    return Point(run_em(cells, spectral_start(cells, k, rng), tolerance=settings.tolerance).state)


def one_step(cells: Cells, k: int, settings: Settings, rng: np.random.Generator) -> Point:
    """θ + Σ ψ(xᵢ) / n at the spectral estimate, whose histograms are kept. It is efficient."""
    # Scores are unbounded at an empty bin. A shift of order 1/√n keeps the start √n-consistent.
    shift = 1 / np.sqrt(1 + cells.n)
    state = spectral(cells, k, settings, rng).state
    start = (1 - shift) * state + shift * pooled(cells, k)
    step = influence(cells, start, rng).step(run_em(cells, start, max_cycles=0).counts)
    state[0] = project_to_simplex(start[0] + step)
    return Point(state)


ESTIMATORS: dict[str, Estimator] = {
    "mle": maximum_likelihood,
    "posterior_mean": posterior_mean,
    "map": posterior_mode,
    "spectral": spectral,
    "spectral_em": spectral_em,
    "one_step": one_step,
}


def find_estimator(estimator: Any) -> Estimator:
    """The estimator that a public function's `estimator` argument asks for."""
    if callable(estimator):
        return from_arrays(estimator)
    if not isinstance(estimator, str) or estimator not in ESTIMATORS:
        raise ValueError(
            f"estimator must be a function or one of {', '.join(ESTIMATORS)}, not {estimator!r}."
        )
    return ESTIMATORS[estimator]


def _best_mode(
    cells: Cells,
    k: int,
    pseudo_counts: Floats | float,
    settings: Settings,
    rng: np.random.Generator,
) -> Point:
    modes = find_modes(cells, k, rng, pseudo_counts, settings.n_starts, settings.tolerance)
    n_best = sum(mode.objective > modes[0].objective - _SAME_OPTIMUM for mode in modes)
    return Point(modes[0].state, n_best)
