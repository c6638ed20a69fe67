"""Which population each row is from: probabilities, and draws of its label."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from histmix_bayes.binning.binned import distinct_cells
from histmix_bayes.binning.partition import Block, Intervals, Partition
from histmix_bayes.fisher.rowwise import tilted
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import TINY, Floats, Ints
from histmix_bayes.kernels.simulate import draw_labels
from histmix_bayes.limits import MAX_DRAWS, MAX_TRACE_BYTES, read_integer
from histmix_bayes.reading.columns import abridged
from histmix_bayes.reading.frames import read_new_rows, row_index
from histmix_bayes.reading.samples import samples_of_rows
from histmix_bayes.reading.sources import Source
from histmix_bayes.reading.table import Table
from histmix_bayes.results.draws import Draws, Kind, spaced
from histmix_bayes.results.record import Record

_CHUNK_ENTRIES = 2**20


def probabilities(fit: Record, data: Any, kind: Kind | None, sample: Any) -> pd.DataFrame:
    """See `Fit.predict_proba`."""
    own = fit.of_kind(kind)
    if own is fit.kinds.get("sensitivity"):  # a range widens, but moves no estimate
        own = replace(fit.kinds["corrected"], estimate=own.estimate)
    table = _read(fit, data, sample)
    # The more individuals were fitted, the less one draw differs from the next.
    states = _states(fit, own, int(np.clip(2e6 / fit.setup.n_individuals, 20, 400)), tilt=True)
    partition, states = _with_partial_blocks(fit.setup.partition, states, table)
    members = np.empty((table.n_rows, states.shape[2]))
    tilts = _Tilts(fit, own, data, table, states)
    for rows, cells, cell_of in _chunks(partition, table):
        each = (fit.setup.emission_model.responsibilities(cells, state) for state in states)
        if tilts.terms is None:
            members[rows] = np.divide(sum(each), len(states))[cell_of]
        else:
            members[rows] = sum(tilts(m[cell_of], rows, d) for d, m in enumerate(each)) / len(
                states
            )
    frame = pd.DataFrame(members, row_index(data), fit.setup.population_index, copy=False)
    frame.attrs["kind"] = kind or fit.kind
    return frame


def label_draws(
    fit: Record, data: Any, draws: int, kind: Kind | None, sample: Any, rng: np.random.Generator
) -> pd.DataFrame:
    """See `Fit.draw_labels`."""
    draws, populations = read_integer(draws, "draws", 1, MAX_DRAWS), fit.setup.populations
    table, own = _read(fit, data, sample), fit.of_kind(kind)
    numbered = populations == tuple(range(len(populations)))
    names = np.fromiter(populations, np.int8 if numbered else object)
    if table.n_rows * draws * names.itemsize > MAX_TRACE_BYTES:
        raise ValueError(
            f"{draws:,} draws of {table.n_rows:,} labels are past the limit of "
            f"{MAX_TRACE_BYTES / 2**30:g} GiB. Ask for fewer draws or rows."
        )
    is_range = own is fit.kinds.get("sensitivity") and own.states is not None
    states = _states(fit, own, draws, tilt=not is_range)
    partition, states = _with_partial_blocks(fit.setup.partition, states, table)
    tilts = _Tilts(fit, own, data, table, states)
    labels = np.empty((draws, table.n_rows), names.dtype)
    for rows, cells, cell_of in _chunks(partition, table):
        for draw in range(draws):
            members = fit.setup.emission_model.responsibilities(cells, states[draw % len(states)])
            labels[draw, rows] = names[
                draw_labels(tilts(members[cell_of], rows, draw % len(states)), rng)
            ]
    frame = pd.DataFrame(labels.T, row_index(data), pd.RangeIndex(draws, name="draw"), copy=False)
    frame.attrs["kind"] = kind or fit.kind
    return frame


class _Tilts:
    """Moves memberships from the shares to each row's own weights, if it has its covariates."""

    def __init__(self, fit: Record, own: Draws, data: Any, table: Table, states: Floats) -> None:
        setup, self.terms, names = fit.setup, None, Source(data).names
        if setup.covariates is None or not any(
            name in names for name in setup.covariates.categories
        ):
            return
        assert own.coefficients is not None
        self.terms, self._samples = setup.covariates.of_rows(data, setup.missing), table.samples
        kept = own.coefficients if own.states is None else own.coefficients[: len(own.states)]
        logs, self._slopes = np.split(spaced(kept, len(states)), [len(setup.sizes)], axis=1)
        baselines = setup.with_overall(softmax(logs, axis=2))
        self._odds = baselines / np.maximum(states[:, : baselines.shape[1]], TINY)

    def __call__(self, members: Floats, rows: Any, draw: int) -> Floats:
        if self.terms is None:
            return members
        terms, odds = self.terms[rows], self._odds[draw, self._samples[rows]]  # type: ignore[index]
        moved = tilted(members * odds, np.nan_to_num(terms), self._slopes[draw])
        return np.where(np.isnan(terms[:, :1]), members, moved)


def _read(fit: Record, data: Any, sample: Any) -> Table:
    """New rows, each in its sample. The last sample stands for all fitted rows together."""
    setup, source = fit.setup, Source(data)
    table = read_new_rows(data, setup.categories, setup.missing)
    for column in (fit.margins or setup.partition).members:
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


def _states(fit: Record, own: Draws, most: int, tilt: bool) -> Floats:
    """Spaced, whole states, with weights for each sample and for all rows.

    Few draws do not average to the estimate, unless their weights are tilted to it.
    """
    states = fit.states(whole=True)
    if own.states is not None:
        added = spaced(states[:, fit.setup.layout.n_rows :], len(own.states))
        states = np.hstack([own.states, added])
    states = spaced(states, most)
    theta, bins = np.split(states, [len(own.estimate)], axis=1)
    for _ in range(200 * tilt):  # iterative proportional fitting
        theta = (
            np.maximum(theta, TINY) * np.maximum(own.estimate, TINY) / (theta.mean(axis=0) + TINY)
        )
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
        before, own, after = np.split(states, [start, start + block.n_bins], axis=1)
        states = np.concatenate([before, own, agree @ own, after], axis=1)
    return replace(partition, coordinates=tuple(coordinates)), states


def _chunks(partition: Partition, table: Table) -> Iterator[tuple[slice, Cells, Ints]]:
    size = max(1024, _CHUNK_ENTRIES // len(table.columns))
    for start in range(0, table.n_rows, size):
        rows: Any = slice(start, start + size)
        yield rows, *distinct_cells(partition, table.take(rows))
