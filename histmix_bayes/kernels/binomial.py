"""Binomial draws without the set-up cost of NumPy's, which every cell of a sweep would pay."""

import math

import numpy as np

from histmix_bayes.kernels.compiler import subkernel


@subkernel
def binomial(n: float, chance: float, rng: np.random.Generator) -> float:
    """Inversion for small means, and otherwise Hörmann's (1993) transformed rejection."""
    p = 1.0 - chance if chance > 0.5 else chance
    odds, mean = p / (1.0 - p), n * p
    if mean < 10.0:
        drawn, u = 0.0, rng.random()
        if u > 1.0 - mean:  # below this bound the draw is surely zero
            mass = math.exp(n * math.log1p(-p))
            while u > mass and drawn < n and mass > 0.0:
                u -= mass
                drawn += 1.0
                mass *= odds * (n + 1.0 - drawn) / drawn
        return n - drawn if chance > 0.5 else drawn

    sd = math.sqrt(mean * (1.0 - p))
    b = 1.15 + 2.53 * sd
    a = -0.0873 + 0.0248 * b + 0.01 * p
    while True:
        u, v = rng.random() - 0.5, rng.random()
        margin = 0.5 - abs(u)
        drawn = np.floor((2.0 * a / margin + b) * u + mean + 0.5)
        if margin >= 0.07 and v <= 0.92 - 4.2 / b:
            break
        if 0.0 <= drawn <= n:
            mode = np.floor((n + 1.0) * p)
            log_ratio = _log_factorial_ratio(mode, drawn) + _log_factorial_ratio(
                n - mode, n - drawn
            )
            height = v * (2.83 + 5.1 / b) * sd / (a / (margin * margin) + b)
            if math.log(height) <= log_ratio + (drawn - mode) * math.log(odds):
                break
    return n - drawn if chance > 0.5 else drawn


@subkernel
def _log_factorial_ratio(x: float, y: float) -> float:
    """log(x! / y!). Stirling's series keeps its precision where the factorials are vast."""
    if x < 30.0 or y < 30.0:
        return math.lgamma(x + 1.0) - math.lgamma(y + 1.0)
    tail = (1 / 12 - 1 / (360 * x * x)) / x - (1 / 12 - 1 / (360 * y * y)) / y
    return (x + 0.5) * math.log1p((x - y) / y) + (x - y) * (math.log(y) - 1.0) + tail
