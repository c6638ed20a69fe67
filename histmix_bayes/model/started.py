"""A Dirichlet variable with a starting point of its own.

PyMC's `initval` would do, but a model that has one cannot be copied, and so has no pointwise
log-likelihood.
"""

from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor.random.basic import DirichletRV


class StartedDirichletRV(DirichletRV):
    pass


class StartedDirichlet(pm.Dirichlet):
    """Starts at the array in the variable's `tag.start`, if there is one."""

    rv_op = StartedDirichletRV()

    def support_point(rv: Any, size: Any, a: Any) -> Any:
        if hasattr(rv.tag, "start"):
            return pt.as_tensor(rv.tag.start)
        return pt.full_like(rv, a / a.sum(axis=-1, keepdims=True))
