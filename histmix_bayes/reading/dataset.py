"""What is known of each row apart from its values, and which rows are independent units."""

from collections.abc import Hashable
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from histmix_bayes.permutation import Labels
from histmix_bayes.reading.survey import Survey


@dataclass(frozen=True, eq=False, kw_only=True)
class Dataset:
    """Rows with their counts, labels, samples, covariates and survey design.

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
        return replace(self, covariates=None, covariate_groups=None, origin=None, survey=None)

    def _values_at(self, rows: NDArray[Any]) -> dict[str, Any]:
        """The fields that hold the rows' values, at these rows."""
        raise NotImplementedError
