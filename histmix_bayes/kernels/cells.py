"""The table of occupied cells: all that the likelihood knows about the data."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from histmix_bayes.kernels.compiler import QUAD, fill, kernel, load, plus, store
from histmix_bayes.kernels.layout import Floats, Ints, Layout
from histmix_bayes.kernels.patterns import Patterns, find_patterns, rank_rows


@dataclass(frozen=True, eq=False)
class Cells:
    """Rows of bin numbers, with how many unlabelled individuals fall in each.

    Kernels are quickest on distinct, sorted rows, which `Cells.count` gives.
    """

    layout: Layout
    codes: Ints  # (cells, columns), -1 where missing
    counts: Floats
    samples: Ints  # which sample's weights apply to each cell
    known: Floats | None = None  # (rows, labels): what individuals of known population add
    user_prior: Floats | None = None  # (rows, k): the concentrations that the user gave, or 0

    @classmethod
    def count(
        cls,
        layout: Layout,
        codes: Ints,
        counts: Ints | Floats | None = None,
        samples: Ints | None = None,
        known: Floats | None = None,
    ) -> "Cells":
        """Merges equal rows, and drops blank ones. The result does not depend on their order."""
        if samples is None:
            samples = np.zeros(len(codes), np.int16)
        sizes = [layout.n_samples, *layout.column_levels]
        cell, example = rank_rows([samples, *codes.T], sizes)
        totals = np.bincount(cell, counts, len(example)).astype(np.float64)
        keep = (totals > 0) & (codes[example] >= 0).any(axis=1)
        return cls(layout, codes[example[keep]], totals[keep], samples[example[keep]], known)

    @property
    def n(self) -> float:
        """The number of unlabelled individuals."""
        return float(self.counts.sum())

    @cached_property
    def sizes(self) -> Floats:
        """The unlabelled individuals of each sample."""
        return np.bincount(self.samples, self.counts, self.layout.n_samples)

    def pool(self, state: Floats) -> Floats:
        """The (1 + bins, k) state of all samples as one, whose weights are averaged by size."""
        weights, bins = np.split(state, [self.layout.n_samples])
        return np.vstack([self.sizes / self.n @ weights, bins])

    @cached_property
    def has_missing(self) -> bool:
        """Whether any cell has a missing value."""
        return bool((self.codes < 0).any())

    @cached_property
    def frequencies(self) -> Floats:
        """Each bin's overall share of its histogram, by state row. An empty bin has half a row."""
        counts = np.zeros(self.layout.n_rows)
        _add_counts(*self.uses, self.counts.astype(np.float64, copy=False), counts)
        counts[: self.layout.n_samples] = 0
        return self.layout.normalise(np.maximum(counts, 0.5)[:, None])[:, 0]

    @cached_property
    def uses(self) -> tuple[Ints, Ints]:
        """The state rows that each cell multiplies, end to end; and where each cell's start.

        A cell's first row is its sample's weights, and the rest are its bins.
        """
        codes = np.ascontiguousarray(self.codes, np.int16)
        rows = np.empty(len(codes) + np.count_nonzero(codes >= 0) + 1, np.int32)
        bounds = np.zeros(len(codes) + 1, np.int32)
        _list_rows(codes, self.samples.astype(np.int32), self.layout.column_rows, rows, bounds)
        return rows[:-1], bounds

    @cached_property
    def indicators(self) -> sparse.csr_array:
        """(cells, state rows): how many times each cell multiplies each row."""
        shape = len(self.codes), self.layout.n_rows
        return sparse.csr_array((np.ones(self.uses[1][-1]), *self.uses), shape=shape)

    def sums(self, table: Floats) -> Floats:
        """`indicators @ table`, several times as quick for a table of few columns."""
        width = table.shape[1]
        padded = np.zeros((len(table), width + -width % len(QUAD)))
        padded[:, :width], sums = table, np.empty((len(self.codes), width))
        _add_rows(*self.uses, padded, np.empty(padded.shape[1]), sums)
        return sums

    @cached_property
    def patterns(self) -> Patterns:
        """The partial products that the cells share, for the kernels' passes over them."""
        return find_patterns(self.layout, self.samples, self.codes)

    def known_counts(self, k: int) -> Floats:
        """(rows, k) label counts of the individuals whose population is known."""
        counts = np.zeros((self.layout.n_rows, k))
        if self.known is not None:
            counts[:, : self.known.shape[1]] = self.known
        return counts

    @cached_property
    def informed(self) -> "Cells":
        """The same cells, with the user's Dirichlet concentrations added to the known counts."""
        if self.user_prior is None:
            return self
        return replace(
            self,
            known=self.known_counts(self.user_prior.shape[1]) + self.user_prior,
            user_prior=None,
        )

    @cached_property
    def fixed(self) -> Ints:
        """The populations that labels or priors tell apart, so that they cannot trade places."""
        if self.user_prior is not None and np.ptp(self.user_prior, axis=1).any():
            return np.arange(self.user_prior.shape[1])
        return np.arange(0) if self.known is None else np.flatnonzero(self.known.any(axis=0))

    def with_counts(self, counts: Ints | Floats) -> "Cells":
        """The same cells with other counts, less those that are now empty."""
        keep = counts > 0
        return replace(
            self,
            codes=self.codes[keep],
            counts=counts[keep].astype(np.float64),
            samples=self.samples[keep],
        )

    def thinned(self, size: int, rng: np.random.Generator) -> "Cells":
        """About `size` random individuals, or all if they fill no more cells than that."""
        if len(self.counts) <= size:
            return self
        return self.with_counts(rng.binomial(self.counts.astype(np.int64), size / self.n))


@kernel
def _list_rows(codes: Ints, samples: Ints, firsts: Ints, rows: Ints, bounds: Ints) -> None:
    end = 0
    for cell in range(len(codes)):
        rows[end] = samples[cell]
        end += 1
        for c in range(len(firsts)):
            rows[end] = firsts[c] + codes[cell, c]
            end += codes[cell, c] >= 0
        bounds[cell + 1] = end


@kernel
def _add_counts(rows: Ints, bounds: Ints, counts: Floats, totals: Floats) -> None:
    for cell in range(len(counts)):
        for m in range(bounds[cell], bounds[cell + 1]):
            totals[np.uint32(rows[m])] += counts[cell]


@kernel
def _add_rows(rows: Ints, bounds: Ints, table: Floats, scratch: Floats, sums: Floats) -> None:
    n_quads = len(scratch) // 4
    for cell in range(len(sums)):
        for quad in range(n_quads):
            total = fill(0.0, QUAD)
            for m in range(np.uint64(bounds[cell]), np.uint64(bounds[cell + 1])):
                total = plus(total, load(table, rows[m] * n_quads + quad, QUAD))
            store(scratch, quad, total)
        for j in range(sums.shape[1]):
            sums[cell, j] = scratch[j]
