"""The tables of a hidden Markov model: its transitions, and its shares in time."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.markov import marginals, stationary_distribution
from histmix_bayes.reading.clock import Clock
from histmix_bayes.reading.columns import abridged
from histmix_bayes.results.draws import Kind, spaced
from histmix_bayes.results.markov import MarkovDraws
from histmix_bayes.results.record import Record
from histmix_bayes.sensitivity.ranges import enclosing
from histmix_bayes.tables.estimates import headed, interval, kind_of_estimate, summarise


def transitions(fit: Record, prob: float = 0.95, kind: Kind | None = None) -> pd.DataFrame:
    """Tabulate the probability of each state at the next step, given the present one.

    Parameters
    ----------
    prob, kind : optional
        As in `summary`.

    Returns
    -------
    pandas.DataFrame
        Indexed by (from, to). With `homogeneous=False` it is indexed by (time, from, to), where
        the time is that of the wave that is entered.
    """
    return _table(fit, lambda chain: chain.transitions, prob, kind, transition_index(fit))


def stationary(fit: Record, prob: float = 0.95, kind: Kind | None = None) -> pd.DataFrame:
    """Tabulate the shares of time that the chain spends in each state in the long run.

    Parameters
    ----------
    prob, kind : optional
        As in `summary`.

    Returns
    -------
    pandas.DataFrame
        The π with π Q = π, for each population.
    """

    def shares(chain: MarkovDraws) -> Floats:
        return stationary_distribution(_only_matrix(chain))

    return _table(fit, shares, prob, kind, fit.setup.population_index)


def durations(fit: Record, prob: float = 0.95, kind: Kind | None = None) -> pd.DataFrame:
    """Tabulate the mean length of a stay in each state, in steps.

    Parameters
    ----------
    prob, kind : optional
        As in `summary`.

    Returns
    -------
    pandas.DataFrame
        1 / (1 − Q[j, j]) for each population j. Its posterior may have no mean, so `mean` is that
        function of the mean of Q[j, j], and `sd` is the delta method's.
    """

    def leaving(chain: MarkovDraws) -> Floats:
        return (_only_matrix(chain) * (1 - np.eye(chain.initial.shape[1]))).sum(axis=2)

    table = _table(fit, leaving, prob, kind, fit.setup.population_index)
    table["sd"] /= table["mean"] ** 2
    ends = [name for name in table if name != "sd"]
    opposite = [
        n.replace("lower", "upper") if "lower" in n else n.replace("upper", "lower") for n in ends
    ]
    table[ends] = 1 / table[opposite].to_numpy().clip(np.finfo(float).eps)
    return table


def realised(fit: Record, prob: float = 0.95, kind: Kind | None = None) -> pd.DataFrame:
    """Tabulate the shares among the very rows that were fitted.

    `summary` has the shares that the chain would give on average, from which one series or panel
    differs by chance. Labelled rows are taken here for a random sample, so that this table does not
    rest on the model, unless the data or `labels_in_shares=False` say otherwise. The report says
    which.

    Parameters
    ----------
    prob, kind : optional
        As in `summary`.

    Returns
    -------
    pandas.DataFrame
        For each population, its part of the rows that have a value.
    """
    return _table(fit, lambda chain: chain.realised, prob, kind, fit.setup.population_index)


def shares_by_time(fit: Record, prob: float = 0.95, kind: Kind | None = None) -> pd.DataFrame:
    """Tabulate the expected shares at each observed time: δ Q₁ ... Qₜ, from the initial shares δ.

    These are the shares of a panel's waves. For the states of one series, see `predict_proba`.

    Parameters
    ----------
    prob, kind : optional
        As in `summary`.

    Returns
    -------
    pandas.DataFrame
        Indexed by (time, population).
    """
    clock, kind, k = clock_of(fit), fit.resolve_kind(kind), len(fit.setup.populations)
    chains = [chain_of(fit, each) for each in (kind, kind_of_estimate(kind))]
    most = max(400, 10**6 // len(clock.steps))  # a long series gets fewer draws
    initial, matrices = (
        np.concatenate([spaced(getattr(chain, field.name), most) for chain in chains])
        for field in fields(MarkovDraws)[:2]
    )
    parts = []
    for steps, chunk in marginals(initial, matrices, clock.steps[-1] + 1):
        observed = clock.steps[slice(*np.searchsorted(clock.steps, [steps.start, steps.stop]))]
        places = np.minimum(observed - steps.start, chunk.shape[1] - 1)
        drawn, central = np.split(chunk, 2)
        table = _summarised(drawn, central, prob, kind)
        parts.append(table.take((k * places[:, None] + np.arange(k)).ravel()))
    index = _product([clock.times, fit.setup.population_index])
    return headed(pd.concat(parts).set_axis(index), prob, kind)


def plot_flows(fit: Record, ax: Any = None) -> Any:
    """Draw the expected shares at each wave of a panel, and the flows between them.

    Parameters
    ----------
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    from histmix_bayes.plots.sequences import plot_flows

    clock, chain = clock_of(fit), chain_of(fit, "corrected")
    if not clock.is_panel:
        raise ValueError(
            "Flows are drawn between the few waves of a panel, but this fit has "
            f"{len(clock.steps):,} times. For a series, see `plot_states`."
        )
    shares, flows = chain.initial, []
    for number, (first, last) in enumerate(zip([0, *clock.steps], clock.steps, strict=False)):
        matrix = chain.transitions[:, min(max(number - 1, 0), clock.n_matrices - 1)]
        joint = shares[..., None] * np.linalg.matrix_power(matrix, last - first)
        shares = joint.sum(axis=1)
        flows.append(joint.mean(axis=0))
    return plot_flows(clock.times, fit.setup.populations, np.array(flows[1:]), ax)


