"""python -m benchmarks.markov PART [--replications 50] [--data FOLDER] [--unseen]

The parts `published`, `real`, `labelled` and `panel` read FOLDER/sequences.
"""

import argparse
import warnings

from benchmarks.markov import accuracy, misfit, speed

PARTS = {
    "coverage": accuracy.coverage,
    "errors": accuracy.errors,
    "published": accuracy.published,
    "departures": misfit.departures,
    "real": misfit.real,
    "labelled": misfit.labelled,
    "nutpie": speed.against_nutpie,
    "panel": speed.against_refits,
    "scaling": speed.scaling,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("--replications", type=int, default=50)
    parser.add_argument("--data", metavar="FOLDER")
    parser.add_argument("--unseen", action="store_true", help="the second group of real series")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print(PARTS[options.part](options).to_string(float_format="{:.3f}".format))
