"""Coverage of differences between samples, the shift check, and the cost of a whole plate.

python -m benchmarks.compare coverage [--replications 100] [--only NAME ...]
python -m benchmarks.compare plate [--samples 96] [--rows 10000]
python -m benchmarks.compare real FOLDER
"""

import argparse
import resource
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from benchmarks.labelled import tasks
from benchmarks.scenarios import SCENARIOS
from histmix_bayes import compare
from histmix_bayes.reading.frames import read_table
from histmix_bayes.simulation import Populations

OUTPUT = Path("output")

# Name: the populations, then each sample's rows and shares.
CASES = {
    "p3": ("p3", (1000, [0.3, 0.7]), (1000, [0.45, 0.55])),
    "p3, no change": ("p3", (200, [0.3, 0.7]), (200, [0.3, 0.7])),
    "p3, lacks one": ("p3", (1000, [0.3, 0.7]), (1000, [0, 1])),
    "p3, 50 rows": ("p3", (1000, [0.3, 0.7]), (50, [0.5, 0.5])),
    "p1, 50 rows, rare": ("p1", (1000, [0.3, 0.7]), (50, [0.04, 0.96])),
    "p2, both 50 rows": ("p2", (50, [0.2, 0.8]), (50, [0.5, 0.5])),
    "binary, 50 rows, lacks one": ("binary", (1000, [0.3, 0.7]), (50, [0, 1])),
    "d6, lacks one": ("d6", (500, [0.3, 0.7]), (500, [0, 1])),
    "k3, lacks one": ("k3", (1000, [0.2, 0.3, 0.5]), (1000, [0, 0.5, 0.5])),
    "k3, 50 rows": ("k3", (1000, [0.2, 0.3, 0.5]), (50, [0.05, 0.55, 0.4])),
    "ordinal, 50 rows, lacks one": ("ordinal", (1000, [0.2, 0.3, 0.5]), (50, [0.6, 0, 0.4])),
}
# Name: the columns of the second sample that move, and by how much. No share changes.
# These fits are slower, and get half of the replications.
SHIFTS = {"equal, one column shifted": (["x0"], 0.5), "equal, all shifted": (None, 0.4)}
CASES |= {name: ("equal", (1000, [0.3, 0.7]), (1000, [0.3, 0.7])) for name in SHIFTS}


def draw(populations, n, shares, rng):
    present = np.flatnonzero(shares)
    kept = [populations.distributions[j] for j in present]
    table, labels = Populations(np.array(shares)[present], kept).sample_with_labels(n, rng)
    return table, present[labels]


def matched(result, tables, labels):
    """The fitted population of each true one: that under which its rows are likeliest."""
    codes = result.partition.encode(read_table(pd.concat(tables), columns=list(tables[0])))
    posterior = result.idata["posterior"].dataset.mean(("chain", "draw"))
    bins = posterior["omega"].values[:, np.arange(codes.shape[1]), codes]
    joint = np.log(np.where(codes >= 0, bins, 1)).sum(axis=2)
    joint += np.log(posterior["theta"].values.mean(axis=0))[:, None]
    agreement = pd.crosstab(np.concatenate(labels), joint.argmax(axis=0))
    agreement = agreement.reindex(columns=range(len(joint)), fill_value=0)
    return linear_sum_assignment(agreement, maximize=True)[1]


def judge(tables, labels, truth, rng):
    result = compare(dict(enumerate(tables)), len(truth), random_seed=rng, progressbar=False)
    order = matched(result, tables, labels)
    row = {}
    for prefix, kind in (("", None), ("plain_", "posterior")):
        table = result.difference(1, 0, kind=kind).iloc[order]
        row[f"{prefix}coverage"] = ((table["lower"] <= truth) & (truth <= table["upper"])).mean()
        row[f"{prefix}width"] = (table["upper"] - table["lower"]).mean()
        row[f"{prefix}square_error"] = ((table["mean"] - truth) ** 2).mean()
    check = result.check()
    return row | {"shifted": not check.shifts.ok, "dependent": not check.dependence.ok}


