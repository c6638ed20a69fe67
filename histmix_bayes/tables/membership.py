"""Which population each row is from: probabilities, and draws of its label."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from histmix_bayes.binning.binned import checksum, distinct_cells
from histmix_bayes.binning.partition import Block, Intervals, Partition
from histmix_bayes.fisher.rows import tilted
from histmix_bayes.kernels import simulate
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import TINY, Floats, Ints
from histmix_bayes.kernels.markov import MarkovLikelihood
from histmix_bayes.kernels.prefix_tree import PrefixTree
from histmix_bayes.limits import MAX_DRAWS, MAX_TRACE_BYTES, read_integer
from histmix_bayes.reading.columns import abridged
from histmix_bayes.reading.frames import read_new_rows, row_index
from histmix_bayes.reading.samples import as_table, samples_of_rows
from histmix_bayes.reading.sequences import in_time_order
from histmix_bayes.reading.sources import Source
from histmix_bayes.reading.table import Table
from histmix_bayes.results.draws import Draws, Kind, spaced
from histmix_bayes.results.record import Record
from histmix_bayes.tables.estimates import kind_of_estimate
from histmix_bayes.tables.sequences import clock_of, markov_states

_CHUNK_ENTRIES = 2**20


def predict_proba(
    fit: Record, data: Any, kind: Kind | None = None, *, sample: Hashable = None
) -> pd.DataFrame:
    """Give each row's probability of coming from each population, averaged over the draws.

    Parameters
    ----------
    data : data frame or array_like, shape (rows, columns)
        The fitted rows or new ones. Columns are found by name. Missing values are integrated
        out, and a value beyond the fitted range falls in the outer bin.
    kind : str, optional
        As in `summary`, whose shares are a row's probabilities before its columns are seen.
    sample : hashable, optional
        The sample that the rows are from. By default it is read from the `by` column, if `data`
        has that, and is otherwise all samples together.

    Returns
    -------
    pandas.DataFrame, shape (rows, k)
        On the index of `data`.

    Notes
    -----
    In each draw, a row whose column c is in bin m(c) has probabilities ∝ θⱼ ∏ ω[j, c, m(c)].
    In a hidden Markov model they are the exact posterior's, given the row's whole sequence.
    """
    setup, kind = fit.setup, fit.resolve_kind(kind)
    if setup.clock is not None:
        index = _index_of(data)
        frame = pd.DataFrame(
            _smoothed(fit, _chain(fit, data, sample)[0]), index, setup.population_index
        )
        frame.attrs["kind"] = "posterior"
        return frame
    drawn = replace(fit.kinds[kind_of_estimate(kind)], estimate=fit.kinds[kind].estimate)
    table = _read(fit, data, sample)
    states = _states(fit, drawn, _n_averaged(fit), centred=True)
    partition, states = _with_partial_blocks(setup.partition, states, table)
    adjust = _covariate_adjustment(fit, drawn, data, table, states)
    probabilities = np.empty((table.n_rows, states.shape[2]))
    for rows, cells, cell_of in _chunks(partition, table):
        each = (setup.emission_model.responsibilities(cells, state) for state in states)
        if adjust is None:
            probabilities[rows] = np.asarray(sum(each))[cell_of]
        else:
            probabilities[rows] = sum(adjust(r[cell_of], rows, d) for d, r in enumerate(each))
    probabilities /= len(states)
    frame = pd.DataFrame(probabilities, row_index(data), setup.population_index, copy=False)
    frame.attrs["kind"] = kind
    return frame


def draw_labels(
    fit: Record,
    data: Any,
    draws: int = 100,
    kind: Kind | None = None,
    random_seed: Any = None,
    *,
    sample: Hashable = None,
) -> pd.DataFrame:
    """Draw every row's population, to carry its uncertainty into a later analysis.

    Parameters
    ----------
    data : data frame or array_like, shape (rows, columns)
        As in `predict_proba`.
    draws : int
        How many. The labels in one draw come from one draw of the shares and histograms.
    kind : str, optional
        As in `summary`.
    random_seed : int or numpy.random.Generator, optional
    sample : hashable, optional
        As in `predict_proba`.

    Returns
    -------
    pandas.DataFrame, shape (rows, draws)
        The populations' names, on the index of `data`.
    """
    setup, kind, rng = fit.setup, fit.resolve_kind(kind), np.random.default_rng(random_seed)
    draws = read_integer(draws, "draws", 1, MAX_DRAWS)
    table, drawn, names = _read(fit, data, sample), fit.kinds[kind], _names(fit)
    if table.n_rows * draws * names.itemsize > MAX_TRACE_BYTES:
        raise ValueError(
            f"{draws:,} draws of {table.n_rows:,} labels are past the limit of "
            f"{MAX_TRACE_BYTES / 2**30:g} GiB. Ask for fewer draws or rows."
        )
    labels = np.empty((draws, table.n_rows), names.dtype)
    if setup.clock is not None:
        chain = _chain(fit, data, sample)[0]
        states, kind = spaced(markov_states(fit), draws), "posterior"
        for draw in range(draws):
            counts = chain.draw_labels(states[draw % len(states)], rng)
            labels[draw] = names[counts[chain.tree.node_of].argmax(axis=1)]
    else:
        states = _states(fit, drawn, draws, centred=kind != "sensitivity" or drawn.states is None)
        partition, states = _with_partial_blocks(setup.partition, states, table)
        adjust = _covariate_adjustment(fit, drawn, data, table, states)
        for rows, cells, cell_of in _chunks(partition, table):
            for draw in range(draws):
                d = draw % len(states)
                probabilities = setup.emission_model.responsibilities(cells, states[d])[cell_of]
                if adjust is not None:
                    probabilities = adjust(probabilities, rows, d)
                labels[draw, rows] = names[simulate.draw_labels(probabilities, rng)]
    frame = pd.DataFrame(labels.T, _index_of(data), pd.RangeIndex(draws, name="draw"), copy=False)
    frame.attrs["kind"] = kind
    return frame


def decode(fit: Record, data: Any) -> pd.Series:
    """Give the likeliest path of the states, by Viterbi's algorithm at the posterior mean.

    Parameters
    ----------
    data : data frame or array_like
        The fitted rows or new sequences, with the columns of `sequence` and `time` if the fit had
        them. The rows may be in any order.

    Returns
    -------
    pandas.Series
        Each row's population, on the index of `data`.
    """
    path = _chain(fit, data)[0].likeliest_path(markov_states(fit).mean(axis=0))
    return pd.Series(_names(fit)[path], _index_of(data), name="population")


def plot_states(fit: Record, data: Any, columns: Iterable[Hashable] | None = None) -> Any:
    """Draw one sequence's values on its likeliest path, above the states' probabilities.

    Parameters
    ----------
    data : data frame or array_like
        As in `decode`. Of several sequences the longest is drawn, so pass the rows of the one that
        you want.
    columns : iterable of names, optional
        By default, the first three.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
    """
    from histmix_bayes.plots.sequences import plot_states

    (chain, times), table = _chain(fit, data), _read(fit, data, None)
    columns = table.names[:3] if columns is None else columns
    names = [columns] if isinstance(columns, str | int) else list(columns)
    if not names or not {*names} <= {*table.names}:
        raise ValueError(f"columns must be among {abridged(table.names)}, not {abridged(names)}.")
    tree = chain.tree
    rows = np.flatnonzero(tree.sequence_of == np.bincount(tree.sequence_of).argmax())
    rows = rows[tree.node_of[rows].argsort()]
    path = chain.likeliest_path(markov_states(fit).mean(axis=0))[rows]
    values = {name: (table[name].values[rows], table[name].categories) for name in names}
    return plot_states(
        times[rows], values, fit.setup.populations, path, _smoothed(fit, chain)[rows]
    )


def _chain(fit: Record, data: Any, sample: Any = None) -> tuple[MarkovLikelihood, pd.Index]:
    """The hidden Markov model of these rows, with a node for each; and their times."""
    setup, clock = fit.setup, clock_of(fit)
    codes = setup.partition.encode(_read(fit, data, sample))
    if clock.by_arrays and fit.definition is not None and checksum(codes) == setup.checksum:
        tree = fit.definition.binned.unmerged_tree
        sequences: Ints = tree.sequence_of
        steps: Ints = tree.steps[tree.node_of].astype(np.int64)
        times = clock.times[np.searchsorted(clock.steps, steps).clip(max=len(clock.steps) - 1)]
    else:
        sequences, steps, times = in_time_order(clock, data)
    tree = PrefixTree.of(setup.layout, codes, sequences, steps, np.ones(len(codes)), merged=False)
    return MarkovLikelihood(tree, len(setup.populations), clock.n_matrices), times


def _smoothed(fit: Record, chain: MarkovLikelihood) -> Floats:
    """(rows, k): the smoothed probabilities, averaged over some exact draws."""
    states = spaced(markov_states(fit), _n_averaged(fit))
    return np.asarray(sum(map(chain.smoothed, states))) / len(states)


def _n_averaged(fit: Record) -> int:
    """The more individuals were fitted, the less one draw differs from the next."""
    return int(np.clip(2e6 / fit.setup.n_individuals, 20, 400))


def _names(fit: Record) -> np.ndarray:
    """The populations' names, as small integers if they are their numbers."""
    populations = fit.setup.populations
    return np.fromiter(
        populations, np.int8 if populations == tuple(range(len(populations))) else object
    )


