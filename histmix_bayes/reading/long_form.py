"""Find an identifier that repeats: the mark of a table with several rows for each individual."""

from collections.abc import Collection, Hashable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import chdtr, lambertw

from histmix_bayes.reading.screening import IDENTIFIER, are_whole, varies_within
from histmix_bayes.reading.table import Column, Table

_MOST_PARTNERS = 12
_FEWEST_INDIVIDUALS = 8
_FEWEST_EVEN_GROUPS = 20
_MOST_STRATA, _SMALLEST_STRATUM = 100, 10  # of a balanced design, as with so many of each age
_AMPLE_COLUMNS = 5  # with so many measurements of its own, a row is more than a rating


def repeating_identifier(
    table: Table, sample: Table, chosen: Collection[Hashable]
) -> dict[Hashable, str]:
    """Refuses long form. An identifier beside enough measurements is returned, with the reason.

    It shows in one of two ways that chance would not give: it hardly ever meets a value of some
    other column twice, as a task meets a worker, or all its values are about equally frequent.
    `sample` holds some individuals of `table`, and also the identifiers that it has dropped.
    """
    sizes = _sizes(table, sample)
    coded = {name: pd.factorize(sample[name].values, use_na_sentinel=False)[0] for name in sizes}
    even = [name for name in coded if _are_even(sizes[name])]
    for name, codes in coded.items():
        if len(sizes[name]) < _FEWEST_INDIVIDUALS or np.median(sizes[name]) < 2:
            continue
        partners = [c for c in coded if c != name and _never_meet_twice(codes, coded[c])]
        strata = len(sizes[name]) <= _MOST_STRATA and sizes[name].mean() >= _SMALLEST_STRATUM
        # Three even columns are percentiles.
        if not partners and (strata or name not in even or len(even) >= 3 or name in chosen):
            continue
        varying = [c.name for c in sample.columns if varies_within(c.values, codes)]
        across = partners or [c for c in coded if c in varying]
        values = [c for c in varying if c not in across[:1]]
        unsettled = name in table.names and not (chosen or strata)
        if across and 0 < len(values) < (_AMPLE_COLUMNS if partners and unsettled else 3):
            raise ValueError(
                f"The table is in long form: column {name!r} is an identifier that repeats, and "
                "each individual needs one row. Spread it out with data.pivot_table("
                f"index={name!r}, columns={across[0]!r}, values={values[0]!r}, aggfunc='first'). "
                "If each row is an individual, name its measurements with `columns=`."
            )
        if unsettled and varying and (partners or _in_runs(table[name], len(sizes[name]))):
            return {name: f"{IDENTIFIER} that repeats, and each row is taken for an individual"}
    return {}


def _sizes(table: Table, sample: Table) -> dict[Hashable, NDArray[Any]]:
    """For the columns of codes that repeat, the individuals on each. Most levels come first."""
    sizes = {}
    for column in sample.columns:
        if np.isnan(column.values).mean() < 0.05 and are_whole(column.values):
            whole = table if column.name in table.names else sample  # a sample splits individuals
            codes = pd.factorize(whole[column.name].values, use_na_sentinel=False)[0]
            sizes[column.name] = np.bincount(codes, whole.counts)
    repeating = [(name, own) for name, own in sizes.items() if 1 < len(own) < 0.9 * own.sum()]
    return dict(sorted(repeating, key=lambda item: -len(item[1]))[:_MOST_PARTNERS])


def _are_even(sizes: NDArray[Any]) -> bool:
    """Whether many small groups vary far less than Poisson counts that cannot be 0."""
    n, mean = len(sizes), sizes.mean()
    spread = sizes.var() / (mean * (1 + lambertw(-mean * np.exp(-mean)).real))
    return bool(
        n >= max(_FEWEST_EVEN_GROUPS, mean) and spread < 0.6 and chdtr(n - 1, n * spread) < 1e-6
    )


def _in_runs(column: Column, n_values: int) -> bool:
    return not column.declared and bool(np.count_nonzero(np.diff(column.values)) < n_values)


def _n_pairs(codes: NDArray[Any]) -> float:
    sizes = np.bincount(pd.factorize(codes)[0])
    return float(sizes @ (sizes - 1) / 2)


def _never_meet_twice(first: NDArray[Any], second: NDArray[Any]) -> bool:
    expected = _n_pairs(first) * _n_pairs(second) / (len(first) * (len(first) - 1) / 2)
    return 10 * _n_pairs(first * len(first) + second) + 12 < expected
