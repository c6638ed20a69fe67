"""`select_bins`: chooses among partitions by cross-validation."""

from typing import Any

import numpy as np

from histmix_bayes.data.binned import require_k
from histmix_bayes.data.cutting import cut_many
from histmix_bayes.data.frames import read_table
from histmix_bayes.data.table import Table
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.progress import progress
from histmix_bayes.selection.guard import LADDER, guarded_selection
from histmix_bayes.selection.result import BinSelection


def select_bins(
    data: Any,
    k: int,
    *,
    columns: Any = None,
    counts: Any = None,
    tied: Any = None,
    blocks: Any = None,
    weight_prior: float = 1.0,
    bin_prior: float | None = None,
    random_seed: Any = None,
    progressbar: bool = True,
) -> BinSelection:
    """Choose the bins by cross-validation."""
    require_k(k)
    table = read_table(data, columns=columns, counts=counts)
    prior, rng = Prior(weight_prior, bin_prior), np.random.default_rng(random_seed)
    return choose_bins(table, k, prior, rng, tied=tied, blocks=blocks, progressbar=progressbar)


def choose_bins(
    table: Table,
    k: int,
    prior: Prior,
    rng: np.random.Generator,
    *,
    scheme: str | None = None,
    tied: Any = None,
    blocks: Any = None,
    progressbar: bool = False,
) -> BinSelection:
    """`select_bins` on a table that has been read."""
    candidates = cut_many(table, LADDER, tied, blocks)
    with progress("Choosing the bins", progressbar) as advance:
        return guarded_selection(table, k, candidates, prior, rng, advance=advance)