def _index_of(data: Any) -> pd.Index:
    return data.index if isinstance(data, pd.Series) else row_index(as_table(data))


def _covariate_adjustment(
    fit: Record, drawn: Draws, data: Any, table: Table, states: Floats
) -> Callable[[Floats, slice, int], Floats] | None:
    """A function that conditions some rows' probabilities, in one draw, on their covariates too.

    By Bayes's rule it divides by the shares, and multiplies by the regression's probabilities. A
    row that lacks a covariate is left as it is. None if `data` has no covariate.
    """
    setup, covariates = fit.setup, fit.setup.covariates
    if covariates is None or covariates.categories.keys().isdisjoint(Source(data).names):
        return None
    assert drawn.coefficients is not None
    terms, samples = covariates.of_rows(data, setup.missing), np.asarray(table.samples)
    kept = drawn.coefficients if drawn.states is None else drawn.coefficients[: len(drawn.states)]
    intercepts, slopes = np.split(spaced(kept, len(states)), [len(setup.sizes)], axis=1)
    baselines = setup.with_overall(softmax(intercepts, axis=2))
    odds = baselines / np.maximum(states[:, : baselines.shape[1]], TINY)

    def adjust(probabilities: Floats, rows: slice, draw: int) -> Floats:
        at_baseline = probabilities * odds[draw, samples[rows]]
        adjusted = tilted(at_baseline, np.nan_to_num(terms[rows]), slopes[draw])
        return np.where(np.isnan(terms[rows, :1]), probabilities, adjusted)

    return adjust


