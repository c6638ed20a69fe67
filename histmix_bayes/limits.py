"""The largest inputs that are accepted. Anything past them is refused before work starts."""

from numbers import Integral
from typing import Any

MAX_POPULATIONS = 64
MAX_SHARES = 3072  # samples times populations: a plate of 384 wells with 8 populations
MAX_BINS = 4096  # for one column; bin codes are int16
MAX_COLUMNS = 10_000  # in a fit, whose check costs their square
MAX_LEVELS = 1024  # categories in one column
MAX_INDIVIDUALS = 10**15  # the sum of `counts`, which must be exact in a float64
MAX_TRACE_BYTES = 4 * 2**30  # all stored draws of one fit
MAX_DRAWS = 10**7
MAX_CANDIDATES = 256  # partitions in one selection
MAX_COEFFICIENTS = 400  # samples and terms together, times k, with covariates or a design
MAX_RAW_TERMS = 4000  # of a formula, with those of combinations that never occur
MAX_FACTORS = 8  # in one interaction
MAX_DEGREE = 30  # of a polynomial or a spline
MAX_FORMULA_LENGTH = 50_000
MAX_WAVES = 200  # that have a transition matrix each
MAX_STARTS = 10**4


def read_integer(value: Any, name: str, least: int, most: int) -> int:
    """An integer argument as a Python int, whose arithmetic cannot overflow."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise ValueError(
            f"{name} must be a whole number of at least {least} (the limit is {most:,}), "
            f"not {value!r}."
        )
    return int(value)


def read_k(k: Any, least: int = 2) -> int:
    """The argument k, checked against its limits."""
    return read_integer(k, "k, the number of populations,", least, MAX_POPULATIONS)
