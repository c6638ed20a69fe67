"""Table 2: the risk of the MLE at the number of bins, 2^P, that each scheme picks."""

import math

import numpy as np
import pandas as pd

from benchmarks.paper.batch_em import smaller_weights
from histmix_bayes.cross_validation.schemes import SCHEMES, split
from histmix_bayes.simulation import paper_simulation

REFERENCE_POWER = 2
N_STARTS = 10
COLUMNS = [(1, n) for n in (50, 100, 500, 1000, 2000)]
COLUMNS += [(simulation, n) for simulation in (2, 3) for n in (50, 100, 500)]
PUBLISHED = {
    "best P": [0.062, 0.043, 0.020, 0.014, 0.010, 0.058, 0.046, 0.020, 0.096, 0.078, 0.036],
    "P = 2": [0.063, 0.046, 0.021, 0.015, 0.010, 0.067, 0.046, 0.022, 0.10, 0.082, 0.042],
    "D1": [0.069, 0.047, 0.019, 0.014, 0.011, 0.075, 0.056, 0.019, 0.12, 0.087, 0.037],
    "D2": [0.073, 0.046, 0.022, 0.015, 0.010, 0.065, 0.056, 0.025, 0.10, 0.087, 0.046],
    "D3": [0.086, 0.047, 0.021, 0.014, 0.010, 0.087, 0.056, 0.026, 0.11, 0.087, 0.041],
    "V1": [0.091, 0.046, 0.021, 0.013, 0.009, 0.104, 0.055, 0.022, 0.11, 0.087, 0.053],
    "V2": [0.069, 0.046, 0.019, 0.013, 0.010, 0.070, 0.049, 0.022, 0.12, 0.084, 0.036],
    "V3": [0.103, 0.046, 0.019, 0.014, 0.009, 0.10, 0.049, 0.022, 0.14, 0.083, 0.035],
}
PUBLISHED_ERROR = 1 / math.sqrt(2 * 100)  # relative, for a root mean square of 100 normal errors


def replicate(simulation, n, rng):
    """One sample. For each P, a row: the error of the MLE, then each scheme's criterion."""
    return replicate_with(simulation, n, N_STARTS, int(1.5 * math.log(n)), rng)


def replicate_with(simulation, n, n_starts, last_power, rng):
    """The same with another number of EM starts, or another bound on P."""
    powers = range(1, last_power + 1)
    truth = paper_simulation(simulation)
    values = np.ascontiguousarray(truth.sample(n, rng))
    everyone = np.ones(n, np.int64)

    def estimates(blocks, power):
        return smaller_weights(values, np.array(blocks), 2**power, n_starts, rng)

    results = [[estimates([everyone], power)[0] - truth.weights[0] for power in powers]]
    for scheme in SCHEMES:
        blocks, others = zip(*split(everyone, scheme, rng), strict=True)
        reference = estimates(others, REFERENCE_POWER)
        results.append([np.mean((estimates(blocks, p) - reference) ** 2) for p in powers])
    return np.transpose(results)


def row_errors(replications):
    """For each row of Table 2, every replication's error. `replications` is (runs, P, 7)."""
    errors = replications[:, :, 0]
    # Rounding makes criteria that differ only by EM's tolerance a tie, which the fewest bins win.
    chosen = replications[:, :, 1:].round(7).argmin(axis=1)
    return {
        "best P": errors[:, np.mean(errors**2, axis=0).argmin()],
        "P = 2": replications[:, REFERENCE_POWER - 1, 0],
        **dict(zip(SCHEMES, np.take_along_axis(errors, chosen, axis=1).T, strict=True)),
    }


def worst_choice(replications):
    """The root risk of the worst P for each sample, which no scheme can exceed."""
    return np.sqrt(np.mean(np.max(replications[:, :, 0] ** 2, axis=1)))


def table(results):
    """One line a cell of Table 2, from the replications of each (simulation, n)."""
    lines = []
    for (simulation, n), replications in results.items():
        column = COLUMNS.index((simulation, n))
        for row, errors in row_errors(replications).items():
            rmse = np.sqrt(np.mean(errors**2))
            error = np.std(errors**2, ddof=1) / np.sqrt(len(errors)) / (2 * rmse)
            lines.append((simulation, n, row, rmse, error, PUBLISHED[row][column]))
    cells = pd.DataFrame(lines, columns=["simulation", "n", "row", "rmse", "error", "published"])
    joint_error = np.hypot(cells.error, PUBLISHED_ERROR * cells.published)
    return cells.assign(
        ratio=cells.rmse / cells.published, z=(cells.rmse - cells.published) / joint_error
    )


def markdown(cells):
    """A line for each simulation and n: ours ± its error, then the published value in brackets."""
    lines = [["Simulation", "n", *PUBLISHED], ["---"] * (2 + len(PUBLISHED))]
    for (simulation, n), own in cells.groupby(["simulation", "n"]):
        lines.append([str(simulation), str(n)])
        for cell in own.itertuples():
            text = f"{1e3 * cell.rmse:.1f} ± {1e3 * cell.error:.1f} ({1e3 * cell.published:.0f})"
            lines[-1].append(f"**{text}**" if abs(cell.z) > 3 else text)
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
