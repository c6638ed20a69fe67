"""`LabelGibbs`: the PyMC step method of a histogram mixture."""

from collections.abc import Iterator
from typing import Any, ClassVar, get_args

import numpy as np
import pymc as pm
from pymc.step_methods import STEP_METHODS, BlockedStep
from pymc.step_methods.compound import Competence

from histmix_bayes.kernels.chain import TRIAL_LENGTH, Chain, Moves, sweep_cost
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.model.histogram_model import HistogramModel
from histmix_bayes.model.variables import to_states, to_variables, variable_entries

_BATCH_NANOSECONDS = 2e7  # the kernel draws in batches, short enough for progress to show
_LARGEST_BATCH = 500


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
        if not isinstance(thin, int | np.integer) or thin < 1:
            raise ValueError(f"thin must be a whole number of at least 1, not {thin!r}.")
        self.vars, self._model = model.value_vars, model
        self._cells, self._prior = model.cells, model.concentrations
        self._moves, self._thin = moves, thin
        k = self._prior.shape[1]
        self._entries = variable_entries(self._cells.layout, k)
        batch = _BATCH_NANOSECONDS / (thin * sweep_cost(self._cells, k))
        self._batch = int(np.clip(batch, 1, _LARGEST_BATCH))
        self.setup_chain(rng, 0, 0)

    def setup_chain(self, rng: Any, tune: int, draws: int) -> None:
        super().setup_chain(rng, tune, draws)
        _require_conjugate(self._model, None)  # it may have been added to since
        self._tune = tune
        self._points: Iterator[Any] | None = None

    def step(self, point: dict[str, Floats]) -> tuple[dict[str, Floats], list[dict[str, Any]]]:
        # A point other than the last one handed out starts a new chain from there.
        if self._points is None or point["theta"].item(0) != self._last_weight:
            self._points = self._run(point)
        point, stats = next(self._points)
        self._last_weight: float = point["theta"].item(0)
        return point, stats

    def _run(self, point: dict[str, Floats]) -> Iterator[Any]:
        chain = Chain(
            self._cells, self._prior, to_states(self._entries, point), self.rng, self._moves
        )
        while True:
            tuning = min(self._tune, self._batch, TRIAL_LENGTH)
            self._tune -= tuning
            states = chain.draw(tuning or self._batch, self._thin, tune=tuning > 0)
            values = to_variables(self._entries, states)
            stats = [{"hamiltonian": chain.hamiltonian}]
            for draw in zip(*(values[name] for name in point), strict=True):
                yield dict(zip(point, draw, strict=True)), stats

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_points": None}

    @staticmethod
    def competence(var: Any, has_grad: bool) -> Competence:
        ours = getattr(var.tag, "label_gibbs", False)
        return Competence.IDEAL if ours else Competence.INCOMPATIBLE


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
