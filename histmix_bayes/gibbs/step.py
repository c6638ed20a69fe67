"""`LabelGibbs`: the PyMC step method of a histogram mixture."""

import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import repeat, takewhile
from typing import Any, ClassVar, get_args

import pymc as pm
from pymc.step_methods import STEP_METHODS, BlockedStep
from pymc.step_methods.compound import Competence

from histmix_bayes.gibbs.driver import Round
from histmix_bayes.gibbs.protocols import Chain, Target
from histmix_bayes.gibbs.started import StartedDirichletRV
from histmix_bayes.gibbs.variables import to_states, to_variables
from histmix_bayes.interrupts import Interrupted, interruptible
from histmix_bayes.kernels.chain import Moves
from histmix_bayes.kernels.compiled_chain import batch_size
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.limits import read_integer
from histmix_bayes.threads import available, awaited

type Point = dict[str, Floats]

_MOST_THINNING = 10_000  # the transitions of one draw cannot be interrupted
_THREADED_NANOSECONDS = 1e5  # for a draw; with less, PyMC's loop holds the other threads up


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

    Examples
    --------
    >>> import pymc as pm
    >>> data = hb.simulation.paper_simulation(3).sample(500, random_seed=0)
    >>> with hb.build_model(data, k=2, bins=4):
    ...     idata = pm.sample(step=hb.LabelGibbs(), cores=1, progressbar=False, random_seed=0)
    >>> idata["posterior"]["theta"].dims
    ('chain', 'draw', 'population')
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
        self._target: Target = model.definition
        self._moves, self._thin = moves, read_integer(thin, "thin", 1, _MOST_THINNING)
        self._entries, self._cost = self._target.entries, self._target.cost
        self._weights = next(iter(self._entries))
        self.setup_chain(rng, 0, 0)

    def setup_chain(self, rng: Any, tune: int, draws: int) -> None:
        """PyMC calls this before each chain."""
        super().setup_chain(rng, tune, draws)
        _require_conjugate(self._model, None)  # it may have been added to since
        self._tune, self._draws = int(tune), int(draws)
        self._points: Iterator[Any] | None = None

    def step(self, point: Point) -> tuple[Point, list[dict[str, Any]]]:
        """The next point, and its statistics. Any point but the last one starts a new chain."""
        if self._points is None or point[self._weights].item(0) != self._last_weight:
            self._points = self._next_chain(point)
        point, stats = next(self._points)
        self._last_weight: float = point[self._weights].item(0)
        return point, stats

    def _next_chain(self, point: Point) -> Iterator[Any]:
        tune, self._tune = self._tune, 0
        (chain,) = self._target.chains([to_states(self._entries, point)], [self.rng], self._moves)
        yield from self._run(chain, [*point], Round(None, self._draws, tune, self._thin))
        while True:
            draws = batch_size(self._cost, self._thin)
            yield from self._run(chain, [*point], Round(None, draws, 0, self._thin))

    def _run(self, chain: Chain, names: list[str], work: Round) -> Iterator[Any]:
        for states, _ in work.batches(chain, batch_size(self._cost, work.thin)):
            yield from _points(to_variables(self._entries, states), names, chain)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_points": None}

    @staticmethod
    def competence(var: Any, has_grad: bool) -> Competence:
        """Claims our variables. So a copied or frozen model comes here too, to be refused."""
        tag = var.owner.op.tag if isinstance(var.owner.op, StartedDirichletRV) else var.tag
        ours = getattr(tag, "label_gibbs", False)
        return Competence.IDEAL if ours else Competence.INCOMPATIBLE


class ThreadedGibbs(LabelGibbs):
    """The step of a fit: while PyMC runs the first chains, other threads draw the last ones.

    Each chain has a separate generator, so it does not matter which thread draws it.
    """

    def sample(
        self,
        chains: Sequence[Chain],
        work: Round,
        seed: int,
        advance: Callable[[float], None],
        part: float,
    ) -> Any:
        """The trace of one round of the driver, by `pm.sample` in this process.

        Meanwhile it advances a progress bar, by `part` of its length in all.
        """
        n_chains, stop = len(chains), threading.Event()
        self._advance, self._each = advance, part / (n_chains * (work.tune + work.draws))
        points = [self._continued(chain, c, work) for c, chain in enumerate(chains)]
        helpers = available.get() - 1 if self._cost * work.thin > _THREADED_NANOSECONDS else 0
        # The kernel is compiled for this first point, here, where Ctrl-C can stop it.
        points[0] = itertools.chain([next(points[0])], points[0])
        self._waiting: list[tuple[Iterator[Any], Future[Any]]] = [(p, Future()) for p in points]
        pool = ThreadPoolExecutor(max(helpers, 1))
        try:
            for c in range(n_chains - 1, 0, -1) if helpers else ():
                ahead = takewhile(lambda _: not stop.is_set(), points[c])
                self._waiting[c] = points[c], pool.submit(lambda drawn: [*drawn], ahead)
            with interruptible():  # PyMC would take Ctrl-C as a wish to skip to the next chain
                return pm.sample(
                    work.draws,
                    tune=work.tune,
                    chains=n_chains,
                    cores=1,
                    blas_cores=None,
                    mp_ctx="spawn",  # unused, but the default would fix the global start method
                    step=self,
                    model=self._model,
                    var_names=list(self._entries),
                    random_seed=seed,
                    quiet=True,
                    compute_convergence_checks=False,
                    keep_warning_stat=True,  # there is none, and dropping it copies the trace
                )
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)

    def step(self, point: Point) -> tuple[Point, list[dict[str, Any]]]:
        """As in `LabelGibbs`. It also advances the progress bar."""
        try:
            self._advance(self._each)
            return super().step(point)
        except KeyboardInterrupt:  # raised by other means than the signal
            raise Interrupted from None

    def _continued(self, chain: Chain, number: int, work: Round) -> Iterator[Any]:
        names = [variable.name for variable in self.vars]
        if work.kept is not None:
            yield from _points(to_variables(self._entries, work.kept[number]), names, chain)
        yield from self._run(chain, names, work)

    def _next_chain(self, point: Point) -> Iterator[Any]:
        chain, ahead = self._waiting.pop(0)
        return chain if ahead.cancel() else iter(awaited(ahead))  # unless a thread has begun it


def _points(values: Point, names: list[str], chain: Chain) -> Iterator[Any]:
    """Each draw of these values as a step returns it. PyMC needs the variables in its order."""
    draws = zip(*(values[name] for name in names), strict=True)
    points = map(dict, map(zip, repeat(names), draws))
    return zip(points, repeat([{"hamiltonian": chain.hamiltonian}]))


def _require_conjugate(model: Any, variables: Any) -> None:
    """Refuses any model whose posterior is not the one that the kernels sample."""
    advice = "For a model of your own, use build_model(..., sampler='nuts') or HistogramMixture."
    if getattr(model, "sampler", None) != "gibbs":
        raise ValueError(
            f"LabelGibbs samples only a model as build_model(sampler='gibbs') returned it. {advice}"
        )
    if added := model.additions:
        raise ValueError(f"LabelGibbs would ignore {added}, added to the model. {advice}")
    given = variables if isinstance(variables, list | tuple) else [variables]
    if variables is not None and {v.name for v in given} != {v.name for v in model.free_RVs}:
        raise ValueError(f"LabelGibbs updates all of {model.free_RVs} together. {advice}")


STEP_METHODS.append(LabelGibbs)
