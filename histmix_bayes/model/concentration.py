"""The prior of a hierarchical model's Dirichlet concentrations α, as a PyMC distribution."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import Interval

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.model.base import Sampler


class _Above(Interval):
    """log(α − least), which PyMC applies to a vector only if its Jacobian is summed."""

    ndim_supp = 1

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return value.sum(axis=-1)


def add_concentrations(start: Floats, least: float, sampler: Sampler) -> Any:
    """Adds `alpha` (population), which starts at the (k,) `start`, to the model in context.

    αⱼ = least + Eⱼ / E₀ for independent standard exponential E: a multivariate Lomax law, with
    the density k! / (1 + Σⱼ (αⱼ − least))ᵏ⁺¹.
    """
    k = len(start)

    def logp(value: Any, start: Any) -> Any:
        density = pt.gammaln(k + 1) - (k + 1) * pt.log1p((value - least).sum(axis=-1))
        return pt.switch((value > least).all(axis=-1), density, -np.inf)

    def random(start: Any, rng: Any = None, size: Any = None) -> Floats:
        exponentials = rng.standard_exponential((*(size or ()), k + 1))
        return least + exponentials[..., 1:] / exponentials[..., :1]

    return pm.CustomDist(
        "alpha",
        start,  # a parameter only so that PyMC knows the shape
        logp=logp,
        random=random,
        support_point=lambda rv, size, start: pt.full_like(rv, start),
        signature="(k)->(k)",
        dims="population",
        default_transform=None if sampler == "gibbs" else _Above(least, None),
    )
