"""A Dirichlet variable that carries its starting point.

PyMC's `initval` would do, but a model that has one cannot be copied, and so has no pointwise
log-likelihood.
"""

from copy import copy
from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor.random.basic import DirichletRV


class StartedDirichletRV(DirichletRV):
    """The Dirichlet operation, with a place for the starting point."""

    tag: Any  # its first variable's: PyMC's model transforms keep an operation, but not tags


class StartedDirichlet(pm.Dirichlet):
    """Starts at the array in the variable's `tag.start`."""

    rv_op = StartedDirichletRV()

    @classmethod
    def dist(cls, a: Any, **kwargs: Any) -> Any:
        """A Dirichlet(`a`) variable, whose operation shares the variable's tag."""
        variable = super().dist(a, **kwargs)
        variable.owner.op = copy(variable.owner.op)
        variable.owner.op.tag = variable.tag
        return variable

    def support_point(rv: Any, size: Any, a: Any) -> Any:
        """PyMC's initial value: `tag.start`."""
        return pt.full_like(rv, rv.owner.op.tag.start)
