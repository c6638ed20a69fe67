"""The checks of a hidden Markov model."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import stats

from histmix_bayes.checks.evidence import Evidence
from histmix_bayes.fisher.identification import free_cells
from histmix_bayes.goodness_of_fit.constants import MOST_TESTED_CELLS, SERIAL_DRAWS, SERIAL_LEVEL
from histmix_bayes.goodness_of_fit.serial import serial_deviates
from histmix_bayes.kernels.em import run_em
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.model.labels.markov import markov_part
from histmix_bayes.permutation import ByPopulation, Populations
from histmix_bayes.reading.columns import listed
from histmix_bayes.results.draws import spaced
from histmix_bayes.results.finding import MOST_LISTED, Finding
from histmix_bayes.results.record import Record
from histmix_bayes.tables.sequences import chain_of, markov_states

_DEPARTURES = {
    "autocorrelation": "autocorrelation within states",
    "dependent columns": "dependence between columns within states",
    "stays": "stays whose lengths are not geometric",
    "trend": "transitions that change over time",
}


@dataclass(frozen=True, eq=False, repr=False)
class SequenceCheck(Finding):
    """Whether the rows are independent given their states, and the states are a Markov chain.

    Each strength is a score statistic, as a multiple of the most that chance gives any of them
    with a probability of 99%. Above 1, the check fails.

    Attributes
    ----------
    columns, populations : tuple
        Their names.
    autocorrelation : ndarray, shape (columns,)
        Of a column's ranks, or of their squares, within the states.
    strength : ndarray, shape (columns, columns)
        Of the correlation between two columns within the states.
    stays, trend : ndarray, shape (k,)
        Of a change in the chance of leaving a state: with the time spent in it, and with time.
    """

    columns: tuple[Hashable, ...]
    populations: Populations
    autocorrelation: Floats
    strength: Floats
    stays: ByPopulation
    trend: ByPopulation

    kind: ClassVar[str] = "sequences"
    of_sequences: ClassVar[bool] = True
    testable: ClassVar[bool] = True

    @classmethod
    def check(cls, evidence: Evidence) -> Self:
        """The tests of `goodness_of_fit/serial.py`, with Bonferroni's correction."""
        rows = evidence.model.binned.one_for_each(MOST_TESTED_CELLS, evidence.rng)
        likelihood = markov_part(evidence.model).likelihood(rows, merged=False)
        states = spaced(markov_states(evidence.fit), SERIAL_DRAWS)
        found, d = serial_deviates(rows, likelihood, states, evidence.rng), rows.codes.shape[1]
        limit = stats.norm.isf(SERIAL_LEVEL / 2 / (2 * d + d * (d - 1) / 2 + 2 * rows.k))
        levels, spreads, *others = (np.abs(deviates) / limit for deviates in found)
        return cls(
            tuple(rows.partition.names), rows.populations, np.maximum(levels, spreads), *others
        )

    @property
    def table(self) -> pd.DataFrame:
        """The departures that were found, strongest first: `check`, `subject` and `strength`."""
        pairs = zip(*np.triu_indices(len(self.columns), 1), strict=True)
        rows: list[tuple[str, Any, float]] = [
            ("dependent columns", (self.columns[a], self.columns[b]), self.strength[a, b])
            for a, b in pairs
        ]
        for check, subjects, strengths in (
            ("autocorrelation", self.columns, self.autocorrelation),
            ("stays", self.populations, self.stays),
            ("trend", self.populations, self.trend),
        ):
            rows += [(check, *pair) for pair in zip(subjects, strengths, strict=True)]
        failed = sorted((row for row in rows if row[2] > 1), key=lambda row: -row[2])
        return pd.DataFrame(failed, columns=["check", "subject", "strength"])

    @property
    def ok(self) -> bool:
        """True if no departure from the model was found."""
        strengths = self.autocorrelation, self.strength, self.stays, self.trend
        return bool(max(each.max() for each in strengths) <= 1)

    @property
    def dependent(self) -> list[tuple[Hashable, Hashable]]:
        """The names in each dependent pair of columns, strongest first."""
        table = self.table
        return list(table["subject"][table["check"] == "dependent columns"])

    def notes(self, fit: Record) -> Iterator[str]:
        """A failure, unless a range allows for it."""
        if not self.ok and fit.kind != "sensitivity":
            yield (
                f"{self._outcome()} See `check()`. The intervals are those of the best-fitting "
                "model as a description. If the states exist outside the model, they may miss the "
                "true shares and transitions."
            )

    def remarks(self, fit: Record) -> Iterator[str]:
        """The outcome, where it is not a note."""
        if self.ok or fit.kind == "sensitivity":
            yield self._outcome()

    def methods(self, fit: Record) -> Iterator[str]:
        """What was tested, and with what result."""
        yield (
            "The model was checked by score tests on paths drawn from the posterior, at an overall "
            f"level of {SERIAL_LEVEL:.0%}. {self._outcome()}"
        )

    def _outcome(self) -> str:
        if not self.ok:
            found = [_DEPARTURES[check] for check in dict.fromkeys(self.table["check"])]
            return f"The checks found {'; '.join(found)}."
        columns = ", no dependence between columns" * (len(self.columns) > 1)
        return (
            f"The checks found no autocorrelation within states{columns}, and no change in the "
            "chance of leaving a state."
        )

    def __repr__(self) -> str:
        lines = [self._outcome()]
        for check, subject, strength in self.table.head(MOST_LISTED).itertuples(index=False):
            names = listed(subject) if check == "dependent columns" else subject
            lines.append(f"  {strength:5.1f}  {check}: {names}")
        return "\n".join(lines + ["Chance alone gives at most 1."] * (not self.ok))


