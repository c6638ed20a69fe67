"""How often `select_k` is right on simulated tables, and what it says of labelled real ones.

python -m benchmarks.populations [--replications 100] [--real FOLDER]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import histmix_bayes as hb
from benchmarks.labelled import tasks
from benchmarks.scenarios import SCENARIOS

OUTPUT = Path("output")
SINGLES = {
    f"{name}, one population": hb.simulation.Populations([1], SCENARIOS[name].distributions[:1])
    for name in ("p3", "binary", "ordinal", "d12")
}


def answers(selection):
    table = selection.table
    bic = table.loc[table["identified"], "bic"].idxmin()
    return {"recommended": selection.best, "bic": bic, "rank_bound": selection.rank_bound}


def simulated(replications, n):
    """The percentage of replications in which each answer is right, too low or too high."""
    rows = {}
    for number, (name, truth) in enumerate((SCENARIOS | SINGLES).items()):
        found = []
        for replication in range(replications):
            rng = np.random.default_rng([number, replication])
            selection = hb.select_k(truth.sample(n, rng), random_seed=rng, progressbar=False)
            found.append(answers(selection))
        errors = pd.DataFrame(found) - truth.k
        rows[name] = (errors == 0).mean().to_dict() | {
            "too_few": (errors["recommended"] < 0).mean(),
            "too_many": (errors["recommended"] > 0).mean(),
            "bound_too_high": (errors["rank_bound"] > 0).mean(),
        }
    return (100 * pd.DataFrame(rows).T).round()


def real(folder):
    rows = {}
    for name, (table, labels) in tasks(folder).items():
        selection = hb.select_k(table, range(1, 9), random_seed=0, progressbar=False)
        facts = {"rows": len(table), "columns": table.shape[1], "classes": labels.max() + 1}
        warned = any("depend" in note for note in selection.notes)
        rows[name] = facts | answers(selection) | {"names_dependence": warned}
    return pd.DataFrame(rows).T


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--replications", type=int, default=100)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--real", type=Path, metavar="FOLDER", help="run the real tasks instead")
    arguments = parser.parse_args()
    if arguments.real:
        name, table = "real", real(arguments.real)
    else:
        name, table = "simulated", simulated(arguments.replications, arguments.rows)
    OUTPUT.mkdir(exist_ok=True)
    table.to_csv(OUTPUT / f"populations_{name}.csv")
    print(table.to_string())


if __name__ == "__main__":
    main()
