"""The partition that a public function's `bins` argument asks for."""

from typing import Any

import numpy as np

from histmix_bayes.binning.cutting import cut
from histmix_bayes.binning.partition import Partition
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.reading.table import Table
from histmix_bayes.selection.bins import choose_bins
from histmix_bayes.selection.result import BinSelection


def resolve_bins(
    table: Table,
    k: int,
    bins: Any,
    prior: Prior,
    rng: np.random.Generator,
    *,
    scheme: str | None = None,
    tied: Any = None,
    blocks: Any = None,
    progressbar: bool = False,
) -> tuple[Partition, BinSelection | None]:
    """The partition, and how it was chosen if `bins` is "auto"."""
    if isinstance(bins, str) and bins == "auto":
        selection = choose_bins(
            table, k, prior, rng, scheme=scheme, tied=tied, blocks=blocks, progressbar=progressbar
        )
        return selection.best, selection
    if scheme is not None:
        raise ValueError("`scheme` says how to choose the bins, so it needs bins='auto'.")
    return cut(table, bins, tied, blocks), None
