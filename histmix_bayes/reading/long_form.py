"""Refuse long form, where an individual has several rows, as in (task, worker, label)."""

from collections.abc import Collection, Hashable, Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from histmix_bayes.reading.identifiers import (
    are_integers,
    group_sizes,
    is_balanced_design,
)
from histmix_bayes.reading.reasons import DATE, REPEATING
from histmix_bayes.reading.screening import varies_within
from histmix_bayes.reading.table import Table


def repeating_identifier(
    table: Table, sample: Table, dropped: Mapping[Hashable, str], chosen: Collection[Hashable]
) -> dict[Hashable, str]:
    """Refuses long form; or returns an identifier that repeats among enough measurements.

    Such an identifier forms a key with some other column, as a task does with a worker, or is
    already known to repeat. The table is in long form if one or two columns of values remain, or
    up to four where the identifier fills 70% of a panel or comes in blocks of rows.

    `sample` has some individuals of `table`. Both still have the identifiers and dates among the
    `dropped` columns.
    """
    sizes = {
        column.name: group_sizes(table[column.name], table)
        for column in sample.columns
        if np.isnan(column.values).mean() < 0.05 and are_integers(column.values)
    }
    repeating = [name for name in sizes if sizes[name].mean() > 1.1]
    repeating = sorted(repeating, key=lambda name: -len(sizes[name]))[:12]
    # A test or a rater is likelier to be named in words, and to have few values, than a day is.
    likeliest = sorted(
        repeating, key=lambda n: (n in dropped, not sample[n].categories, len(sizes[n]))
    )
    codes = {n: pd.factorize(sample[n].values, use_na_sentinel=False)[0] for n in likeliest}
    # Individuals are many, and are usually named first: (patient, day), (task, worker).
    for name in dict.fromkeys([n for n in sizes if n in codes and len(sizes[n]) >= 20] + repeating):
        if len(sizes[name]) < 8 or np.median(sizes[name]) < 2 or dropped.get(name) == DATE:
            continue
        other_keys = _completing_key(name, codes, 1)
        if not other_keys and dropped.get(name) != REPEATING and len(sample.columns) > 12:
            continue
        varying = [c.name for c in sample.columns if varies_within(c.values, codes[name])]
        measured = [c for c in varying if c not in dropped]
        if not other_keys and len(measured) <= 4:
            other_keys = _completing_key(
                name, {c: codes[c] for c in codes if c in (name, *varying)}, 2
            )
        if not other_keys and dropped.get(name) == REPEATING and len(measured) < 3:
            other_keys = [c for c in repeating if c in measured][:1]
        if not other_keys:
            continue
        values = [c for c in measured if c not in other_keys]
        # With more measurements, it must also fill a panel or come in blocks of rows.
        is_panel = sizes[name].mean() >= 0.7 * np.prod([len(sizes[c]) for c in other_keys])
        in_blocks = np.count_nonzero(np.diff(table[name].values)) < 1.5 * len(sizes[name])
        is_evident = (is_panel or in_blocks) and not (chosen or is_balanced_design(sizes[name]))
        if 0 < len(values) < (5 if is_evident else 3):
            raise ValueError(_advice(name, other_keys, values))
        if is_evident and values and name not in dropped:
            return {name: REPEATING}
    return {}


def _completing_key(
    name: Hashable, codes: Mapping[Hashable, NDArray[Any]], n: int
) -> list[Hashable]:
    """Any `n` columns that, with `name`, tell the rows apart.

    The pairs of rows that tie in all of them must be under a tenth of the number expected under
    independence, with a margin of 12 pairs for chance.
    """

    def tied_pairs(keys: NDArray[Any]) -> float:
        sizes = np.bincount(pd.factorize(keys)[0])
        return float(sizes @ (sizes - 1) / 2)

    n_rows = len(codes[name])
    chance_of_tie = tied_pairs(codes[name]) / (n_rows * (n_rows - 1) / 2)
    for others in combinations([c for c in codes if c != name], n):
        joint = np.ravel_multi_index([codes[c] for c in others], (n_rows,) * n)
        expected = chance_of_tie * tied_pairs(joint)
        if 10 * tied_pairs(joint * n_rows + codes[name]) + 12 < expected:
            return list(others)
    return []


def _advice(name: Hashable, other_keys: list[Hashable], values: list[Hashable]) -> str:
    """The error's message. The first of `other_keys` is the likeliest to name a test or rater."""
    cause = f"The table is in long form: column {name!r} is an identifier that repeats."
    if len(values) >= 3:
        return (
            f"{cause} To count each row as an individual, and allow for those of one {name!r} "
            f"being alike, pass `columns=` {values} and `clusters=` {name!r}. Or keep one row each."
        )
    across, *occasions = other_keys
    index = [name, *occasions] if occasions else name
    then = (
        f"Then pass that table's .index.get_level_values({name!r}) as `clusters=`."
        if occasions
        else f"If each {across!r} is an individual, swap the two. If each row is, leave both out."
    )
    return (
        f"{cause} If each {across!r} is another measurement of the same individual, spread it out "
        f"with data.pivot_table(index={index!r}, columns={across!r}, "
        f"values={values[0] if len(values) == 1 else values!r}, aggfunc='first'). {then}"
    )