def clock_of(fit: Record) -> Clock:
    """The fit's clock. A fit that has none is refused."""
    if fit.setup.clock is None:
        raise ValueError("This needs rows in time order, in a fit from `hidden_markov`.")
    return fit.setup.clock


def chain_of(fit: Record, kind: Kind | None) -> MarkovDraws:
    """This kind's draws of the chain. A fit that has none is refused."""
    clock_of(fit)
    chain = fit.of_kind(kind).markov
    assert chain is not None
    return chain


def transition_row(fit: Record, after: Any) -> tuple[int, int]:
    """Which matrix and row the argument `after` names: a state, or a pair (time, state)."""
    rows = transition_index(fit).droplevel("to")[:: len(fit.setup.populations)].tolist()
    if after not in rows:
        raise ValueError(f"`after` must be one of {abridged(rows)}, not {after!r}.")
    return divmod(rows.index(after), len(fit.setup.populations))


def transition_index(fit: Record) -> pd.MultiIndex:
    """(from, to), after the time of the wave that is entered if each wave has its own matrix."""
    clock, states = clock_of(fit), fit.setup.population_index
    levels = [states.rename("from"), states.rename("to")]
    return _product(levels if clock.homogeneous else [clock.times[1:], *levels])


def markov_states(fit: Record) -> Floats:
    """The exact draws as (m, rows, k) Markov states."""
    chain, bins = chain_of(fit, "posterior"), fit.states()[:, 1:]
    rows = chain.transitions.reshape(len(bins), -1, bins.shape[2])
    return np.hstack([chain.initial[:, None], rows, bins])


def _table(
    fit: Record, quantity: Callable[[MarkovDraws], Floats], prob: float, kind: Any, index: pd.Index
) -> pd.DataFrame:
    """The table of a function of the chain's draws."""
    kind = fit.resolve_kind(kind)
    drawn, central = (quantity(chain_of(fit, each)) for each in (kind, kind_of_estimate(kind)))
    return _summarised(drawn, central, prob, kind).set_axis(index)


def _summarised(drawn: Floats, central: Floats, prob: float, kind: Kind) -> pd.DataFrame:
    """A range's draws are extended to enclose the corrected ones, whose mean is the estimate."""
    if kind != "sensitivity":
        return summarise(drawn.mean(axis=0), drawn, prob, kind)
    table = summarise(central.mean(axis=0), enclosing(drawn, central), prob, kind)
    table["sampling_lower"], table["sampling_upper"] = interval(central, prob).reshape(2, -1)
    return table


def _only_matrix(chain: MarkovDraws) -> Floats:
    if chain.transitions.shape[1] > 1:
        raise ValueError(
            "Each wave has its own transitions, so the chain has no stationary shares and no "
            "constant durations. See `transitions()` and `shares_by_time()`, or fit with "
            "`homogeneous=True`."
        )
    return chain.transitions[:, 0]


def _product(levels: list[pd.Index]) -> pd.MultiIndex:
    """All combinations, with each level in its own order, whatever its names are."""
    codes = np.indices([len(level) for level in levels]).reshape(len(levels), -1)
    return pd.MultiIndex(levels, codes, names=[level.name for level in levels])
