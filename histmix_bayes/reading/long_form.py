"""Find an identifier that repeats: the mark of a table with several rows for each individual."""

from collections.abc import Collection, Hashable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from histmix_bayes.reading.screening import IDENTIFIER, are_whole, varies_within
from histmix_bayes.reading.table import Table

_MOST_PARTNERS = 12
_FEWEST_INDIVIDUALS = 8
_FEWEST_EVEN_GROUPS = 20
_AMPLE_COLUMNS = 5  # with so many measurements of its own, a row is more than a rating


def repeating_identifier(
    table: Table, sample: Table, chosen: Collection[Hashable]
) -> dict[Hashable, str]:
    """Refuses long form. An identifier beside enough measurements is returned, with the reason.

    It shows in one of two ways that chance would not give: it hardly ever meets a value of some
    other column twice, as a task meets a worker, or all its values are about equally frequent.
    `sample` holds some individuals of `table`, and also the identifiers that it has dropped.
    """
    coded = _coded(sample)
    sizes = {name: np.bincount(codes) for name, codes in coded.items()}
    even = [name for name in coded if _are_even(sizes[name])]
    for name, codes in coded.items():
        if len(sizes[name]) < _FEWEST_INDIVIDUALS or np.median(sizes[name]) < 2:
            continue
        partners = [c for c in coded if c != name and _never_meet_twice(codes, coded[c])]
        # Three even columns are percentiles.
        if not partners and (name not in even or len(even) >= 3 or name in chosen):
            continue
        varying = [c.name for c in sample.columns if varies_within(c.values, codes)]
        across = partners or [c for c in coded if c in varying]
        values = [c for c in varying if c not in across[:1]]
        unsettled = name in table.names and not chosen
        if across and 0 < len(values) < (_AMPLE_COLUMNS if partners and unsettled else 3):
            raise ValueError(
                f"The table is in long form: column {name!r} is an identifier that repeats, and "
                "each individual needs one row. Spread it out with data.pivot_table("
                f"index={name!r}, columns={across[0]!r}, values={values[0]!r}, aggfunc='first'). "
                "If each row is an individual, name its measurements with `columns=`."
            )
        if unsettled and varying and (partners or _n_runs(table[name].values) <= len(sizes[name])):
            return {name: f"{IDENTIFIER} that repeats, and each row is taken for an individual"}
    return {}


def _coded(sample: Table) -> dict[Hashable, NDArray[np.intp]]:
    """The columns of codes that repeat, numbered from 0. Those with most levels come first."""
    full = (c for c in sample.columns if np.isnan(c.values).mean() < 0.05 and are_whole(c.values))
    coded = [(c.name, pd.factorize(c.values, use_na_sentinel=False)[0]) for c in full]
    repeating = [(name, codes) for name, codes in coded if 0 < codes.max() < 0.7 * len(codes)]
    return dict(sorted(repeating, key=lambda item: -item[1].max())[:_MOST_PARTNERS])


def _are_even(sizes: NDArray[Any]) -> bool:
    many_small = len(sizes) >= max(_FEWEST_EVEN_GROUPS, sizes.mean())
    return bool(many_small and sizes.var() < sizes.mean() * min(0.2, len(sizes) / 400))


def _n_runs(values: NDArray[Any]) -> int:
    return 1 + int(np.count_nonzero(np.diff(values)))


def _n_pairs(codes: NDArray[Any]) -> float:
    sizes = np.bincount(pd.factorize(codes)[0])
    return float(sizes @ (sizes - 1) / 2)


def _never_meet_twice(first: NDArray[Any], second: NDArray[Any]) -> bool:
    expected = _n_pairs(first) * _n_pairs(second) / (len(first) * (len(first) - 1) / 2)
    return 10 * _n_pairs(first * len(first) + second) + 12 < expected
