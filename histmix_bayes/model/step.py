"""`LabelGibbs`: the PyMC step method of a histogram mixture."""

import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import islice, takewhile
from typing import Any, ClassVar, get_args

import numpy as np
import pymc as pm
from pymc.step_methods import STEP_METHODS, BlockedStep
from pymc.step_methods.compound import Competence

from histmix_bayes.interrupts import Interrupted, interruptible
from histmix_bayes.kernels.chain import TRIAL_LENGTH, Moves, batch_size
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.limits import whole
from histmix_bayes.model.histogram_model import HistogramModel
from histmix_bayes.model.started import StartedDirichletRV
from histmix_bayes.model.variables import to_states, to_variables

type Point = dict[str, Floats]

_MOST_THINNING = 10_000  # the transitions of one draw cannot be interrupted


class LabelGibbs(BlockedStep):
    """Draws the latent labels, as counts for each occupied cell, then the conjugate updates.

    It samples a model from `build_model`, and finds its variables and data there. A bare
    `pm.sample()` on such a model picks it.

    Parameters
    ----------
    vars : list of variables, optional
        All of the model's free variables, which is the default.
    moves : {"auto", "gibbs", "hamiltonian"}
        "gibbs" is the plain sweep. "hamiltonian" makes an exact Hamiltonian move for each draw
        and a sweep every few draws, on states small enough for a dense metric. "auto" picks
        the quicker.
    thin : int
        Transitions for each draw.
    model : pm.Model, optional
        By default, the model in context.
    """

    name = "label_gibbs"
    default_tune_steps = 200
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {"hamiltonian": (bool, [])}

    def __init__(
        self,
        vars: Any = None,
        *,
        moves: Moves = "auto",
        thin: int = 1,
        model: Any = None,
        rng: Any = None,
        blocked: bool = True,
        initial_point: Any = None,
        compile_kwargs: Any = None,
    ) -> None:
        model = pm.modelcontext(model)
        _require_conjugate(model, vars)
        if moves not in get_args(Moves.__value__):
            raise ValueError(f"moves must be one of {get_args(Moves.__value__)}, not {moves!r}.")
        self.vars, self._model = model.value_vars, model
        self._posterior = posterior = model.posterior
        self._moves, self._thin = moves, whole(thin, "thin", 1, _MOST_THINNING)
        self._entries, self._batch = posterior.entries, batch_size(posterior.cost, self._thin)
        self._weights = next(iter(self._entries))
        self.setup_chain(rng, 0, 0)

    def setup_chain(self, rng: Any, tune: int, draws: int) -> None:
        super().setup_chain(rng, tune, draws)
        _require_conjugate(self._model, None)  # it may have been added to since
        self._tune = int(tune)
        self._points: Iterator[Any] | None = None

    def step(self, point: Point) -> tuple[Point, list[dict[str, Any]]]:
        # A point other than the last one handed out starts a new chain from there.
        if self._points is None or point[self._weights].item(0) != self._last_weight:
            self._points = self._next_chain(point)
        point, stats = next(self._points)
        self._last_weight: float = point[self._weights].item(0)
        return point, stats

    def _next_chain(self, point: Point) -> Iterator[Any]:
        tune, self._tune = self._tune, 0
        return self._run(point, self.rng, tune)

    def _run(self, point: Point, rng: np.random.Generator, tune: int) -> Iterator[Any]:
        chain = self._posterior.chain(to_states(self._entries, point), rng, self._moves)
        while True:
            tuning = min(tune, self._batch, TRIAL_LENGTH)
            tune -= tuning
            states = chain.draw(tuning or self._batch, self._thin, tune=tuning > 0)
            values = to_variables(self._entries, states)
            stats = [{"hamiltonian": chain.hamiltonian}]
            for draw in zip(*(values[name] for name in point), strict=True):
                yield dict(zip(point, draw, strict=True)), stats

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_points": None}

    @staticmethod
    def competence(var: Any, has_grad: bool) -> Competence:
        # A copied or frozen model must come here too, to be refused: NUTS would fail on it.
        tag = var.owner.op.tag if isinstance(var.owner.op, StartedDirichletRV) else var.tag
        ours = getattr(tag, "label_gibbs", False)
        return Competence.IDEAL if ours else Competence.INCOMPATIBLE


class ThreadedGibbs(LabelGibbs):
    """The step of a fit: while PyMC runs the first chains, other threads draw the last ones.

    Each chain has a generator of its own, so it does not matter which thread draws it.
    """

    def sample(
        self, starts: list[Point], draws: int, tune: int, threads: int, seed: int, quiet: bool
    ) -> Any:
        """`pm.sample` in this process, with a chain for each start."""
        rngs, stop = np.random.default_rng(seed).spawn(len(starts)), threading.Event()
        chains = [self._run(start, rng, tune) for start, rng in zip(starts, rngs, strict=True)]
        self._waiting: list[tuple[Iterator[Any], Future[Any]]] = [(c, Future()) for c in chains]
        pool = ThreadPoolExecutor(max(threads - 1, 1))
        try:
            if threads > 1:
                # The kernel is compiled here, where Ctrl-C can stop it.
                self._posterior.chain(to_states(self._entries, starts[0]), self.rng, "gibbs").draw(
                    1
                )
                for c in range(len(chains) - 1, 0, -1):
                    ahead = takewhile(lambda _: not stop.is_set(), islice(chains[c], tune + draws))
                    self._waiting[c] = chains[c], pool.submit(lambda points: [*points], ahead)
            with interruptible():  # PyMC would take Ctrl-C as a wish to skip to the next chain
                return pm.sample(
                    draws,
                    tune=tune,
                    chains=len(chains),
                    cores=1,
                    blas_cores=None,
                    mp_ctx="spawn",  # unused, but the default would fix the global start method
                    step=self,
                    model=self._model,
                    var_names=list(self._entries),
                    random_seed=seed,
                    quiet=quiet,
                    compute_convergence_checks=False,
                )
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)

    def step(self, point: Point) -> tuple[Point, list[dict[str, Any]]]:
        try:
            return super().step(point)
        except KeyboardInterrupt:  # raised by other means than the signal
            raise Interrupted from None

    def _next_chain(self, point: Point) -> Iterator[Any]:
        chain, ahead = self._waiting.pop(0)
        if ahead.cancel():  # no other thread has begun it
            return chain
        while not ahead.done():
            wait([ahead], timeout=0.1)  # on Windows, an endless wait is deaf to Ctrl-C
        return iter(ahead.result())


def _require_conjugate(model: Any, variables: Any) -> None:
    """Refuses any model whose posterior is not the one that the kernels sample."""
    advice = "For a model of your own, use build_model(..., sampler='nuts') or HistogramMixture."
    if not isinstance(model, HistogramModel) or model.sampler != "gibbs":
        raise ValueError(
            f"LabelGibbs samples only a model as build_model(sampler='gibbs') returned it. {advice}"
        )
    if added := model.additions:
        raise ValueError(f"LabelGibbs would ignore {added}, added to the model. {advice}")
    given = variables if isinstance(variables, list | tuple) else [variables]
    if variables is not None and {v.name for v in given} != {v.name for v in model.free_RVs}:
        raise ValueError(f"LabelGibbs updates all of {model.free_RVs} together. {advice}")


STEP_METHODS.append(LabelGibbs)
