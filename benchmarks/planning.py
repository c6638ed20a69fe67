"""Do fits of studies of the size that `sample_size` gives report the margin that was asked for?

python -m benchmarks.planning [--replications 20]
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from scipy import stats

import histmix_bayes as hb
from histmix_bayes.simulation import Populations


def of_tests(prevalence, sensitivities, specificities):
    rates = sensitivities, 1 - np.array(specificities)
    return Populations([prevalence, 1 - prevalence], [[*map(stats.bernoulli, r)] for r in rates])


TWO = of_tests(0.25, [0.75, 0.92], [0.98, 0.85])
THREE = of_tests(0.35, [0.7, 0.95, 0.8], [0.99, 0.85, 0.92])
FIVE = of_tests(0.12, [0.6, 0.7, 0.75, 0.8, 0.9], [0.9, 0.95, 0.85, 0.97, 0.9])
GAMMAS = Populations([0.2, 0.3, 0.5], [[stats.gamma(shape)] * 4 for shape in (2, 5, 10)])
PRIORS = {"sensitivity": {"x0": (150, 50)}, "specificity": {"x0": (196, 4)}}
DESIGNS = {  # the truth, the margin, and the other arguments
    "five tests": (FIVE, 0.025, {}),
    "three tests": (THREE, 0.12, {}),
    "three tests, a narrow margin": (THREE, 0.025, {}),
    "three other tests": (of_tests(0.1, [0.85, 0.9, 0.6], [0.97, 0.97, 0.995]), 0.01, {}),
    "four tests": (of_tests(0.45, [0.8, 0.9, 0.85, 0.95], [0.9, 0.96, 0.93, 0.8]), 0.04, {}),
    "Hui and Walter": (TWO, 0.07, {"samples": [0.08, 0.3, 0.55]}),
    "the same, a sensitivity": (
        TWO,
        0.05,
        {"samples": [0.08, 0.3, 0.55], "accuracy": ("x0", "sensitivity"), "repair": False},
    ),
    "two tests with priors": (TWO, 0.055, PRIORS),
    "the same, a narrow margin": (TWO, 0.02, PRIORS),
    "four measurements, k = 3": (GAMMAS, 0.03, {}),
}


def half_width(truth, n, rng, samples=None, accuracy=None, **options):
    options |= {"random_seed": rng, "progressbar": False}
    data = truth.sample(n, rng)
    if samples:
        data = {p: Populations([p, 1 - p], truth.distributions).sample(n, rng) for p in samples}
    fit = hb.prevalence(data, **options) if truth.k == 2 else hb.fit(data, truth.k, **options)
    table = fit.accuracy().loc[[accuracy]] if accuracy else fit.summary()
    return (table["upper"] - table["lower"]).max() / 2


def outcome(truth, margin, options, replications):
    start = time.process_time()
    with warnings.catch_warnings(record=True, action="always", category=hb.FitWarning) as caught:
        try:
            n = truth.sample_size(margin, progressbar=False, **options)
        except ValueError as error:
            print(error)
            return {"margin": margin, "seconds": time.process_time() - start}
    row = {"margin": margin, "seconds": time.process_time() - start, "rows": n}
    for warning in caught:  # then the size is that for `repair=False`
        print(warning.message)
        options = options | {"repair": False}
    rngs = np.random.default_rng(1).spawn(replications)
    widths = np.quantile([half_width(truth, n, rng, **options) for rng in rngs], [0.5, 0.1, 0.9])
    return row | dict(zip(["median", "10%", "90%"], widths, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--replications", type=int, default=20)
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=DESIGNS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    half_width(FIVE, 200, np.random.default_rng(0))  # loads the compiled code
    rows = {name: outcome(*DESIGNS[name], arguments.replications) for name in arguments.designs}
    print(pd.DataFrame(rows).T.round(3).to_string())


if __name__ == "__main__":
    main()
