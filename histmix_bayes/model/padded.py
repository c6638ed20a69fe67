"""The padded `omega` of a trace, made only where it is read. It can dwarf the bins themselves."""

from typing import Any

import numpy as np
from xarray.backends import BackendArray
from xarray.core import indexing

from histmix_bayes.gibbs.variables import to_states
from histmix_bayes.kernels.layout import Floats, Layout
from histmix_bayes.model.entries import variable_entries


def padded_omega(layout: Layout, k: int, trace: Any) -> Any:
    """A lazy (chain, draw, k, columns, bins) array for xarray, from the trace's other variables."""
    lazy: Any = indexing.LazilyIndexedArray(_Padded(layout, k, trace))
    return indexing.MemoryCachedArray(indexing.CopyOnWriteArray(lazy))


class _Padded(BackendArray):
    dtype = np.dtype(float)

    def __init__(self, layout: Layout, k: int, trace: Any) -> None:
        self.layout, self.entries = layout, variable_entries(layout, k)
        self.values = {name: np.asarray(trace[name]) for name in self.entries}
        self.shape = (*self.values["theta"].shape[:2], k, *layout.is_bin.shape)

    def __getitem__(self, key: Any) -> Floats:
        basic = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, basic, self._part)

    def _part(self, key: tuple[Any, ...]) -> Floats:
        states = to_states(self.entries, {name: v[key[:2]] for name, v in self.values.items()})
        part = states.swapaxes(-1, -2)[..., key[2], :].take(self.layout.bin_rows[key[3:]], axis=-1)
        part *= self.layout.is_bin[key[3:]]
        return np.asarray(part)
