"""What is known of each row apart from its values, and all random drawing of rows.

An *individual* is one observation, and a row stands for `counts` of them. An *independent unit* is
what was sampled independently of the rest: an individual, unless `Dataset.units` groups the rows.
Subsamples and folds keep each unit whole.
"""

import math
from collections.abc import Hashable
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from histmix_bayes.kernels.layout import Ints
from histmix_bayes.permutation import Labels
from histmix_bayes.reading.constants import SCREENED_ROWS
from histmix_bayes.reading.survey import Survey

N_FOLDS = 5  # in all cross-validation and cross-fitting: each fit sees 80% of the rows
MOST_SORTED_VALUES = 10**6  # the rows of a larger table are not sorted by their values
HYPERGEOMETRIC_LIMIT = 10**9  # NumPy's sampler needs fewer individuals than this


class Folds(NamedTuple):
    """A division of the individuals into folds, with an entry for each fold that a row reaches.

    The entries are in the order of the rows. A row that is not divided has exactly one.
    """

    rows: Ints  # the row's position
    folds: Ints  # the fold's number
    counts: Ints  # how many of the row's individuals are in that fold

    @classmethod
    def of(cls, counts: Ints) -> "Folds":
        """From (rows, folds) numbers of individuals. A row with none is put in the first fold."""
        reached = counts > 0
        reached[:, 0] |= ~reached.any(axis=1)
        rows, folds = np.nonzero(reached)
        return cls(rows, folds, counts[reached])


