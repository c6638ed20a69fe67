"""Simulated series and panels, and real series whose states are known."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

USUAL = np.array([[0.9, 0.1], [0.2, 0.8]])
STICKY = np.array([[0.98, 0.02], [0.04, 0.96]])
ALTERNATING = np.array([[0.3, 0.7], [0.9, 0.1]])
THREE = np.array([[0.85, 0.1, 0.05], [0.1, 0.8, 0.1], [0.15, 0.1, 0.75]])


class Task(NamedTuple):
    """Rows with their true states, and the arguments that say how they are ordered."""

    rows: pd.DataFrame
    states: np.ndarray
    options: dict
    transitions: np.ndarray | None = None  # where they are known

    @property
    def k(self):
        return int(self.states.max()) + 1


def stationary(matrix):
    return np.linalg.matrix_power(matrix, 4096)[0]


def paths(matrix, n_sequences, length, rng, initial=None):
    """(sequences, length) states of a Markov chain."""
    states, uniforms = np.empty((length, n_sequences), int), rng.random((length, n_sequences, 1))
    below, chances = matrix.cumsum(axis=1), (stationary(matrix) if initial is None else initial)
    states[0] = (uniforms[0] > np.cumsum(chances)[:-1]).sum(axis=1)
    for t in range(1, length):
        states[t] = (uniforms[t] > below[states[t - 1], :-1]).sum(axis=1)
    return states.T


def normal(z, rng):
    return rng.normal(2.0 * z)


def skewed(z, rng):
    return rng.lognormal(1.5 * z, 0.9)


def heavy_tailed(z, rng):
    return 1.5 * z + rng.standard_t(3, z.shape)


def bimodal(z, rng):
    return rng.normal(1.2 * z + rng.choice([-2, 2], z.shape), 0.6)


def two_scales(z, rng):
    return rng.normal(0, 1 + 2 * z)


def three_lognormal(z, rng):
    return rng.lognormal(z, 0.4)


SERIES = {
    "normal": (USUAL, normal),
    "skewed": (USUAL, skewed),
    "heavy-tailed": (STICKY, heavy_tailed),
    "bimodal": (USUAL, bimodal),
    "two scales": (STICKY, two_scales),
    "three lognormal states": (THREE, three_lognormal),
    "alternating": (ALTERNATING, normal),
}


def series(name, n, rng):
    """One series of one column, from a true model."""
    matrix, emit = SERIES[name]
    states = paths(matrix, 1, n, rng)[0]
    return Task(pd.DataFrame({"x": emit(states, rng)}), states, {}, matrix)


def items(z, rng):
    return {f"item{c}": rng.random(z.shape) < np.where(z, 0.85, 0.15) for c in range(3)}


PANELS = {
    "three items, two waves": (2, items),
    "three items, four waves": (4, items),
    "one skewed column, four waves": (4, lambda z, rng: {"x": skewed(z, rng)}),
}


def panel(name, n, rng):
    """n individuals, who start in either state with even odds."""
    waves, emit = PANELS[name]
    states = paths(USUAL, n, waves, rng, [0.5, 0.5]).ravel()
    rows = pd.DataFrame(emit(states, rng))
    rows["id"], rows["wave"] = np.divmod(np.arange(len(rows)), waves)
    return Task(rows, states, {"sequence": "id", "time": "wave"}, USUAL)


def autocorrelated(rho):
    def make(n, rng):
        states = paths(USUAL, 1, n, rng)[0]
        return states, {
            "x": 2 * states + lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=n))
        }

    return make


def with_stays(draw):
    """Stays of any law, with the usual means of 10 and 5."""

    def make(n, rng):
        stays = np.column_stack([draw(mean, n, rng) for mean in (10, 5)]).ravel()
        states = np.tile([0, 1], n).repeat(stays)[100 : 100 + n]
        return states, {"x": normal(states, rng)}

    return make


def regular(mean, n, rng):
    return 1 + rng.poisson(mean - 1, n)


def bursty(mean, n, rng):
    return rng.geometric(1 / np.where(rng.random(n) < 0.8, 1.5, 5 * mean - 6))


def correlated(n, rng):
    states = paths(USUAL, 1, n, rng)[0]
    noise = np.sqrt(0.5) * (rng.normal(size=(3, n)) + rng.normal(size=n))
    return states, dict(zip("xyz", 1.5 * states + noise, strict=True))


DEPARTURES = {
    "autocorrelation of 0.3": autocorrelated(0.3),
    "autocorrelation of 0.7": autocorrelated(0.7),
    "regular stays": with_stays(regular),
    "bursty stays": with_stays(bursty),
    "columns correlated at 0.5": correlated,
}


def departure(name, n, rng):
    """A series that is not from the model. Its shares and mean stays are the usual chain's."""
    states, columns = DEPARTURES[name](n, rng)
    return Task(pd.DataFrame(columns), states, {}, USUAL)


def _sensors(kind):
    return [f"s{number}_{kind}" for number in range(1, 5)]


# The file and the columns. The range was designed on the first group, and then tried on the second.
SEEN = {
    "office: all": ("office", ["temperature", "humidity", "light", "co2"]),
    "office: light": ("office", ["light"]),
    "office: CO2": ("office", ["co2"]),
    "office: temperature, CO2": ("office", ["temperature", "co2"]),
    "room: sound": ("room", _sensors("sound")),
    "room: temperature": ("room", _sensors("temp")),
    "recessions: GDP": ("recessions", ["gdp_growth"]),
}
UNSEEN = {
    "office: temperature": ("office", ["temperature"]),
    "office: light, CO2": ("office", ["light", "co2"]),
    "office: all but light": ("office", ["temperature", "humidity", "co2"]),
    "room: light": ("room", _sensors("light")),
    "room: CO2": ("room", ["s5_co2", "s5_co2_slope"]),
    "room: motion": ("room", ["s6_pir", "s7_pir"]),
    "room: one of each": ("room", ["s1_temp", "s1_light", "s1_sound", "s5_co2", "s6_pir"]),
    "recessions: all": ("recessions", ["gdp_growth", "investment_growth", "unemployment_change"]),
    "recessions: unemployment": ("recessions", ["unemployment_change"]),
    "recessions: investment": ("recessions", ["investment_growth"]),
}


def real(name, folder):
    file, columns = (SEEN | UNSEEN)[name]
    table = pd.read_csv(Path(folder) / "sequences" / f"{file}.csv")
    options = {"sequence": "sequence"} if "sequence" in table else {}
    return Task(table[[*columns, *options]], table["state"].to_numpy(), options)
