"""Reads rows in time order: one series, or many sequences such as the individuals of a panel."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from histmix_bayes.reading import reasons
from histmix_bayes.reading.cautions import caution
from histmix_bayes.reading.clock import Clock
from histmix_bayes.reading.columns import RawColumn, abridged, factorize
from histmix_bayes.reading.constants import FEWEST_JUDGED_ROWS, GRID_TOLERANCE
from histmix_bayes.reading.frames import Roles, read_source
from histmix_bayes.reading.samples import as_table
from histmix_bayes.reading.screening import varies_within
from histmix_bayes.reading.sources import Source
from histmix_bayes.reading.survey import Floats, Ints
from histmix_bayes.reading.table import Table
from histmix_bayes.reading.times import read_times, require_unambiguous, steps_of, with_grid


def read_sequences(data: Any, roles: Roles, sequence: Any, time: Any, homogeneous: Any) -> Table:
    """The rows with their sequences, steps and clock. The arguments are `hidden_markov`'s."""
    if homogeneous not in (True, False):
        raise ValueError(f"homogeneous must be True or False, not {homogeneous!r}.")
    if _is_stacked(data):
        raise ValueError(
            "`data` seems to hold several series. Put them one below the other in one table, with "
            "a row for each time, and say which series each row belongs to with `sequence=`."
        )
    is_order_declared = time is not None
    time = None if time is True else time
    source = _source_of(data, sequence, time)
    sequences = _sequence_numbers(source, sequence)
    if sequences.max() + 1 == source.n_rows:
        raise ValueError(
            "Every sequence has only one row, so no transition is seen. If the table is in wide "
            "form, with a column for each time, give it a row for each time instead, as with "
            "pd.wide_to_long or data.melt."
        )
    names = [given if given in source else None for given in (sequence, time)]
    by_arrays = any(
        n is None and a is not None for n, a in zip(names, (sequence, time), strict=True)
    )
    clock = Clock(
        sequence=names[0],
        time=names[1],
        by_arrays=by_arrays,
        homogeneous=bool(homogeneous),
        n_sequences=0,
        steps=np.zeros(0, int),
        positions=np.zeros(0),
    )
    times = _times(source, time, sequences)
    clock, positions = read_times(clock, times)
    clock = with_grid(replace(clock, time=names[1] or "time"), positions, sequences)
    steps = steps_of(clock, positions, sequences)
    require_unambiguous(clock, times, positions, sequences)

    design = [name for name in names if name is not None]
    table = read_source(source, roles._replace(design=design, in_sequences=True))
    table = replace(table, sequences=sequences, steps=steps)
    _require_equal_counts(table)
    if not is_order_declared:
        _require_time_order(source, table, clock, data, has_sequence=sequence is not None)
    if roles.columns is None:
        table = _without_keys(table, positions, sequence is not None, time is not None)
    if table.dropped:
        caution(reasons.explained(table.dropped, in_sequences=True))
    observed = np.flatnonzero(~table.blank)
    seen, examples = np.unique(steps[observed], return_index=True)
    if homogeneous:
        clock = replace(clock, steps=seen, positions=positions[observed[examples]])
    elif empty := clock.times.delete(seen).tolist():
        raise ValueError(
            f"No row has a value at the time {abridged(empty)}, so the transitions of that wave "
            "are not identified. Remove its rows, or pass `homogeneous=True`."
        )
    counts = table.row_counts[np.unique(sequences, return_index=True)[1]]
    return replace(table, clock=replace(clock, time=names[1], n_sequences=int(counts.sum())))


def in_time_order(clock: Clock, data: Any) -> tuple[Ints, Ints, pd.Index]:
    """The (rows,) sequences, steps and times of new rows, by the columns that the fit was given."""
    if clock.by_arrays:
        raise ValueError(
            "This fit was given `sequence` or `time` as an array, so it knows the order of the "
            "fitted rows only. To predict others, fit a table that has them as columns."
        )
    source = _source_of(data, clock.sequence, clock.time)
    sequences = _sequence_numbers(source, clock.sequence)
    found, positions = read_times(clock, _times(source, clock.time, sequences))
    if found.dates != clock.dates:
        raise ValueError(f"The times in {clock.time!r} are not of the kind that was fitted.")
    times = replace(found, positions=positions, origin=0.0).times
    return sequences, steps_of(clock, positions, sequences), times


def _source_of(data: Any, *names: Any) -> Source:
    """The table, in which the levels of a pandas index that have these names are columns too."""
    if isinstance(data, pd.Series | pd.DataFrame):
        for name in names:
            if (
                isinstance(name, str)
                and name in data.index.names
                and name not in pd.DataFrame(data)
            ):
                data = pd.DataFrame(data).assign(**{name: data.index.get_level_values(name)})
    source = Source(as_table(data))
    source.require_cells()
    return source


def _is_stacked(data: Any) -> bool:
    """Whether it is an array of tables, a list of them, or a list of series of unequal lengths."""
    if isinstance(data, list | tuple):
        shapes = {getattr(each, "shape", ()) for each in data}
        return len(shapes - {()}) > 1 or any(len(shape) > 1 for shape in shapes)
    return getattr(data, "ndim", 0) > 2


