"""python -m benchmarks.covariates polca FOLDER
python -m benchmarks.covariates {bakk,survey} [--replications 40] [--no-peers]
python -m benchmarks.covariates {svy,speed}
"""

import argparse
import warnings
from pathlib import Path

from benchmarks.covariates import bakk, polca, survey

PARTS = {
    "polca": lambda options: polca.regressions(options.folder),
    "bakk": lambda options: bakk.study(options.replications, options.jobs, not options.no_peers),
    "speed": lambda options: bakk.speed(),
    "survey": lambda options: survey.study(options.replications, options.jobs),
    "svy": lambda options: survey.beside_svy(),
}


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("folder", nargs="?", type=Path, default=Path())
    parser.add_argument("--replications", type=int, default=40)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print(PARTS[options.part](options).round(3).to_string())


if __name__ == "__main__":
    main()
