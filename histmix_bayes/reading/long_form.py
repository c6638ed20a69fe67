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


def repeating_identifier(
    table: Table, sample: Table, chosen: Collection[Hashable]
) -> dict[Hashable, str]:
    """Such a column with the reason, if three others still tell its rows apart. Else an error.

    It shows in one of two ways that chance would not give: it hardly ever meets a value of some
    other column twice, as a task meets a worker, or all its values are about equally frequent.
    """
    full = (c for c in sample.columns if np.isnan(c.values).mean() < 0.05 and are_whole(c.values))
    coded = {c.name: pd.factorize(c.values, use_na_sentinel=False)[0] for c in full}
    sizes = {name: np.bincount(codes) for name, codes in coded.items()}
    names = sorted(
        (c for c in coded if 1 < len(sizes[c]) < 0.7 * sample.n_rows), key=lambda c: -len(sizes[c])
    )
    names = names[:_MOST_PARTNERS]
    even = [name for name in names if _are_even(sizes[name])]
    for name in names:
        if len(sizes[name]) < _FEWEST_INDIVIDUALS or np.median(sizes[name]) < 2:
            continue
        partner = next(
            (c for c in names if c != name and _never_meet_twice(coded[name], coded[c])), None
        )
        # Three such columns are percentiles.
        if partner is None and (name not in even or len(even) >= 3 or name in chosen):
            continue
        varying = [c.name for c in sample.columns if varies_within(c.values, coded[name])]
        across = next((c for c in names if c in varying), None) if partner is None else partner
        values = [c for c in varying if c != across]
        if across is not None and 0 < len(values) < 3:
            raise ValueError(
                f"The table is in long form: column {name!r} is an identifier that repeats, and "
                "each individual needs one row. Spread it out with data.pivot_table("
                f"index={name!r}, columns={across!r}, values={values[-1]!r}, aggfunc='first')."
                + " If it is a measurement, name it in `columns=`."
                * (partner is None)
            )
        in_runs = np.count_nonzero(np.diff(table[name].values)) < len(sizes[name])
        if varying and name not in chosen and (partner is not None or in_runs):
            return {name: f"{IDENTIFIER} that repeats, and each row is taken for an individual"}
    return {}


def _are_even(sizes: NDArray[Any]) -> bool:
    many_small = len(sizes) >= max(_FEWEST_EVEN_GROUPS, sizes.mean())
    return bool(many_small and sizes.var() < sizes.mean() * min(0.2, len(sizes) / 400))


def _n_pairs(codes: NDArray[Any]) -> float:
    sizes = np.bincount(pd.factorize(codes)[0])
    return float(sizes @ (sizes - 1) / 2)


def _never_meet_twice(first: NDArray[Any], second: NDArray[Any]) -> bool:
    expected = _n_pairs(first) * _n_pairs(second) / (len(first) * (len(first) - 1) / 2)
    return 10 * _n_pairs(first * len(first) + second) + 12 < expected