@dataclass(frozen=True, eq=False, repr=False)
class NoMemory(Finding):
    """A likelihood-ratio test cannot tell the chain from independent rows."""

    kind: ClassVar[str] = "no memory"
    of_sequences: ClassVar[bool] = True

    @classmethod
    def check(cls, evidence: Evidence) -> Self | None:
        """Its χ² law is only a guide, since few columns leave the mixture unidentified."""
        model, binned = evidence.model, evidence.model.binned
        markov = markov_part(model)
        if binned.labels is not None and not binned.labels_in_shares:
            binned = replace(binned, labels=None)  # the two models count labelled rows differently
        chain = markov.likelihood(binned).em(markov.mode(model), 0.0, 1e-2, 20).objective
        mixture = run_em(binned.cells, evidence.fit.mean_state(), 0.0, 1e-2, 100).objective
        fewer = min(binned.layout.n_parameters(binned.k), free_cells(binned.layout))
        p_value = stats.chi2.sf(2 * (chain - mixture), model.n_parameters - fewer)
        return cls() if p_value > SERIAL_LEVEL else None

    def notes(self, fit: Record) -> Iterator[str]:
        """What follows, and the usual causes."""
        few = len(fit.setup.partition.coordinates) < 3 and not fit.setup.n_labelled
        yield (
            "No dependence between successive rows was found. "
            + "Without it so few columns do not identify the states, whose shares then follow the "
            "prior. "
            * few
            + "Check that the rows are in time order, or pass `time=`. If each row is an "
            "individual with a column for each time, give it a row for each time instead."
        )


@dataclass(frozen=True, eq=False, repr=False)
class LabelledRows(Finding):
    """How the labelled rows were used, and what that assumes of the way they were picked."""

    at_random: bool  # whether they were taken for a random sample, which gives the realised shares
    in_shares: bool  # whether they fix their states in the chain

    kind: ClassVar[str] = "labelled rows of sequences"
    of_sequences: ClassVar[bool] = True

    @classmethod
    def check(cls, evidence: Evidence) -> Self | None:
        """Where there are labels."""
        if not evidence.fit.setup.n_labelled:
            return None
        at_random = chain_of(evidence.fit, "corrected").poststratified
        return cls(at_random, evidence.model.binned.labels_in_shares)

    def remarks(self, fit: Record) -> Iterator[str]:
        """How the labels were used, and how to say that they were picked otherwise."""
        yield from self.methods(fit)
        if self.at_random and not self.in_shares:
            yield (
                "If you picked them for their state, `realised()` may be biased: pass "
                "`labels_in_shares=False`. If at random, True lets all tables use them."
            )

    def methods(self, fit: Record) -> Iterator[str]:
        """Their part in the model, and in the realised shares."""
        if self.in_shares:
            yield (
                "The labelled rows informed the histograms, the transitions and the shares, which "
                "assumes that they were not picked for their state."
            )
        else:
            yield (
                "In the model the labelled rows informed only the histograms, which assumes that "
                "they are typical of their states."
            )
        if self.at_random:
            yield (
                f"For the {'' if self.in_shares else 'realised '}shares they were taken to be a "
                "random sample, and post-stratified by the states of a larger hidden Markov model "
                "that was fitted without them. So the realised shares do not rest on the model."
            )
        else:
            yield "They were not taken for a random sample, so all shares rest on the model."
