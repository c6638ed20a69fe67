"""`select_bins`: chooses among partitions by cross-validation."""

from dataclasses import replace
from typing import Any

import numpy as np

from histmix_bayes.binning.cutting import cut
from histmix_bayes.cross_validation.candidates import (
    cut_candidates,
    reference_size,
    regular,
    usable,
)
from histmix_bayes.cross_validation.constants import LADDER
from histmix_bayes.cross_validation.criterion import minimise_criterion
from histmix_bayes.cross_validation.held_out import cross_validate
from histmix_bayes.cross_validation.result import BinSelection
from histmix_bayes.cross_validation.sequences import cross_validate_sequences
from histmix_bayes.estimators import Settings, find_estimator
from histmix_bayes.fisher.identification import is_identified, require_identified
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.compiler import announcing_compilation
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.spectral import SpectralError
from histmix_bayes.limits import read_k
from histmix_bayes.progress import progress
from histmix_bayes.reading.frames import read_table
from histmix_bayes.reading.table import Table
from histmix_bayes.seeds import stream


def select_bins(
    data: Any,
    k: int,
    *,
    candidates: Any = None,
    reference: Any = None,
    scheme: str | None = None,
    estimator: Any = "posterior_mean",
    criterion: str = "cv",
    columns: Any = None,
    counts: Any = None,
    missing: Any = None,
    tied: Any = None,
    blocks: Any = None,
    weight_prior: Any = 1.0,
    bin_prior: Any = None,
    random_seed: Any = None,
    progressbar: bool = True,
) -> BinSelection:
    """Choose among partitions by cross-validation.

    By default, the coarsest candidate whose held-out likelihood is within one standard error of
    the highest is chosen, and the paper's criterion is the check on that. The criterion is the mean
    squared distance, up to the order of the populations, between the shares that a candidate gives
    on a block of rows and those that the reference gives on others.

    Parameters
    ----------
    data, k, columns, counts, missing, tied, blocks
        As in `fit`.
    weight_prior, bin_prior, random_seed, progressbar
        As in `fit`.
    candidates : list or "regular", optional
        Each item is anything that `bins` takes: a number of quantile bins, edges, or a mapping
        from column to either. "regular" is the paper's family: 2, 4, 8, ... bins of equal width
        over each column's range, up to 2^(1.5 ln n). By default, those that `fit` compares.
        Repeats, and candidates with too few cells to identify k populations, are left out.
    reference : anything that `bins` takes, optional
        A coarse partition that still tells the populations apart: see `check_reference`. With a
        `scheme`, the default has the smallest power of two of bins that is at least k + 2.
    scheme : {"D1", "D2", "D3", "V1", "V2", "V3"}, optional
        Minimise the criterion outright on the paper's blocks.
    estimator : str or callable
        As in `estimate`, for the criterion. Blocks on which it does not exist are counted and
        left out.
    criterion : {"cv", "cv1"}
        "cv1" is the paper's naive criterion, for contrast: it uses the candidate on both sides,
        so it cannot see bias. It needs a `scheme`.

    Returns
    -------
    BinSelection

    Examples
    --------
    >>> data = hb.simulation.paper_simulation(3).sample(500, random_seed=0)
    >>> selection = hb.select_bins(data, k=2, random_seed=0)
    >>> result = hb.fit(data, k=2, bins=selection.best, random_seed=0)
    """
    k = read_k(k)
    with announcing_compilation(progressbar):
        return choose_bins(
            read_table(data, columns=columns, counts=counts, missing=missing),
            k,
            Prior.given(weight_prior, bin_prior),
            stream(random_seed),
            candidates=candidates,
            reference=reference,
            scheme=scheme,
            estimator=estimator,
            criterion=criterion,
            tied=tied,
            blocks=blocks,
            progressbar=progressbar,
        )


def choose_bins(
    table: Table,
    k: int,
    prior: Prior,
    rng: np.random.Generator,
    *,
    candidates: Any = None,
    reference: Any = None,
    scheme: str | None = None,
    estimator: Any = "posterior_mean",
    criterion: str = "cv",
    tied: Any = None,
    blocks: Any = None,
    progressbar: bool = False,
) -> BinSelection:
    """`select_bins` on a table that has been read."""
    if criterion not in ("cv", "cv1"):
        raise ValueError(f"criterion must be 'cv' or 'cv1', not {criterion!r}.")
    if criterion == "cv1" and (scheme is None or reference is not None):
        raise ValueError("criterion='cv1' needs a scheme, and takes no reference.")
    shares_of = _ShareEstimator(estimator, k, prior)
    offered = cut_candidates(table, LADDER if candidates is None else candidates, tied, blocks)
    if table.sequences is not None:
        with progress("Choosing the bins", progressbar) as advance:
            selection = cross_validate_sequences(table, k, offered, prior, rng, advance)
        return replace(selection, best=replace(selection.best, chosen=True))
    partitions = usable(offered, k)

    reference_partition = None if reference is None else cut(table, reference, tied, blocks)
    if reference_partition is None and scheme is not None and criterion == "cv":
        if isinstance(candidates, str):
            reference_partition = regular(table, [reference_size(k)], tied, blocks)[0]
        else:
            reference_partition = cut(table, reference_size(k), tied, blocks)
    if reference_partition is not None:
        require_identified(reference_partition.layout, k)

    with progress("Choosing the bins", progressbar) as advance:
        if scheme is not None:
            selection = minimise_criterion(
                table, partitions, reference_partition, scheme, shares_of, rng, advance
            )
        else:
            # The check has a quicker posterior mean, which starts from the whole table's mode.
            for_check = None if estimator == "posterior_mean" else shares_of
            selection = cross_validate(
                table, k, partitions, prior, rng, reference_partition, for_check, advance
            )

    notes = [selection.reason]
    if shares_of.failures:
        notes.append(
            f"The estimate did not exist in {shares_of.failures} of {shares_of.calls} fits."
        )
    too_coarse = [p.description for p in offered if not is_identified(p.layout, k)]
    if too_coarse and candidates is not None:
        notes.append(f"Left out, with too few cells for k = {k}: {'; '.join(too_coarse)}.")
    return replace(selection, best=replace(selection.best, chosen=True), reason=" ".join(notes))


class _ShareEstimator:
    """θ̃ of one block of rows, with less effort than for a whole table. It counts its failures."""

    def __init__(self, estimator: Any, k: int, prior: Prior) -> None:
        self.estimator, self.k = find_estimator(estimator), k
        self.settings = Settings(prior, n_starts=6, draws=200, tolerance=1e-5, moves="gibbs")
        self.calls = self.failures = 0

    def __call__(self, cells: Cells, rng: np.random.Generator) -> Floats:
        self.calls += 1
        try:
            return self.estimator(cells, self.k, self.settings, rng).state[0]
        except SpectralError:
            self.failures += 1
            return np.full(self.k, np.nan)
