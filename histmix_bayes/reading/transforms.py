"""The transforms that learn from the rows: centring, scaling, polynomials and splines.

formulaic computes each from a *state*, such as a mean or knots. It learns that state as if every
row were one individual, so the parts that depend on the counts are learned again here.
"""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.limits import MAX_COEFFICIENTS, MAX_DEGREE, read_integer

_SCALINGS = ("center", "scale", "standardize")
STATEFUL = (*_SCALINGS, "poly", "bs", "cr", "cs", "cc")

type State = dict[Any, Any]


class Rows(NamedTuple):
    """What a formula is evaluated on."""

    frame: pd.DataFrame
    states: dict[str, State]  # by each transform's text; those not yet here are learned
    counts: Floats | None = None  # the individuals in each row, while learning
    clip: bool = False  # whether a value beyond a B-spline's range counts as the nearer end


@dataclass(frozen=True, eq=False)
class Transform:
    """One call of a transform, with its constant arguments by name."""

    name: str
    text: str
    options: Mapping[str, Any]

    @classmethod
    def of(cls, name: str, text: str, positional: list[Any], named: Mapping[str, Any]) -> Any:
        """The call of formulaic's transform `name`, once its arguments are bound and in limits."""
        signature = inspect.signature(TRANSFORMS[name])
        public = [p for p in signature.parameters.values() if not p.name.startswith("_")]
        options = signature.replace(parameters=public[1:]).bind(*positional, **named).arguments
        for option, most in (("df", MAX_COEFFICIENTS), ("degree", MAX_DEGREE)):
            if options.get(option) is not None:
                read_integer(options[option], f"In {text!r}, {option}", 0, most)
        return cls(name, text, options)

    def __call__(self, values: Any, rows: Rows) -> Any:
        function, options = TRANSFORMS[self.name], dict(self.options)
        if self.name not in _SCALINGS and np.ndim(values) != 1:
            raise ValueError(f"{self.name} takes one column.")
        if not (_is_flat(options) and _is_flat(rows.states.get(self.text, {}))):
            raise ValueError(f"{self.name} takes numbers or a list of them, not a list of lists.")
        if self.text not in rows.states:
            state = rows.states.setdefault(self.text, {})
            function(values, **options, _state=state)
            if rows.counts is not None and (rows.counts != 1).any():
                self._allow_for_counts(state, values, rows.counts)
        if rows.clip and self.name == "bs":
            options.setdefault("extrapolation", "clip")
        state = rows.states[self.text]
        bounded = self.name == "bs" and options.get("extrapolation", "raise") == "raise"
        if bounded and np.any((values < state["lower_bound"]) | (values > state["upper_bound"])):
            raise ValueError(
                f"A value is beyond the bounds of {self.text}. A spline stops at the fitted "
                "range, unless it has `extrapolation='clip'`."
            )
        return function(values, **options, _state=state)

    def _allow_for_counts(self, state: State, values: Any, counts: Floats) -> None:
        """Makes the state what it would be with each row repeated `counts` times."""
        if isinstance(values, dict):  # a spline's terms, which are scaled one by one
            for key, column in values.items():
                self._allow_for_counts(state[key], column, counts)
            return
        x, options = np.asarray(values, float), self.options
        if self.name in _SCALINGS:
            if options.get("center", True) is True:
                state["center"] = np.average(x, axis=0, weights=counts)
            if options.get("scale", options.get("rescale", self.name != "center")) is True:
                deviations = x if state["center"] is None else x - state["center"]
                state["scale"] = np.sqrt(counts @ deviations**2 / (counts.sum() - state["ddof"]))
        elif self.name == "poly" and state:  # raw powers have no state
            state.update(_recurrence(x, counts, options.get("degree", 1)))
        elif self.name == "bs" and options.get("df"):
            ends, knots = options.get("degree", 3) + 1, state["knots"]
            used = ((knots[0] <= x) & (x <= knots[-1])) | (options.get("extrapolation") == "extend")
            levels = np.linspace(0, 1, len(knots) - 2 * ends + 2)[1:-1]
            knots[ends:-ends] = _quantiles(x[used], counts[used], levels).tolist()
        elif options.get("constraints") == "center":  # these knots go by the distinct values
            free = TRANSFORMS[self.name](x, **options, _state=state | {"constraints": None})
            state["constraints"] = np.average([*free.values()], axis=1, weights=counts)[None]


def _is_flat(values: Mapping[Any, Any]) -> bool:
    """Whether a transform's options or state have no axis that broadcasting would add to the rows.

    Only a spline's constraints are a matrix.
    """
    return all(
        _is_flat(value) if isinstance(value, dict) else np.ndim(value) <= 1 + (key == "constraints")
        for key, value in values.items()
    )


def _quantiles(values: Floats, counts: Floats, levels: Any) -> Floats:
    """`np.quantile(np.repeat(values, counts), levels)`, without the repeating."""
    order = values.argsort()
    ends, places = counts[order].cumsum(), np.multiply(levels, counts.sum() - 1)
    below, above = (
        values[order[np.searchsorted(ends, rounded(places), side="right")]]
        for rounded in (np.floor, np.ceil)
    )
    return below + (above - below) * (places % 1)


def _recurrence(x: Floats, counts: Floats, degree: int) -> State:
    """The recurrence of the monic polynomials orthogonal under ⟨f, g⟩ = Σ counts · f(x) g(x).

    Pⱼ₊₁ = (x − αⱼ) Pⱼ − (‖Pⱼ‖² / ‖Pⱼ₋₁‖²) Pⱼ₋₁, where αⱼ = ⟨x Pⱼ, Pⱼ⟩ / ‖Pⱼ‖².
    """
    alpha: State = {}
    norms: State = {0: counts.sum()}
    previous, current = np.zeros_like(x), np.ones_like(x)
    for j in range(degree):
        alpha[j] = counts @ (x * current**2) / norms[j]
        following = (x - alpha[j]) * current - norms[j] / norms[max(j - 1, 0)] * previous
        previous, current = current, following
        norms[j + 1] = counts @ current**2
    return {"alpha": alpha, "norms2": norms}