@dataclass(frozen=True, eq=False, kw_only=True)
class Dataset:
    """Rows with their counts, labels, samples, covariates, survey design and sequences.

    The rows' values come in two forms: as measured in a `Table`, and as bin numbers in a `Binned`.
    Every array here has one entry for each row, and is None where the user gave none.
    """

    counts: NDArray[np.integer[Any]] | None = None  # the individuals that the row stands for
    labels: Labels | None = None  # its population, or -1 where that is unknown
    samples: NDArray[Any] | None = None  # its place in `sample_names`
    sample_names: tuple[Hashable, ...] = ()
    covariates: NDArray[np.float64] | None = None  # (rows, terms), standardised
    covariate_groups: NDArray[np.int16] | None = None  # (rows, covariates): a few groups of each
    origin: NDArray[np.intp] | None = None  # its place in the input, where rows have been split
    survey: Survey | None = None
    sequences: Ints | None = None  # its sequence's number, where rows are in time order
    steps: Ints | None = None  # its time, in steps of the Markov chain

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        raise NotImplementedError

    @property
    def blank(self) -> NDArray[np.bool_]:
        """(rows,): whether all of a row's values are missing."""
        raise NotImplementedError

    @property
    def row_counts(self) -> Ints:
        """(rows,): `counts`, or ones if none were given."""
        return np.broadcast_to(1, self.n_rows) if self.counts is None else self.counts

    @property
    def n_individuals(self) -> int:
        """The sum of the rows' counts."""
        return self.n_rows if self.counts is None else int(self.counts.sum())

    @property
    def units(self) -> Ints | None:
        """(rows,): the number of each row's independent unit; None if every individual is one.

        A survey's units are its clusters. Without clusters they are its rows, unless some row
        stands for several respondents. Rows in time order have their sequences as units.
        """
        if self.sequences is not None:
            return self.sequences
        if self.survey is None or self.survey.multiplicities.max() > 1:
            return None
        return self.survey.units

    @property
    def groups(self) -> Ints:
        """(rows,): an unlabelled row's sample; for a labelled one, its class after all samples."""
        samples = np.zeros(self.n_rows, np.intp) + (0 if self.samples is None else self.samples)
        if self.labels is None:
            return samples
        return np.where(self.labels < 0, samples, (len(self.sample_names) or 1) + self.labels)

    @property
    def has_design(self) -> bool:
        """Whether the rows have covariates or come from a survey, so that they cannot be merged."""
        return self.covariates is not None or self.survey is not None

    @property
    def row_data(self) -> dict[str, Any]:
        """These fields by name, for making the other form of the same rows."""
        return {field.name: getattr(self, field.name) for field in fields(Dataset)}

    def take(self, rows: NDArray[Any]) -> Self:
        """The rows at these positions, or under this mask."""
        taken: dict[str, Any] = self._values_at(rows)
        taken |= {name: a[rows] for name, a in self.row_data.items() if isinstance(a, np.ndarray)}
        if (survey := self.survey) is not None:
            taken["survey"] = replace(
                survey, weights=survey.weights[rows], units=survey.units[rows]
            )
        return replace(self, **taken)

    def without_design(self) -> Self:
        """The same rows as a simple random sample with no covariates."""
        plain = replace(self, covariates=None, covariate_groups=None, origin=None, survey=None)
        return replace(plain, sequences=None, steps=None)

    def contiguous_blocks(self) -> tuple[Ints, Ints]:
        """The sequences, cut into blocks of √rows steps: each row's block, and its step in that.

        Long blocks are nearly independent units. Sequences that need no cut keep their steps.
        """
        assert self.sequences is not None
        assert self.steps is not None
        firsts = np.full(self.sequences.max() + 1, self.steps.max())
        np.minimum.at(firsts, self.sequences, self.steps)
        places, steps = np.divmod(self.steps - firsts[self.sequences], math.isqrt(self.n_rows) + 1)
        blocks = np.unique(self.sequences * (places.max() + 1) + places, return_inverse=True)[1]
        return blocks, steps if places.any() else self.steps

    def in_blocks(self) -> Self:
        """The same rows, with each contiguous block as a sequence."""
        blocks, steps = self.contiguous_blocks()
        return replace(self, sequences=blocks, steps=steps)

    def screened(self) -> Self:
        """These sequences; or of very many rows, some blocks that are the same for any seed."""
        if self.n_rows <= SCREENED_ROWS:
            return self
        size = SCREENED_ROWS * self.n_individuals // self.n_rows
        return self.in_blocks().subsample(size, np.random.default_rng(0))

    def one_for_each(self, most_rows: int, rng: np.random.Generator) -> Self:
        """With a sequence for each individual in place of counts, or for some if they are many."""
        if self.counts is None or self.sequences is None:
            return self
        counts = np.zeros(self.sequences.max() + 1, np.int64)
        counts[self.sequences] = self.counts
        counts = rng.binomial(counts, min(max(most_rows, self.n_rows) / self.n_individuals, 1))
        copies = counts[self.sequences]
        rows = np.arange(self.n_rows).repeat(copies)
        copy = np.arange(len(rows)) - (copies.cumsum() - copies)[rows]
        sequences = (counts.cumsum() - counts)[self.sequences[rows]] + copy
        return replace(self.take(rows), counts=None, sequences=sequences)

    def row_order(self) -> Ints:
        """The rows' positions, sorted by label, then by sample, and then by their values.

        A draw that is made in this order does not depend on the order of the input's rows, nor on
        whether equal rows were merged into counts.
        """
        keys = self._value_columns()
        if self.n_rows * len(keys) > MOST_SORTED_VALUES:
            keys = []
        keys += [by for by in (self.samples, self.labels) if by is not None]
        return np.lexsort(keys) if keys else np.arange(self.n_rows)

    def draw_individuals(
        self,
        size: int | Ints,
        rng: np.random.Generator,
        strata: Ints | None = None,
        sort: bool = True,
    ) -> Ints:
        """The row of each individual in a random subsample, whatever units they are in.

        `size` and the (rows,) `strata` are as in `draw_positions`. Blank rows are never drawn.
        Without `sort` it is quicker, but depends on the order of the rows.
        """
        order = self.row_order() if sort else np.arange(self.n_rows)
        order = order[~self.blank[order]]
        strata = None if strata is None else strata[order]
        return order[draw_positions(self.row_counts[order], size, rng, strata)]

    def subsample(
        self, size: int, rng: np.random.Generator, strata: Ints | None = None, sort: bool = True
    ) -> Self:
        """Random independent units, drawn without replacement, that hold `size` individuals.

        Where the units are individuals, each becomes a row, in random order within its stratum.
        Larger units hold `size` on average, keep their rows in order, and are in the stratum of
        their first row. `draw_positions` says how the (rows,) `strata` share the size.
        """
        if (units := self.units) is None:
            return replace(self.take(self.draw_individuals(size, rng, strata, sort)), counts=None)
        _, first_rows, unit_of = np.unique(units, return_index=True, return_inverse=True)
        n_units = math.ceil(len(first_rows) * size / self.n_individuals)
        strata = None if strata is None else strata[first_rows]
        drawn = draw_positions(np.ones_like(first_rows), n_units, rng, strata)
        return self.take(np.isin(unit_of, drawn))

    def folds(self, n_folds: int, rng: np.random.Generator) -> Folds:
        """A random division of the independent units into folds."""
        if self.units is None and self.counts is not None:
            return Folds.of(rng.multinomial(self.counts, np.full(n_folds, 1 / n_folds)))
        return self.deal(n_folds, rng.permutation(self.n_rows))

    def deal(self, n_folds: int, order: Ints) -> Folds:
        """The independent units dealt to the folds in turn, as this order of the rows meets them.

        So the folds' numbers of units differ by at most one, in all and in any run of `order`.
        """
        counts, rows = self.row_counts, np.arange(self.n_rows)
        turn = np.zeros(self.n_rows, np.int64)  # of the row's first unit
        if (units := self.units) is not None:
            order = order[counts[order] > 0]
            _, first, unit_of = np.unique(units[order], return_index=True, return_inverse=True)
            turn[order] = first.argsort().argsort()[unit_of]
            return Folds(rows, turn % n_folds, counts)
        turn[order] = counts[order].cumsum() - counts[order]
        if self.counts is None:
            return Folds(rows, turn % n_folds, counts)
        waits = (np.arange(n_folds) - turn[:, None]) % n_folds
        return Folds.of((counts[:, None] - waits + n_folds - 1) // n_folds)

    def _value_columns(self) -> list[NDArray[Any]]:
        """The rows' values, as a (rows,) array for each column."""
        raise NotImplementedError

    def _values_at(self, rows: NDArray[Any]) -> dict[str, Any]:
        """The fields that hold the rows' values, at these rows."""
        raise NotImplementedError


def draw_positions(
    counts: Ints, size: int | Ints, rng: np.random.Generator, strata: Ints | None = None
) -> Ints:
    """Draws up to `size` individuals without replacement, and lists their places in `counts`.

    With `strata`, which number the counts' strata, each is drawn from separately. `size` may then
    have an entry for each. A single `size` is shared in proportion, but no stratum gets less than
    an equal part: so small strata are kept whole, and at most about twice `size` are drawn.
    """
    if strata is None:
        total = int(counts.sum())
        drawn = rng.choice(total, min(int(size), total), replace=False)
        return np.searchsorted(np.cumsum(counts), drawn, side="right")
    totals = np.bincount(strata, counts)
    if np.ndim(size) == 0:
        parts = np.maximum(totals / totals.sum(), 1 / np.count_nonzero(totals))
        size = np.ceil(size * parts).astype(int)
    places = np.split(np.argsort(strata, kind="stable"), np.bincount(strata).cumsum()[:-1])
    sizes = np.asarray(size)
    return np.concatenate(
        [places[s][draw_positions(counts[places[s]], sizes[s], rng)] for s in totals.nonzero()[0]]
    )


def draw_counts(counts: Ints, size: int, rng: np.random.Generator) -> Ints:
    """The same draw as numbers from each count, so that many individuals need not be listed."""
    if size < len(counts) or counts.sum() >= HYPERGEOMETRIC_LIMIT:
        return np.bincount(draw_positions(counts, size, rng), minlength=len(counts))
    return rng.multivariate_hypergeometric(counts, size)
