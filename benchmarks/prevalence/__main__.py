"""python -m benchmarks.prevalence {published,raters,verified} FOLDER
python -m benchmarks.prevalence {coverage,sparse} [--replications 40]
python -m benchmarks.prevalence jags FOLDER  (with `jags` on the PATH)
python -m benchmarks.prevalence pairs  (likewise)
"""

import argparse
import warnings
from pathlib import Path

from benchmarks.prevalence import coverage, jags, pairs, published, raters

PARTS = {
    "published": lambda options: published.studies(options.folder),
    "jags": lambda options: jags.race(options.folder),
    "pairs": lambda options: pairs.against_jags(),
    "raters": lambda options: raters.against_dawid_skene(options.folder),
    "verified": lambda options: raters.verified(options.folder),
    "sparse": lambda options: raters.sparse(options.replications),
    "coverage": lambda options: coverage.study(options.replications, options.jobs),
}


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("folder", nargs="?", type=Path, default=Path())
    parser.add_argument("--replications", type=int, default=40)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print(PARTS[options.part](options).round(3).to_string())


if __name__ == "__main__":
    main()
