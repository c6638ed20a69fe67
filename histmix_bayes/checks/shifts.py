"""Whether each population is the same in all samples, and in the labelled rows."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import pandas as pd

from histmix_bayes.checks.evidence import Evidence
from histmix_bayes.fisher.identification import free_cells
from histmix_bayes.goodness_of_fit.independence import Check
from histmix_bayes.goodness_of_fit.shifts import shift_strength
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.permutation import PopulationAxes, Populations
from histmix_bayes.reference.differences import TOGETHER
from histmix_bayes.results.finding import MOST_LISTED, Finding
from histmix_bayes.results.record import Record
from histmix_bayes.results.setup import Setup

NEW_ROWS = "unlabelled"  # the name of a lone sample


@dataclass(frozen=True, eq=False, repr=False)
class Shifts(Finding):
    """Whether the populations look the same in all samples.

    Attributes
    ----------
    samples, populations, columns : tuple
        Their names.
    strength : ndarray, shape (samples, k, columns)
        How far a population's histogram in one sample is from that in the others, as a multiple
        of the most that chance gave anywhere in the simulations. Above 1, the check fails.
    reference : bool
        Whether each sample was compared with the labelled rows.

    Examples
    --------
    >>> data = hb.simulation.paper_simulation(3).sample(500, random_seed=0)
    >>> hb.compare([data[:250], data[250:]], k=2, bins=4).check().shifts.strength.shape
    (2, 2, 3)
    """

    samples: tuple[Hashable, ...]
    populations: Populations
    columns: tuple[Hashable, ...]
    strength: Annotated[Floats, PopulationAxes((1,))]
    reference: bool = False

    kind: ClassVar[str] = "shifts"

    @classmethod
    def check(cls, evidence: Evidence) -> Self | None:
        """Compares the samples with each other, and each with a reference."""
        fit, original, between = evidence.fit, evidence.original, None
        setup, names = fit.setup, tuple(original.partition.names)
        if setup.samples and not setup.scored:  # this takes the columns to be independent
            state, design_effect = fit.original_state, original.design_effect
            between = shift_strength(original.cells, state, evidence.rng, design_effect)
        if evidence.differences is None:
            if between is None:
                return None
            return cls(setup.samples, setup.populations, names, between)
        columns = (*setup.categories, TOGETHER)
        strength = evidence.differences.strength(columns[:-1])
        if between is not None:  # a block's strength goes to all columns together
            places = [columns.index(name) if name in columns else -1 for name in names]
            np.maximum.at(strength.T, places, between.T)
        return cls(setup.samples or (NEW_ROWS,), setup.populations, columns, strength, True)

    def is_testable(self, setup: Setup) -> bool:
        """Whether the rows have more free cells than the model can fit, so a shift could show."""
        layout, k = setup.layout, len(setup.populations)
        if self.reference:
            return setup.scored or free_cells(layout) >= k
        return layout.n_parameters(k) < layout.n_samples * free_cells(layout)

    def notes(self, fit: Record) -> Iterator[str]:
        """Where the largest shift is, and what it means for the intervals."""
        if self.ok:
            return
        dependent = fit.dependence is not None and not fit.dependence.ok and not fit.setup.scored
        widened = fit.kind == "sensitivity"
        sample, j, column, _ = next(self.table.itertuples(index=False))
        where = "in all columns together" if column == TOGETHER else f"in column {column!r}"
        if self.reference:
            found = (
                f"The classes are not the same in the labelled rows and the rest: {j} differs "
                f"most, {where}{f' of sample {sample!r}' * (len(self.samples) > 1)}. See "
                "`check()`. The classes may have changed; or a new one has appeared, which a "
                "larger k allows for; or rows were labelled because of their values, which needs "
                "`labels_in_shares=True`. "
            )
        else:
            found = (
                f"The populations are not the same in all samples: population {j} differs most, "
                f"{where}, between sample {sample!r} and the rest. See `check()`. "
            )
        yield (
            found
            + "Dependent columns can cause this too. " * dependent
            + "Such a difference can be mistaken for a change in the shares, so the intervals "
            + ("allow for one, but a large one can exceed them." if widened else "may be wrong.")
        )

    def methods(self, fit: Record) -> Iterator[str]:
        """What was compared, and with what result."""
        between = "the labelled rows and the rest" if self.reference else "the samples"
        found = "found no difference" if self.ok else "found a difference"
        if self.ok and not self.is_testable(fit.setup):
            found = "was not possible with so few variables and levels"
        yield f"A comparison of the populations' histograms between {between} {found}."

    @property
    def ok(self) -> bool:
        """True if no population was found to differ between samples."""
        return bool(self.strength.max() <= 1)

    @property
    def table(self) -> pd.DataFrame:
        """Where populations differ, strongest first: `sample`, `population`, `column`, `strength`.

        Of two samples, each differs from the other, so both are listed.
        """
        order = np.argsort(-self.strength.round(9), axis=None, kind="stable")
        places = np.unravel_index(order[: (self.strength > 1).sum()], self.strength.shape)
        columns = {
            "sample": [self.samples[s] for s in places[0]],
            "population": [self.populations[j] for j in places[1]],
            "column": [self.columns[c] for c in places[2]],
        }
        return pd.DataFrame(columns | {"strength": self.strength[places]})

    @property
    def shifted(self) -> Ints:
        """The positions of the samples in which some population differs."""
        return np.flatnonzero(self.strength.max(axis=(1, 2)) > 1)

    def __repr__(self) -> str:
        where = "the labelled rows and the rest" if self.reference else "samples"
        if self.ok:
            return f"No population was found to differ between {where}."
        table = self.table
        lines = [f"Populations differ between {where} (chance alone gives at most 1):"]
        for sample, j, column, strength in table.head(MOST_LISTED).itertuples(index=False):
            lines.append(f"  {strength:5.1f}  sample {sample}, population {j}, column {column}")
        if len(table) > MOST_LISTED:
            lines.append(f"  and {len(table) - MOST_LISTED:,} more")
        return "\n".join(lines)


@dataclass(frozen=True, eq=False, repr=False)
class ComparisonCheck:
    """The two assumptions of a comparison, checked on the original columns.

    Attributes
    ----------
    shifts : Shifts
        Whether each population is the same in all samples. Its `table` says where it is not.
    dependence : Check or None
        Whether the columns are independent within the populations, if the fit assumes that.

    Examples
    --------
    >>> data = hb.simulation.paper_simulation(3).sample(500, random_seed=0)
    >>> hb.compare([data[:250], data[250:]], k=2, bins=4).check().shifts.samples
    (0, 1)
    """

    shifts: Shifts
    dependence: Check | None

    @property
    def ok(self) -> bool:
        """True if both checks pass."""
        return self.shifts.ok and (self.dependence is None or self.dependence.ok)

    def plot(self, ax: Any = None) -> Any:
        """Draw the dependence of each pair of columns.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional

        Returns
        -------
        matplotlib.axes.Axes
        """
        if self.dependence is None:
            raise ValueError("This fit assumes no independence, so that was not checked.")
        return self.dependence.plot(ax)

    def __repr__(self) -> str:
        return "\n".join(repr(part) for part in (self.shifts, self.dependence) if part)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LabelledCheck(Check):
    """The `Check` of one sample with labelled rows.

    Attributes
    ----------
    shifts : Shifts
        Whether each class is the same in the labelled rows and in the rest.

    Examples
    --------
    >>> data, labels = hb.simulation.paper_simulation(3).sample_with_labels(500, random_seed=0)
    >>> fit = hb.fit(data[100:], bins=4, labelled=data[:100], labels=labels[:100])
    >>> fit.check().shifts.reference
    True
    """

    shifts: Shifts

    @property
    def ok(self) -> bool:
        """True if neither dependence nor a shift was found."""
        return self.excess <= 1 and self.shifts.ok

    def __repr__(self) -> str:
        return f"{self.shifts!r}\n{super().__repr__()}"
