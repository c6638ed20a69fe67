"""Agreement of `mle`, with its defaults, with poLCA 1.6; and its search among local optima.

python -m benchmarks.polca DATA_FOLDER

The folder holds `categorical/NAME.csv`, exported from the R packages poLCA and randomLCA, and
`labelled/flowsom_68983.csv`, the gated cells that come with FlowSOM.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import histmix_bayes as hb

TOLERANCE = 0.01
# File, k, whether only complete rows are used, and poLCA's best of ten starts.
REFERENCES = [
    ("values", 2, False, -504.4677, [0.7208, 0.2792]),
    ("carcinoma", 2, False, -317.2568, [0.5012, 0.4988]),
    ("carcinoma", 3, False, -293.7050, [0.4447, 0.3736, 0.1817]),
    ("gss82", 3, False, -2754.5454, [0.6208, 0.2070, 0.1723]),
    ("election", 3, True, -16714.6591, [0.4194, 0.3198, 0.2608]),
    ("election", 3, False, -21311.5357, [0.4313, 0.2908, 0.2779]),
    ("dentistry", 2, False, -7465.3847, [0.8039, 0.1961]),
    ("hivtests", 2, False, -629.8827, [0.5401, 0.4599]),
]


def against_polca(folder, seeds):
    for name, k, complete, loglik, shares in REFERENCES:
        rows = pd.read_csv(folder / "categorical" / f"{name}.csv").iloc[:, :12]
        fits = [hb.mle(rows.dropna() if complete else rows, k, random_seed=s) for s in seeds]
        yield {
            "data": name + ", complete rows" * complete,
            "k": k,
            "poLCA": loglik,
            "mle": fits[0].loglik,
            "largest gap": max(abs(fit.loglik - loglik) for fit in fits),
            "largest gap in a share": max(np.abs(fit.theta - shares).max() for fit in fits),
        }


def cell_types(folder, seeds):
    cells = pd.read_csv(folder / "labelled" / "flowsom_68983.csv")
    cells = cells[cells["label"].isin(["B cells", "CD4 T cells", "CD8 T cells", "gd T cells"])]
    markers = cells[["CD4", "CD8", "CD19", "TCRyd"]]
    return [hb.mle(markers, 4, random_seed=seed).loglik for seed in seeds]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    seeds = range(options.seeds)
    table = pd.DataFrame(against_polca(options.folder, seeds))
    Path("output").mkdir(exist_ok=True)
    table.to_csv("output/polca.csv", index=False)
    print(table.to_string(index=False, float_format="{:.4f}".format))
    logliks = cell_types(options.folder, seeds)
    print(f"Four cell types: log-likelihood from {min(logliks):,.1f} to {max(logliks):,.1f}")
    if table["largest gap"].max() > TOLERANCE:
        raise SystemExit(f"A log-likelihood is more than {TOLERANCE} from poLCA's.")


if __name__ == "__main__":
    main()
