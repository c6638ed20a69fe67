"""Logarithms and exponentials that the compiler can vectorise, as it cannot the C library's."""

import math

import numpy as np

from histmix_bayes.kernels.compiler import subkernel

_FRACTION_BITS, _BIAS = 52, 1023
_ROOT_OF_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_LOG_2 = math.log(2)
_ATANH = tuple(2 / n for n in range(19, 0, -2))
_EXP = tuple(1 / math.factorial(n) for n in range(12, -1, -1))


@subkernel
def log(x: float) -> float:
    """For a positive, normal x. Infinity and NaN give NaN."""
    bits = np.float64(x).view(np.int64)
    power = (bits - _ROOT_OF_HALF) >> _FRACTION_BITS
    rest = np.int64(bits - (power << _FRACTION_BITS)).view(np.float64)
    z, series = (rest - 1.0) / (rest + 1.0), 0.0 * x
    for coefficient in _ATANH:
        series = series * (z * z) + coefficient
    return series * z + _LOG_2 * np.int32(power)


@subkernel
def exp(x: float) -> float:
    """For x up to 700. Below -300 it is 0, which keeps slow, subnormal numbers out of products."""
    bounded = x if x > -300.0 else -300.0
    power = np.floor(bounded * (1.0 / _LOG_2) + 0.5)
    rest, series = bounded - power * _LOG_2, 0.0
    for coefficient in _EXP:
        series = series * rest + coefficient
    scale = np.int64((np.int32(power) + _BIAS) << _FRACTION_BITS).view(np.float64)
    return series * scale if x > -300.0 else 0.0