def _sequence_numbers(source: Source, sequence: Any) -> Ints:
    """(rows,): the sequences are numbered in the order of their names, not of the rows."""
    if sequence is None:
        return np.zeros(source.n_rows, np.int64)
    raw = source.column_for(sequence, "sequence")
    codes, names = factorize(replace(raw, categorical=True))  # so "NA" may be a name
    if (codes < 0).any():
        raise ValueError(
            f"The sequence {raw.name!r} is missing in {(codes < 0).sum():,} rows, first at "
            f"position {codes.argmin()}. Fill it in, or remove these rows."
        )
    return np.array([str(name) for name in names]).argsort(kind="stable").argsort()[codes]


def _times(source: Source, time: Any, sequences: Ints) -> RawColumn:
    """The column of times; without one, each row's place in its sequence."""
    if time is None:
        return RawColumn("time", pd.Series(sequences).groupby(sequences).cumcount().to_numpy())
    return source.column_for(time, "time")


def _require_equal_counts(table: Table) -> None:
    assert table.sequences is not None
    if table.counts is not None and varies_within(table.counts.astype(float), table.sequences):
        raise ValueError(
            "`counts` says how many individuals have a whole sequence, so it must be the same in "
            "all rows of one. If it is a measurement, such as a number of events, leave it among "
            "the columns."
        )


def _require_time_order(
    source: Source, table: Table, clock: Clock, data: Any, has_sequence: bool
) -> None:
    """Refuses rows that are taken in their order, if their index or their dates contradict that."""
    assert table.sequences is not None
    index = data.index if isinstance(data, pd.Series | pd.DataFrame) else None
    if isinstance(index, pd.MultiIndex) and not has_sequence:
        raise ValueError(
            f"The index has the levels {abridged(list(index.names))}, as a panel's has. Name them "
            "in `sequence=` and `time=`; or, if the rows are one series in order, pass `time=True`."
        )
    dates = {
        f"column {name!r}": source[name]
        for name, why in table.dropped.items()
        if why == reasons.DATE
    }
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
        dates["the index"] = source.column_for(index.to_numpy(), "time")
    for place, raw in dates.items():
        try:
            positions = read_times(clock, raw)[1]
        except ValueError:  # incomplete or ambiguous dates contradict nothing
            continue
        if (pd.Series(positions).groupby(table.sequences).diff() < 0).any():
            raise ValueError(
                f"The rows are not in the order of the dates in {place}. Pass those as `time=`, "
                "with `sequence=` if there are several series; or sort the rows."
            )


def _follows_time(values: Floats, positions: Floats, sequences: Ints) -> bool:
    """Whether values in time order change at one rate in every sequence, as an age does."""
    continues = np.diff(sequences) == 0
    rates = np.diff(values)[continues] / np.diff(positions)[continues]
    rates = rates[~np.isnan(rates)]
    return len(rates) >= FEWEST_JUDGED_ROWS and bool(
        np.ptp(rates) < 2 * GRID_TOLERANCE * abs(rates.mean())
    )


def _without_keys(table: Table, positions: Floats, has_sequence: bool, has_time: bool) -> Table:
    """Refuses columns that seem to be the sequences or the times, where those were not given.

    Columns that never change, or change only with the time, are left out. Any of these would pass
    for a perfect marker of the states.
    """
    assert table.sequences is not None
    assert table.steps is not None
    order = np.lexsort([table.steps, table.sequences])
    n_sequences, longest = table.sequences.max() + 1, np.bincount(table.sequences).max()
    keys = {n: "sequence" for n, why in table.dropped.items() if why == reasons.REPEATING}
    keys = {} if has_sequence else keys
    left_out: dict[Hashable, str] = {}
    for column in table.columns if table.n_rows >= FEWEST_JUDGED_ROWS else ():
        codes, distinct = pd.factorize(column.values[order])
        n_runs = 1 + np.count_nonzero(np.diff(codes))
        if not varies_within(column.values, table.sequences):
            left_out[column.name] = reasons.CONSTANT_IN_SEQUENCES
        elif _follows_time(column.values[order], positions[order], table.sequences[order]):
            if has_time:
                left_out[column.name] = reasons.FOLLOWS_TIME
            else:
                keys[column.name] = "time"
        elif not has_sequence and n_runs == len(distinct) <= table.n_rows / 2:
            keys[column.name] = "sequence"  # each value has one run of rows
        elif not has_time and len(distinct) <= longest < n_sequences:
            pairs = table.sequences[order] * (longest + 1) + codes
            if len(np.unique(pairs)) == table.n_rows:  # no sequence has a value twice
                keys[column.name] = "time"
    for name, role in keys.items():
        raise ValueError(
            f"Column {name!r} seems to say which {role} a row belongs to. Pass it as `{role}=`; "
            "or choose the measurements with `columns=`."
        )
    if len(left_out) == len(table.columns):
        raise ValueError(f"No column changes with the state. {reasons.explained(left_out)}")
    return table.without(left_out)
