"""python -m benchmarks.dependence {real,other,unseen} FOLDER [--seeds 5]
python -m benchmarks.dependence coverage [--replications 30]
python -m benchmarks.dependence tests [--replications 10]
python -m benchmarks.dependence alarms [--replications 100]
python -m benchmarks.dependence ablation FOLDER [--seeds 5] [--replications 10]
python -m benchmarks.dependence speed FOLDER
"""

import argparse
import warnings
from pathlib import Path

import pandas as pd

from benchmarks.dependence import ablation, real, simulated
from benchmarks.labelled import other_tasks, tasks, unseen_tasks

TASKS = {"real": tasks, "other": other_tasks, "unseen": unseen_tasks}


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument(
        "part", choices=[*TASKS, "coverage", "tests", "alarms", "ablation", "speed"]
    )
    parser.add_argument("folder", nargs="?", help="the real data, with labelled/ in it")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--replications", type=int)
    options = parser.parse_args()
    if options.part in (*TASKS, "ablation", "speed") and options.folder is None:
        parser.error(f"{options.part} needs the folder of real data")
    warnings.simplefilter("ignore")

    if options.part == "coverage":
        runs, report = simulated.coverage(options.replications or 30)
    elif options.part == "tests":
        runs, report = simulated.yes_no_tests(options.replications or 10)
    elif options.part == "alarms":
        runs, report = simulated.false_alarms(options.replications or 100)
    elif options.part == "ablation":
        both = tasks(options.folder) | other_tasks(options.folder)
        runs, report = ablation.ablate(both, options.seeds, options.replications or 10)
    elif options.part == "speed":
        runs, report = real.speed(tasks(options.folder)["hipc_1369"][0])
    else:
        runs, report = real.accuracy(TASKS[options.part](options.folder), options.seeds)
    Path("output").mkdir(exist_ok=True)
    pd.DataFrame(runs).to_csv(f"output/dependence_{options.part}.csv", index=False)
    print(report)


if __name__ == "__main__":
    main()
