"""`select_k`: how many populations, judged on one partition."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.cutting import cut
from histmix_bayes.binning.partition import Partition
from histmix_bayes.binning.quantiles import Quantiles, bins_by_size
from histmix_bayes.fisher.identification import is_identified
from histmix_bayes.fisher.markov import identifies_transitions
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.compiler import announcing_compilation
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.responsibilities import responsibilities
from histmix_bayes.kernels.separation import entropy, separation
from histmix_bayes.limits import read_integer, read_k
from histmix_bayes.progress import progress
from histmix_bayes.reading.dataset import N_FOLDS, Folds
from histmix_bayes.reading.design import DesignArguments, with_design
from histmix_bayes.reading.frames import Roles
from histmix_bayes.reading.samples import read_with_reference
from histmix_bayes.reading.sequences import read_sequences
from histmix_bayes.reading.table import Table
from histmix_bayes.selection.bootstrap import bootstrap_p_value
from histmix_bayes.selection.constants import LEAST_SEPARATION, MOST_ROWS, N_STARTS, RANK_LEVEL
from histmix_bayes.selection.ranks import rank_p_values
from histmix_bayes.selection.rows import WeightedRows, best_mode
from histmix_bayes.selection.sequences import chain_criteria, chain_predictions

_MOST_REPLICATES = 10_000
_FEWEST_INDIVIDUALS = 10


@dataclass(frozen=True, eq=False, repr=False)
class KSelection:
    """The recommended number of populations, and the evidence for each k.

    Attributes
    ----------
    best : int
        The smallest identified k that the rank bound allows and no other clearly outpredicts.
    table : pandas.DataFrame
        Indexed by k: `n_parameters`; the maximised `loglik`; `bic` (lower is better); the
        cross-validated log-likelihood `heldout` (higher is better) and the standard error
        `heldout_se` of its distance from the highest; `rank_p`, the p-value of k or fewer
        populations in the pairwise tables; `separation`, from 0 to 1, of the least distinct
        population; `aic`; `entropy`, as in `Fit.criteria`; `identified`; and `chosen`. With
        `bootstrap`, `bootstrap_p` is the p-value of k − 1 populations against k.
    rank_bound : int
        The fewest populations that the pairwise tables allow, at the 0.1% level.
    partition : Partition
        The bins on which every k was fitted. It can be passed as `bins`.
    n : int
        The individuals used: all, or about 100,000 if the binned rows have more distinct values.
    notes : tuple of str
        Reasons to doubt the recommendation, in plain words.

    Examples
    --------
    >>> data = hb.simulation.paper_simulation(3).sample(500, random_seed=0)
    >>> choice = hb.select_k(data, ks=[1, 2], random_seed=0)
    >>> int(choice.table["bic"].idxmin())
    2
    """

    best: int
    table: pd.DataFrame
    rank_bound: int
    partition: Partition
    n: int
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        digits = {"loglik": 1, "bic": 1, "heldout": 1, "heldout_se": 1, "rank_p": 3}
        digits |= {"bootstrap_p": 3}
        table = self.table.round(digits | {"separation": 2, "aic": 1, "entropy": 2}).to_string()
        head = (
            f"Recommended: k = {self.best}, from {self.n:,} rows on {self.partition.description}."
            + f" The rank bound is {self.rank_bound}." * bool(self.table["rank_p"].notna().any())
        )
        caveat = ["If columns depend on each other within a population, there may be fewer."]
        return "\n".join([head, table, *(self.notes or caveat * (self.best > 1))])

    def plot(self, ax: Any = None) -> Any:
        """Draws the held-out log-likelihood and BIC against k, and returns the matplotlib axes."""
        from histmix_bayes.plots.k_selection import plot_k_selection

        return plot_k_selection(self.table, self.rank_bound, ax)


def select_k(
    data: Any,
    ks: Iterable[int] = range(1, 6),
    bins: Any = "auto",
    *,
    columns: Any = None,
    counts: Any = None,
    missing: Any = None,
    tied: Any = None,
    blocks: Any = None,
    survey_weights: Any = None,
    clusters: Any = None,
    strata: Any = None,
    sequence: Any = None,
    time: Any = None,
    homogeneous: bool = True,
    bootstrap: int = 0,
    random_seed: Any = None,
    progressbar: bool = True,
) -> KSelection:
    """Compare numbers of populations on one partition, and recommend one.

    It counts the populations that make the columns independent. Columns that depend on each
    other within a population inflate the count: join them with `blocks`, or leave some out.

    Parameters
    ----------
    data : data frame or array_like, shape (rows, columns)
    ks : iterable of int
        The numbers of populations to compare; 1 is allowed.
    bins : "auto", int, sequence, mapping or Partition
        As in `fit`, but "auto" goes by the number of rows alone, so that it favours no k.
    columns, counts, missing, tied, blocks, random_seed, progressbar
        As in `fit`.
    survey_weights, clusters, strata : array_like or column name, optional
        As in `fit`. Likelihoods are weighted, with weights that sum to the effective sample size.
        Folds hold whole clusters, and `heldout_se` follows the design. BIC and AIC do not allow
        for clusters, and there is then no `rank_p`.
    sequence, time, homogeneous : optional
        As in `hidden_markov`. With `sequence` or `time`, numbers of hidden states are compared;
        `time=True` says that the rows are in order. Folds hold whole sequences or contiguous
        blocks, BIC counts a panel's individuals, and there is no `rank_p`.
    bootstrap : int
        The most tables to simulate for each k in the bootstrap likelihood-ratio test, such as 99.
        It stops early where the p-value is clearly large. It is reported, and does not move `best`.

    Returns
    -------
    KSelection

    Examples
    --------
    >>> data = hb.simulation.paper_simulation(3).sample(500, random_seed=0)
    >>> hb.select_k(data, ks=[1, 2], random_seed=0).best
    2
    """
    ks = _read_ks(ks)
    rng = np.random.default_rng(random_seed)
    bootstrap = read_integer(bootstrap, "bootstrap", 0, _MOST_REPLICATES)
    given = DesignArguments.of(data, missing, None, survey_weights, clusters, strata)
    roles = Roles(columns, counts, None, missing, None, (), given.names)
    if sequence is None and time is None:
        table = with_design(read_with_reference(data, roles, None), given, 1, False)[0]
    elif bootstrap or given.sources:
        raise ValueError("Rows in time order take neither `bootstrap` nor a survey's design.")
    else:
        table = read_sequences(data, roles, sequence, time, homogeneous)
    if isinstance(bins, str) and bins == "auto":
        bins = Quantiles(bins_by_size(int(table.row_counts @ ~table.blank)), fine_tails=True)
        partition = replace(cut(table, bins, tied, blocks), chosen=True)
    else:
        partition = cut(table, bins, tied, blocks)
    with announcing_compilation(progressbar), progress("Choosing k", progressbar) as advance:
        if table.clock is None:
            found = _of_mixtures(
                table, partition, ks, bootstrap, clusters is not None, rng, advance
            )
        else:
            found = _of_chains(table, partition, ks, table.clock.n_matrices, rng, advance)
    identified, fits, heldout, errors, p_values, rows = found

    frame = pd.DataFrame(fits, pd.Index(ks, name="k"))
    rank_bound = 1 + int((p_values < RANK_LEVEL).sum())
    frame.insert(3, "heldout", heldout)
    frame.insert(4, "heldout_se", errors[heldout.argmax()])
    frame.insert(5, "rank_p", p_values[frame.index - 1])
    if bootstrap:
        frame["bootstrap_p"] = _bootstrap_tests(rows, ks, bootstrap, rng, progressbar)
    frame["identified"] = identified

    beaten = heldout - heldout[:, None] > errors  # [a, b]: b predicts better by a standard error
    contenders = identified & ~beaten[:, identified].any(axis=1)
    allowed = identified & (frame.index >= max(frame.index[contenders][0], rank_bound))
    best = int(frame.index[allowed][0] if allowed.any() else frame.index[identified][-1])
    frame["chosen"] = frame.index == best
    notes = _notes(frame, best, rank_bound, beaten[ks.index(best)].any())
    return KSelection(best, frame, rank_bound, partition, rows.n_individuals, notes)


class _Evidence(NamedTuple):
    """On each number of populations that is compared."""

    identified: np.ndarray
    fits: list[dict[str, Any]]
    heldout: Floats
    errors: Floats  # (ks, ks): of the differences of `heldout`
    rank_p_values: Floats  # for 1 to the largest k
    rows: Any  # those that were used


def _of_mixtures(
    table: Table,
    partition: Partition,
    ks: list[int],
    bootstrap: int,
    clustered: bool,
    rng: np.random.Generator,
    advance: Callable[[float], object],
) -> _Evidence:
    identified = _some_identified(ks, lambda k: is_identified(partition.layout, k))
    rows = WeightedRows.of(table, partition, rng)
    _require_suitable(rows, bootstrap, clustered)
    cells, folds = rows.cells(rows.row_counts), rows.folds(N_FOLDS, rng)
    fits, predictions = [], []
    for k in ks:
        fits.append(_fit(cells, k, rng))
        predictions.append(_predict(rows, folds, k, rng))
        advance(k / sum(ks))
    p_values = np.full(max(ks), np.nan) if clustered else rank_p_values(cells, max(ks))
    return _Evidence(identified, fits, *rows.totals(np.array(predictions), folds), p_values, rows)


def _of_chains(
    table: Table,
    partition: Partition,
    ks: list[int],
    n_matrices: int,
    rng: np.random.Generator,
    advance: Callable[[float], object],
) -> _Evidence:
    rows = Binned.of(table, partition, 1)
    identified = _some_identified(ks, lambda k: identifies_transitions(rows.tree, k, n_matrices))
    fits, predictions = [], []
    for k in ks:
        fits.append(chain_criteria(rows, k, n_matrices, rng))
        scores, counts = chain_predictions(rows, k, n_matrices, rng)
        predictions.append(scores)
        advance(k / sum(ks))
    heldout = np.array(predictions) @ counts
    centred = np.array(predictions) - heldout[:, None] / counts.sum()
    errors = np.sqrt((centred[:, None] - centred) ** 2 @ counts)
    return _Evidence(identified, fits, heldout, errors, np.full(max(ks), np.nan), rows)


def _some_identified(ks: list[int], is_it: Callable[[int], bool]) -> np.ndarray:
    if not (identified := np.array([is_it(k) for k in ks])).any():
        raise ValueError(
            f"These columns and bins cannot identify any k in {ks}. Use more independent "
            "columns, more bins or a smaller k."
        )
    return identified


def _read_ks(ks: Any) -> list[int]:
    values = {read_k(k, least=1) for k in ks} if isinstance(ks, Iterable) else None
    if not values:
        raise ValueError(f"ks must list the numbers to compare, such as range(1, 6), not {ks!r}.")
    return sorted(values)


def _require_suitable(rows: WeightedRows, bootstrap: int, clustered: bool) -> None:
    if (n := rows.n_individuals) < _FEWEST_INDIVIDUALS:
        raise ValueError(
            f"Choosing k needs at least {_FEWEST_INDIVIDUALS} rows, but there are {n}."
        )
    if rows.units is not None and np.ptp(rows.units[rows.row_counts > 0]) == 0:
        raise ValueError("The rows with a positive weight are all in one cluster.")
    if bootstrap and clustered:
        raise ValueError(
            "The bootstrap test simulates independent rows, so it cannot allow for `clusters`. "
            "Compare `heldout` with `heldout_se`, which do."
        )
    if bootstrap and n > MOST_ROWS:
        raise ValueError(f"The bootstrap test takes at most {MOST_ROWS:,} rows, not {n:,}.")


def _bootstrap_tests(
    rows: WeightedRows, ks: list[int], most: int, rng: np.random.Generator, show: bool
) -> list[float]:
    p_values = []
    with progress("Bootstrapping", show) as advance:
        for k in ks:
            p_values.append(bootstrap_p_value(rows, k, most, rng) if k > 1 else np.nan)
            advance(1 / len(ks))
    return p_values


def _fit(cells: Cells, k: int, rng: np.random.Generator) -> dict[str, Any]:
    """The columns of `KSelection.table` that come from the maximum likelihood fit."""
    mode = best_mode(cells, k, rng, 0.0, 2 * N_STARTS, 1e-4)
    n_parameters = cells.layout.n_parameters(k)
    return {
        "n_parameters": n_parameters,
        "loglik": mode.objective,
        "bic": n_parameters * np.log(cells.n) - 2 * mode.objective,
        "separation": separation(cells, mode.state).min() if k > 1 else np.nan,
        "aic": 2 * n_parameters - 2 * mode.objective,
        "entropy": entropy(responsibilities(cells, mode.state)[0], cells.counts)
        if k > 1
        else np.nan,
    }


def _predict(rows: WeightedRows, folds: Folds, k: int, rng: np.random.Generator) -> Floats:
    """For each entry of `folds`, its row's log-probability under a fit to the other folds."""
    predictions = np.zeros(len(folds.rows))
    for fold in np.unique(folds.folds):
        held_out = folds.folds == fold
        training = rows.cells(np.bincount(folds.rows, folds.counts * ~held_out))
        mode = best_mode(training, k, rng, Prior().concentrations(training, k), N_STARTS, 1e-2)
        log_probabilities = responsibilities(rows.distinct, mode.state)[1]
        predictions[held_out] = log_probabilities[rows.cell_of[folds.rows[held_out]]]
    return predictions


def _notes(frame: pd.DataFrame, best: int, rank_bound: int, beaten: bool) -> tuple[str, ...]:
    inflated = "or columns depend on each other within the populations, which inflates k"
    notes = []
    if beaten or rank_bound > best:
        notes.append(
            f"The data ask for more than {best}, but no larger k was both tried and identified. "
            f"Either there are more populations, {inflated}."
        )
    elif best == frame.index[-1] and best > 1:
        notes.append(
            f"{best} is the largest k tried. Either there are {best} populations or more, "
            f"{inflated}."
        )
    if frame.loc[best, "separation"] < LEAST_SEPARATION:
        notes.append(
            f"At k = {best} a population overlaps the others too much for its share to be "
            "determined. It may only stand for dependence between columns."
        )
    return tuple(notes)
