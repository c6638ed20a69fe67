"""poLCA's two regressions, with `repair=False`."""

import pandas as pd

import histmix_bayes as hb

# Each coefficient against the largest class, with its standard error.
PUBLISHED = {
    "election": [(-3.818, 0.311), (0.793, 0.062), (1.162, 0.180), (-0.574, 0.064)],
    "cheating": [(float("nan"),) * 2, (-0.842, 0.281)],
}


def regressions(folder):
    election = pd.read_csv(folder / "categorical/election.csv")
    studies = {
        "election": (election[[*election.columns[:12], "PARTY"]], 3, "PARTY"),
        "cheating": (pd.read_csv(folder / "covariates/cheating.csv"), 2, "GPA"),
    }
    tables = {}
    for name, (frame, k, covariate) in studies.items():
        options = {"repair": False, "random_seed": 0, "progressbar": False}
        fit = hb.fit(frame.dropna(), k, covariates=covariate, **options)
        table = fit.effects()
        table[["published", "se"]] = PUBLISHED[name]
        table["apart"] = (table["mean"] - table["published"]) / table["se"]
        tables[name] = table.assign(loglik=fit.criteria()["loglik"], ess=fit.summary()["ess"].min())
    return pd.concat(tables)
