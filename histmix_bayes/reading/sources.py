"""Named columns from any kind of table: a data frame of any library, an array or a list of rows."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from os import PathLike
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from narwhals.exceptions import DuplicateError
from numpy.typing import NDArray

from histmix_bayes.reading.columns import RawColumn, abridged


class Source:
    """The user's table. A column is converted only when it is asked for."""

    def __init__(self, data: Any) -> None:
        self._table = _as_frame_or_array(data)
        self.is_array = isinstance(self._table, np.ndarray)
        self.n_rows, n_columns = self._table.shape
        self.names: list[Hashable] = list(
            range(n_columns) if self.is_array else self._table.columns
        )
        self._known = set(self.names)
        self.index = None if self.is_array else nw.maybe_get_index(self._table)

    def __contains__(self, name: Any) -> bool:
        return isinstance(name, Hashable) and name in self._known

    def __getitem__(self, name: Hashable) -> RawColumn:
        self.require([name])
        if self.is_array:
            return RawColumn(name, _unmasked(self._table[:, name]))
        return _from_series(name, self._table.get_column(name))

    def rows(self, positions: NDArray[Any]) -> Any:
        """A table of the same library, with only these rows."""
        part = self._table[positions]
        return part if self.is_array else part.to_native()

    def require(self, names: Sequence[Hashable]) -> None:
        """Raises a ValueError unless the table has all these columns."""
        absent = [name for name in names if name not in self]
        if absent:
            raise ValueError(
                f"The table has no column {abridged(absent)}. "
                f"Its columns are {abridged(self.names, most=30)}."
            )

    def require_cells(self) -> None:
        """Raises a ValueError if the table has no row or no column."""
        if self.n_rows == 0 or not self.names:
            raise ValueError(
                f"The table is empty: it has {self.n_rows} rows and {len(self.names)} columns."
            )

    def column_for(self, values: Any, role: str) -> RawColumn:
        """One value for each row: a column's name, or an array or series given with the table."""
        if values in self or isinstance(values, str | int):
            return self[values]
        if isinstance(values, pd.Series) and self.index is not None:
            values = _aligned(values, self.index, role)
        series = nw.from_native(values, series_only=True, pass_through=True)
        if isinstance(series, nw.Series):
            raw = _from_series(role, series)
        else:
            raw = RawColumn(role, _unmasked(_as_array(values)))
        if raw.values.shape != (self.n_rows,):
            raise ValueError(
                f"`{role}` must be a column's name, or hold one value for each of the "
                f"{self.n_rows} rows, but its shape is {raw.values.shape}."
            )
        return raw


def refuse_repeated_names(names: Sequence[Hashable]) -> None:
    """Raises a ValueError if two columns have one name."""
    repeated = [name for name, times in Counter(names).items() if times > 1]
    if repeated:
        raise ValueError(
            f"Duplicate column name: {abridged(repeated)} appears more than once. "
            "Each column needs its own name."
        )


def _as_frame_or_array(data: Any) -> Any:
    """A narwhals data frame, or else a two-dimensional array."""
    if isinstance(data, str | PathLike):
        raise ValueError(
            "`data` must be a table, not a file's name. Read the file first, "
            "for instance with pandas.read_csv, or use the `histmix fit` command."
        )
    if isinstance(data, Mapping) and all(map(pd.api.types.is_scalar, data.values())):
        data = [data]  # one row
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: _unmasked(data[name]) for name in data.dtype.names}
    is_records = isinstance(data, list) and bool(data) and isinstance(data[0], Mapping)
    if isinstance(data, Mapping) or is_records:
        data = pd.DataFrame(data)
    try:
        frame = nw.from_native(data, pass_through=True, allow_series=True)
    except DuplicateError:
        refuse_repeated_names(list(getattr(data, "column_names", None) or data.columns))
        raise
    if isinstance(frame, nw.Series) and frame.name:  # one named column, as of scores
        return frame.to_frame()
    if isinstance(frame, nw.LazyFrame):
        return frame.collect()
    if isinstance(frame, nw.DataFrame):
        return frame
    array = _as_array(data)
    if array.size == 0 and array.ndim < 2:
        return array.reshape(0, 0)
    if array.ndim != 2:
        raise ValueError(
            "`data` must be a table of rows and at least three columns, with rows of equal "
            f"length, but this {type(data).__name__} has shape {array.shape}."
        )
    return array


def _as_array(values: Any) -> NDArray[Any]:
    if isinstance(values, np.ma.MaskedArray):
        return values
    # Without dtype=object, one word in a list would turn its numbers into text.
    return np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)


def _unmasked(values: NDArray[Any]) -> NDArray[Any]:
    if not isinstance(values, np.ma.MaskedArray):
        return values
    missing = np.nan if values.dtype.kind in "fiu" else np.array(None)
    return np.where(np.ma.getmaskarray(values), missing, values.data)


def _from_series(name: Hashable, series: nw.Series[Any]) -> RawColumn:
    """The series' values, with what its dtype declares about categories and time zone."""
    native = series.to_native()
    if str(getattr(native, "dtype", None)).startswith("dictionary"):  # Arrow's, within pandas
        native = native.array.__arrow_array__()
    if str(getattr(native, "type", None)).startswith("dictionary"):
        native = native.to_pandas()
    if isinstance(getattr(native, "dtype", None), pd.CategoricalDtype):
        levels = native.cat.categories.to_numpy(object)
        values = np.append(levels, np.array(None))[native.cat.codes.to_numpy()]
        return RawColumn(name, values, True, list(levels), bool(native.cat.ordered))
    if isinstance(series.dtype, nw.Datetime) and series.dtype.time_zone:
        return RawColumn(name, series.to_numpy(), time_zone=series.dtype.time_zone)
    if isinstance(series.dtype, nw.Enum):
        return RawColumn(name, series.to_numpy(), True, series.dtype.categories, ordered=True)
    return RawColumn(name, series.to_numpy(), series.dtype == nw.Categorical)


def _aligned(series: pd.Series, index: pd.Index, role: str) -> pd.Series:
    """Match a series to the rows by its index, as pandas would; by position where it has none."""
    if series.index.equals(index):
        return series
    if series.index.is_unique and (
        series.index.isin(index).all() or index.isin(series.index).all()
    ):
        return series.reindex(index)
    if any(each.equals(pd.RangeIndex(len(index))) for each in (series.index, index)):
        return series
    raise ValueError(
        f"The index of `{role}` does not match the table's. "
        f"Pass `{role}.to_numpy()` to match the rows by position."
    )
