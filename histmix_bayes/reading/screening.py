"""Find the columns that say nothing new about populations: empty, constant, dates and copies."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import entr

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.reading import reasons
from histmix_bayes.reading.cautions import caution
from histmix_bayes.reading.columns import abridged
from histmix_bayes.reading.constants import FEW_RESULTS, FEW_VALUES
from histmix_bayes.reading.identifiers import group_sizes, identifiers
from histmix_bayes.reading.table import Column, Table, probe


def uninformative(table: Table) -> dict[Hashable, str]:
    """The columns that are empty, constant or dates such as 20240131, each with the reason."""
    dropped: dict[Hashable, str] = {}
    for column in table.columns:
        some = _observed(probe(column.values))
        if len(some) == 0 or some.min() == some.max():
            observed = _observed(column.values)
            if len(observed) == 0:
                dropped[column.name] = reasons.EMPTY
            elif observed.min() == observed.max():
                has_blanks = len(observed) < table.n_rows
                dropped[column.name] = reasons.CONSTANT_OR_BLANK if has_blanks else reasons.CONSTANT
        elif _are_yyyymmdd(some) and _are_yyyymmdd(_observed(column.values)):
            dropped[column.name] = reasons.DATE
    return dropped


def copies(table: Table) -> dict[Hashable, str]:
    """The columns that repeat an earlier one, in any coding, each with the reason."""
    found: dict[Hashable, str] = {}
    undecided = []
    suspects = {c.name for group in _recodings(table.columns, probe) for c in group}
    for original, *others in _recodings([c for c in table.columns if c.name in suspects]):
        alike = [c.name for c in (original, *others)]
        by_chance = _could_agree_by_chance(original, table, alike)
        for column in others:
            exact = column.categories == original.categories and np.array_equal(
                column.values, original.values, equal_nan=True
            )
            if by_chance and not (exact and len(pd.unique(_observed(column.values))) > FEW_RESULTS):
                undecided.append(f"{original.name!r} and {column.name!r}")
            else:
                kind = "a copy" if exact else "a recoded copy"
                found[column.name] = f"it is {kind} of {original.name!r}"
    if undecided:
        caution(
            f"Columns {undecided[0]} agree in every row. Accurate tests may do so by chance, so "
            "both are used. Leave one out if it is a copy."
        )
    return found


def restarting_identifiers(table: Table, parts: NDArray[Any]) -> dict[Hashable, str]:
    """Numbering that starts again in each part of a stacked table; it is judged on the largest."""
    largest = table.take(parts == np.bincount(parts).argmax())
    largest = largest.without(uninformative(largest))
    return {
        name: why
        for name, why in identifiers(largest).items()
        if why != reasons.REPEATING and (largest[name].categories is None or largest.n_rows > 20)
    }


def constant_within_samples(table: Table, samples: NDArray[np.int16]) -> dict[Hashable, str]:
    """Columns that only name the sample, and so would pass for perfect markers of populations."""
    constant = (c.name for c in table.columns if not varies_within(c.values, samples))
    return dict.fromkeys(constant, reasons.CONSTANT_IN_SAMPLES)


def markers_of_reference(table: Table, appended: NDArray[np.bool_]) -> dict[Hashable, str]:
    """Columns that only tell the reference from the new rows, each with the reason.

    A column is refused if the two have 20 values each and no category in common: it is then coded
    in two ways.
    """
    dropped = {}
    for column in table.columns:
        new, old = (_observed(column.values[part]) for part in (~appended, appended))
        if not (len(new) and len(old)):
            continue
        if np.ptp(new) == np.ptp(old) == 0 and new[0] != old[0]:
            dropped[column.name] = reasons.MARKS_REFERENCE
        elif column.categories and min(len(new), len(old)) >= 20 and not np.isin(new, old).any():
            in_new, in_old = ([column.categories[int(m)] for m in np.unique(v)] for v in (new, old))
            raise ValueError(
                f"Column {column.name!r} holds {abridged(in_new)} in the new rows, but "
                f"{abridged(in_old)} in `labelled`. Code it alike in both, or leave it out; "
                f"{reasons.ADVICE[reasons.MARKS_REFERENCE]}."
            )
    return dropped


def varies_within(values: Floats, groups: NDArray[Any]) -> bool:
    """Whether some group has two different values. `groups` are numbered from 0."""
    seen = ~np.isnan(values)
    example = np.empty(groups.max() + 1)
    example[groups[seen]] = values[seen]
    return bool((values != example[groups])[seen].any())


def _observed(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def _are_yyyymmdd(values: Floats) -> bool:
    return bool(
        values.min() > 1900_00_00
        and values.max() < 2100_00_00
        and np.isin(values // 100 % 100, range(1, 13)).all()
        and np.isin(values % 100, range(1, 32)).all()
    )


def _recodings(columns: Sequence[Column], view: Any = np.asarray) -> list[list[Column]]:
    """The groups of two or more columns that are recodings of each other on the rows in `view`.

    Categories and codes may be renamed in any way. Measurements must keep or reverse their order,
    since any two columns without ties are renamings of each other.
    """
    groups = defaultdict(list)
    for column in columns:
        ranks, distinct = pd.factorize(view(column.values), sort=True)
        if column.categories is not None or len(distinct) <= min(FEW_VALUES, len(ranks) / 2):
            forms = [pd.factorize(view(column.values))[0]]
        else:
            forms = [ranks, np.where(ranks < 0, -1, len(distinct) - 1 - ranks)]
        groups[min(form.tobytes() for form in forms)].append(column)
    return [group for group in groups.values() if len(group) > 1]


def _could_agree_by_chance(column: Column, table: Table, alike: Sequence[Hashable]) -> bool:
    """Whether the columns `alike` may be different measurements, though they agree in every row.

    They may if an unrelated column would do so with a log chance above −25, or if they are tests
    of up to five results from which another test differs in fewer than 12 individuals.
    """
    sizes = group_sizes(column, table)
    if sizes.sum() * entr(sizes / sizes.sum()).sum() <= 25:
        return True
    disagreements = (
        table.row_counts[~np.isclose(other.values, column.values, 0, 0, equal_nan=True)].sum()
        for other in table.columns
        if other.name not in alike
    )
    return len(sizes) <= FEW_RESULTS and bool(min(disagreements, default=sizes.sum() / 20) < 12)