def _read(fit: Record, data: Any, sample: Any) -> Table:
    """New rows, each in its sample. The last sample stands for all fitted rows together."""
    setup, source = fit.setup, Source(data if fit.setup.clock is None else as_table(data))
    table = read_new_rows(source, setup.categories, setup.missing)
    for column in fit.original_partition.members:
        if isinstance(column, Intervals) and column.discrete:
            values = table[column.name].values
            if (unseen := ~np.isin(values, column.edges) & ~np.isnan(values)).any():
                raise ValueError(
                    f"Column {column.name!r} holds the value {values[unseen][0]:g}, which the fit "
                    f"has not seen. It knows {abridged(column.edges[:-1].tolist())}. Set the value "
                    "to missing to predict from the other columns, or, if it is a measurement, "
                    "fit with edges for this column in `bins`."
                )
    samples = np.full(table.n_rows, setup.position(sample), np.int16)
    if sample is None and setup.by is not None and setup.by in source:
        of_row, names = samples_of_rows(source[setup.by], setup.missing)
        samples = np.array([*map(setup.position, [*names, None])], np.int16)[of_row]
    return replace(table, samples=samples, sample_names=(*setup.samples, None))


def _states(fit: Record, drawn: Draws, most: int, centred: bool) -> Floats:
    """At most `most` evenly spaced draws of all parameters, with a row of overall shares too.

    A few draws of the shares do not average to the estimate. `centred` rescales them so that they
    do, by iterative proportional fitting.
    """
    states = fit.states(full=True)
    if drawn.states is not None:
        further = spaced(states[:, fit.setup.layout.n_rows :], len(drawn.states))
        states = np.hstack([drawn.states, further])
    theta, bins = np.split(spaced(states, most), [len(drawn.estimate)], axis=1)
    target = np.maximum(drawn.estimate, TINY)
    for _ in range(200 if centred else 0):
        theta = np.maximum(theta, TINY) * target / (theta.mean(axis=0) + TINY)
        theta /= theta.sum(axis=2, keepdims=True)
    return np.hstack([fit.setup.with_overall(theta), bins])


def _with_partial_blocks(
    partition: Partition, states: Floats, table: Table
) -> tuple[Partition, Floats]:
    """Adds a bin for each partly observed combination in `table`: the sum of those that agree."""
    coordinates = list(partition.coordinates)
    for c, block in reversed(list(enumerate(coordinates))):
        if not isinstance(block, Block):
            continue
        unmatched = table.take(block.encode(table) < 0)
        new = np.unique(np.column_stack([m.encode(unmatched) for m in block.parts]), axis=0)
        agree = ((new[:, None] == block.combinations) | (new[:, None] < 0)).all(axis=2)
        new, agree = new[agree.any(axis=1)], agree[agree.any(axis=1)]
        coordinates[c] = Block(block.parts, np.vstack([block.combinations, new]))
        start = partition.layout.column_rows[c] + len(table.sample_names) - 1
        before, bins, after = np.split(states, [start, start + block.n_bins], axis=1)
        states = np.concatenate([before, bins, agree @ bins, after], axis=1)
    return replace(partition, coordinates=tuple(coordinates)), states


def _chunks(partition: Partition, table: Table) -> Iterator[tuple[slice, Cells, Ints]]:
    """A few rows at a time: their slice, their distinct cells, and the cell of each."""
    size = max(1024, _CHUNK_ENTRIES // len(table.columns))
    for start in range(0, table.n_rows, size):
        rows: Any = slice(start, start + size)
        yield rows, *distinct_cells(partition, table.take(rows))