def report(rows, name):
    table = pd.DataFrame(rows).groupby("case", sort=False).mean()
    for prefix in ("", "plain_"):
        table[f"{prefix}rmse"] = np.sqrt(table.pop(f"{prefix}square_error"))
    OUTPUT.mkdir(exist_ok=True)
    table.to_csv(OUTPUT / f"compare_{name}.csv")
    print(pd.concat([table, table.mean().to_frame("mean").T]).round(3).to_string())


def coverage(arguments):
    rows = []
    for number, (name, (scenario, *samples)) in enumerate(CASES.items()):
        if arguments.only and name not in arguments.only:
            continue
        for replication in range(arguments.replications // (2 if name in SHIFTS else 1)):
            rng = np.random.default_rng([arguments.seed, number, replication])
            tables, labels = zip(
                *(draw(SCENARIOS[scenario], *s, rng) for s in samples), strict=True
            )
            if name in SHIFTS:
                columns, distance = SHIFTS[name]
                tables[1][columns or tables[1].columns] += distance
            truth = np.subtract(samples[1][1], samples[0][1])
            rows.append({"case": name} | judge(tables, labels, truth, rng))
    report(rows, "coverage")


def real(arguments):
    """Splits each labelled set in two, with every other class thinner in the second half."""
    rows = []
    for name, (table, labels) in tasks(arguments.folder).items():
        for replication in range(arguments.replications):
            rng = np.random.default_rng([arguments.seed, replication])
            second = rng.random(len(table)) < np.where((labels + replication) % 2, 0.3, 0.7)
            halves = [~second, second]
            k = labels.max() + 1
            before, after = (np.bincount(labels[h], minlength=k) / h.sum() for h in halves)
            tables, parts = [table[h] for h in halves], [labels[h] for h in halves]
            rows.append({"case": name} | judge(tables, parts, after - before, rng))
    report(rows, "real")


def plate(arguments):
    rng, populations = np.random.default_rng(arguments.seed), SCENARIOS[arguments.scenario]
    truth = rng.dirichlet(10 * populations.weights, arguments.samples)
    tables, labels = zip(*(draw(populations, arguments.rows, w, rng) for w in truth), strict=True)
    before, wall, processor = _peak_megabytes(), time.perf_counter(), time.process_time()
    result = compare(dict(enumerate(tables)), populations.k, cores=1, random_seed=rng)
    wall, processor = time.perf_counter() - wall, time.process_time() - processor
    print(f"{wall:.0f} s, {processor:.0f} s of processor time")
    print(f"peak memory {_peak_megabytes():,.0f} MB, of which {before:,.0f} MB before the call")
    order = matched(result, tables, labels)
    held = []
    for s in range(1, len(tables), 2):
        table, change = result.difference(s, s - 1).iloc[order], truth[s] - truth[s - 1]
        held.append((table["lower"] <= change) & (change <= table["upper"]))
    print(f"{np.mean(held):.1%} of {np.size(held)} differences covered", result.check(), sep="\n")
    print(*result.notes, sep="\n")


def _peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    commands = parser.add_subparsers(required=True)
    own = {run: commands.add_parser(run.__name__) for run in (coverage, plate, real)}
    for run, command in own.items():
        command.set_defaults(run=run)
    own[coverage].add_argument("--replications", type=int, default=100)
    own[coverage].add_argument("--only", nargs="+", choices=CASES)
    own[plate].add_argument("--samples", type=int, default=96)
    own[plate].add_argument("--rows", type=int, default=10_000)
    own[plate].add_argument("--scenario", choices=SCENARIOS, default="k4")
    own[real].add_argument("folder", type=Path)
    own[real].add_argument("--replications", type=int, default=2)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    arguments.run(arguments)


if __name__ == "__main__":
    main()
